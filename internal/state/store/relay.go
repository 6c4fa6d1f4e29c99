package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/state/checkpoint"
)

// Workers have no right to JetStream's subjects, so any nimbus node stores and fetches their chunks
// for them. It names a chunk by its content, so no worker can change another's. To read one, a worker
// must have been told its name.
//
//	gale.run.ID.state.put   a chunk, with its epoch in a header; the answer is its name
//	gale.run.ID.state.get   a name; the answer is its chunk
const epochHeader = "Epoch"

func relaySubject(id control.ID, verb string) string {
	return "gale.run." + string(id) + ".state." + verb
}

// Relay serves workers' requests until ctx ends.
func (s *Store) Relay(ctx context.Context, conn *nats.Conn) error {
	return handleAll(ctx, conn, relaySubject("*", "*"), "nimbus", func(request *nats.Msg) { s.relay(ctx, request) })
}

func (s *Store) relay(ctx context.Context, request *nats.Msg) {
	tokens := strings.Split(request.Subject, ".")
	id, verb := tokens[2], tokens[4]
	// NATS does not check that the sender may publish where it asks for the answer. On the user's own servers, a
	// worker has a plain inbox. On Gale's, only the full role can listen to one.
	plain := strings.HasPrefix(request.Reply, nats.InboxPrefix) && !strings.HasPrefix(request.Reply, nats.InboxPrefix+"monitor.")
	if !plain && !strings.HasPrefix(request.Reply, "gale.run."+id+".inbox.") {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, attempt)
	defer cancel()
	data, err := Chunks{Store: s, Writer: id}.serve(ctx, verb, request)
	respond(request, nats.Header{}, data, err)
}

func (c Chunks) serve(ctx context.Context, verb string, request *nats.Msg) ([]byte, error) {
	if verb == "get" {
		return c.Get(ctx, checkpoint.Ref(request.Data))
	}
	epoch, err := strconv.ParseUint(request.Header.Get(epochHeader), 10, 63)
	if verb != "put" || err != nil || len(request.Data) > checkpoint.MaxChunk {
		return nil, errors.New("the request is not one for a part of a checkpoint")
	}
	ref, err := c.Put(ctx, epoch, request.Data)
	return []byte(ref), err
}

// Remote is a [checkpoint.Store] for the workers of a submission. It tries for as long as it takes.
type Remote struct {
	Conn       *nats.Conn
	Submission control.ID
	Log        *slog.Logger
	// Retrying, if set, is told of each error after which a request is made again.
	Retrying func(error)
}

// Put has a nimbus node store a chunk.
func (r Remote) Put(ctx context.Context, epoch uint64, chunk []byte) (checkpoint.Ref, error) {
	header := nats.Header{epochHeader: {strconv.FormatUint(epoch, 10)}}
	ref, err := r.ask(ctx, &nats.Msg{Subject: relaySubject(r.Submission, "put"), Header: header, Data: chunk})
	return checkpoint.Ref(ref), err
}

// Get has a nimbus node fetch a chunk.
func (r Remote) Get(ctx context.Context, ref checkpoint.Ref) ([]byte, error) {
	return r.ask(ctx, &nats.Msg{Subject: relaySubject(r.Submission, "get"), Data: []byte(ref)})
}

func (r Remote) ask(ctx context.Context, request *nats.Msg) ([]byte, error) {
	for began, warned := time.Now(), false; ; {
		var answer *nats.Msg
		err := try(ctx, r.Conn, attempt+time.Second, func(ctx context.Context) (err error) {
			answer, err = r.Conn.RequestMsgWithContext(ctx, request)
			return err
		})
		if err == nil {
			switch text := answer.Header.Get(errorHeader); text {
			case "":
				return answer.Data, nil
			case checkpoint.ErrMissing.Error():
				return nil, checkpoint.ErrMissing
			default:
				err = errors.New(text)
			}
		}
		if r.Retrying != nil {
			r.Retrying(err)
		}
		if !warned && time.Since(began) > Patience/3 {
			warned = true
			r.Log.Warn("the checkpoint store is unavailable, and is retried until it is back; it needs a majority of nimbus nodes up, with room on their disks", "error", err)
		}
		if !wait.For(ctx, pause) {
			return nil, fmt.Errorf("%w (the checkpoint store: %w)", context.Cause(ctx), err)
		}
	}
}
