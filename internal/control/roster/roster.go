// Package roster asks the nodes of a nimbus about each other. Every node answers, with a quorum or
// without, so a client can tell why nimbus is silent.
package roster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/base/wait"
)

// The subjects that nodes listen on. All answer on the first, and the leader on the second.
const (
	ViewSubject   = "gale.node.view"
	RemoveSubject = "gale.node.remove"
)

const (
	// Patience is how long [Guard] bears with a cluster that has no leader. An election is shorter.
	Patience = 5 * time.Second
	// attempt bounds one request, and pause is the time between two.
	attempt = time.Second
	pause   = 250 * time.Millisecond
)

// ErrNoQuorum is the error of a cluster whose nodes cannot elect a leader.
var ErrNoQuorum = errors.New("nimbus has no quorum")

// Node is a member of a nimbus.
type Node struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	// Voter is false while the node is joining.
	Voter bool `json:"voter"`
	// Up is whether it answered when last asked, which is every second.
	Up bool `json:"up"`
}

// Link names two nodes.
type Link [2]string

// View is the cluster as one node sees it.
type View struct {
	From string `json:"from"`
	// Leader is empty if the node knows of none.
	Leader string `json:"leader"`
	Nodes  []Node `json:"nodes"`
	// LinksDown lists the pairs of nodes between which NATS carries nothing, one way or both.
	LinksDown []Link `json:"links_down,omitempty"`
	// Copies is how many up-to-date replicas the store of binaries has, or 0 if that is not known.
	Copies int `json:"copies"`
	// Changing is set, by the leader, until the store has followed the latest change of nodes.
	Changing bool `json:"changing"`
}

// Err returns an [ErrNoQuorum] that says what is missing, or nil if there is a leader.
func (v View) Err() error {
	if v.Leader != "" {
		return nil
	}
	voters := 0
	var down []string
	for _, n := range v.Nodes {
		if n.Voter {
			if voters++; !n.Up {
				down = append(down, n.Name+" at "+n.Address)
			}
		}
	}
	quorum := voters/2 + 1
	switch {
	case voters == 0:
		return fmt.Errorf("%w: %s knows of no leader; see the logs of the nodes", ErrNoQuorum, v.From)
	case voters-len(down) >= quorum:
		return fmt.Errorf("%w: %s reaches enough nodes, but they have elected no leader; see their logs, and whether their machines are overloaded",
			ErrNoQuorum, v.From)
	}
	return fmt.Errorf("%w: it needs %d of its %d nodes, and %s cannot reach %s; until they are back, topologies cannot be changed, and run on only if those nodes are known to have exited",
		ErrNoQuorum, quorum, voters, v.From, strings.Join(down, " or "))
}

// Ask returns the leader's view, or if that does not come at once, another node's.
func Ask(ctx context.Context, conn *nats.Conn) (View, error) {
	ctx, cancel := context.WithTimeout(ctx, attempt)
	defer cancel()
	sub, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return View{}, err
	}
	defer func() { _ = sub.Unsubscribe() }()
	if err := conn.PublishRequest(ViewSubject, sub.Subject, nil); err != nil || !conn.IsConnected() {
		return View{}, errors.New("the connection to the cluster is lost, and none of its NATS servers answers")
	}
	var best View
	for best.From == "" || best.From != best.Leader {
		msg, err := sub.NextMsgWithContext(ctx)
		if err != nil {
			break
		}
		var v View
		if json.Unmarshal(msg.Data, &v) == nil && (best.Leader == "" || v.From == v.Leader) {
			best = v
		}
		defer time.AfterFunc(pause, cancel).Stop()
	}
	if best.From == "" {
		return View{}, errors.New("NATS is reachable, but no nimbus node answers on it")
	}
	return best, nil
}

// Guard returns a context that ends, with the reason as its cause, once the cluster has been without
// a leader for [Patience]. It bounds requests that would otherwise be tried for ever.
func Guard(parent context.Context, conn *nats.Conn) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		// Tries are counted as well as time, in case this process was stopped meanwhile.
		for led, tries := time.Now(), 0; wait.For(ctx, pause); {
			v, err := Ask(ctx, conn)
			if err == nil {
				err = v.Err()
			}
			if tries++; err == nil {
				led, tries = time.Now(), 0
			} else if tries > 3 && time.Since(led) > Patience {
				cancel(err)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// Removal is the answer on [RemoveSubject], where a request is the name of a node.
// That there is no such node is no refusal, since an earlier try may have removed it.
type Removal struct {
	Refusal string `json:"refusal,omitempty"`
}

// The errors of a removal that cannot be made.
type (
	// UnknownNode means that no member has the name.
	UnknownNode struct{ error }
	// Refused means that the cluster cannot do without the node.
	Refused struct{ error }
)

// Remove takes a node out of the cluster. It tries until it has an answer or ctx ends.
func Remove(ctx context.Context, conn *nats.Conn, name string) error {
	v, err := Ask(ctx, conn)
	for ; err != nil || v.From != v.Leader; v, err = Ask(ctx, conn) {
		if !wait.For(ctx, pause) {
			return context.Cause(ctx)
		}
	}
	if !slices.ContainsFunc(v.Nodes, func(n Node) bool { return n.Name == name }) {
		return UnknownNode{fmt.Errorf("there is no node %.80q; see 'gale node list'", name)}
	}
	for {
		try, cancel := context.WithTimeout(ctx, 3*attempt)
		msg, err := conn.RequestWithContext(try, RemoveSubject, []byte(name))
		cancel()
		var r Removal
		if err == nil && json.Unmarshal(msg.Data, &r) == nil {
			if r.Refusal != "" {
				return Refused{errors.New(r.Refusal)}
			}
			return nil
		}
		if !wait.For(ctx, pause) {
			return context.Cause(ctx)
		}
	}
}
