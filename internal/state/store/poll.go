package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/state/checkpoint"
)

// A poll is a request to the [Spool] of every node at once. Each voter answers with its id and the number of voters,
// and with an error for no. So a client needs no list of nodes, and waits for none in particular.
//
//	gale.spool.put   a chunk, with its name in a header; yes means that it is on the node's disk
//	gale.spool.get   a subject of the stream; yes comes with its message, from the node's spool or its replica
const (
	spoolPut, spoolGet                   = "gale.spool.put", "gale.spool.get"
	nameHeader, nodeHeader, votersHeader = "Name", "Node", "Voters"
	// spoolPatience is how long a request waits for the spools before it turns to the stream.
	spoolPatience = time.Second
)

// tally counts the answers to a poll. A node counts once.
type tally struct {
	yes, no map[string]bool
	// voters is the highest number that any node has given.
	voters int
}

func (t *tally) add(answer *nats.Msg) {
	voters, _ := strconv.Atoi(answer.Header.Get(votersHeader))
	t.voters = max(t.voters, voters)
	if node := answer.Header.Get(nodeHeader); answer.Header.Get(errorHeader) == "" {
		t.yes[node] = true
	} else {
		t.no[node] = true
	}
}

// carried reports whether a majority has said yes, and lost whether too many have said no for that.
func (t *tally) carried() bool { return len(t.yes) > t.voters/2 }
func (t *tally) lost() bool    { return t.voters-len(t.no) <= t.voters/2 }

var errDeclined = errors.New("the nodes have declined")

// poll returns the answer that makes the tally enough. It returns errDeclined once the tally is hopeless, or if no
// majority can say yes when spoolPatience is over.
func (s *Store) poll(ctx context.Context, request *nats.Msg, enough, hopeless func(*tally) bool) (*nats.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, spoolPatience)
	defer cancel()
	answers, err := s.conn.SubscribeSync(s.conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer control.Unsubscribe(answers)
	request.Reply = answers.Subject
	if err := s.conn.PublishMsg(request); err != nil {
		return nil, err
	}
	for t := (tally{yes: map[string]bool{}, no: map[string]bool{}}); ; {
		answer, err := answers.NextMsgWithContext(ctx)
		if errors.Is(err, nats.ErrNoResponders) || err != nil && len(t.no) > 0 && t.lost() {
			return nil, errDeclined
		} else if err != nil {
			return nil, fmt.Errorf("%d of the nodes have answered: %w", len(t.yes)+len(t.no), err)
		}
		switch t.add(answer); {
		case enough(&t):
			return answer, nil
		case hopeless(&t):
			return nil, errDeclined
		}
	}
}

// spool returns once a majority of the nodes has a chunk on disk.
func (s *Store) spool(ctx context.Context, ref checkpoint.Ref, chunk []byte) error {
	_, err := s.poll(ctx, &nats.Msg{Subject: spoolPut, Header: nats.Header{nameHeader: {string(ref)}}, Data: chunk}, (*tally).carried, (*tally).lost)
	return err
}

// search returns a subject's message from the first node that has it. It hears every node out, since the other that
// had acknowledged a chunk may have lost its disk. After errDeclined, the stream's leader has the message if anyone does.
func (s *Store) search(ctx context.Context, subject string) ([]byte, error) {
	answer, err := s.poll(ctx, &nats.Msg{Subject: spoolGet, Data: []byte(subject)},
		func(t *tally) bool { return len(t.yes) > 0 }, func(t *tally) bool { return len(t.no) >= t.voters })
	if err != nil {
		return nil, err
	}
	return answer.Data, nil
}
