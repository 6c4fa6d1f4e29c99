// Package master runs one node of nimbus: raft, the leader's loop, and the NATS subjects that the leader
// serves. The decisions are made by package core.
//
// What it decides is in a raft log on disk before anyone is told. No tuple passes through it, so
// topologies run on while it restarts.
package master

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/base/atomicfile"
	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/roster"
	"github.com/gale-stream/gale/internal/observe/story"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// Config holds the settings of a node. Dir and Conn are required.
type Config struct {
	// Name is the node's name for people. Empty means "nimbus".
	Name string
	// Transport reaches the other nodes, and ID is this node's id among them. Without the two, the node is
	// the only one for ever.
	Transport Transport
	ID        raft.ServerID
	// Join makes a node with an empty Dir wait to be added to a cluster. Otherwise it founds a new cluster.
	Join bool
	// Dir holds the raft log and its snapshots. It is made if need be.
	Dir string
	// NoSync does not wait for the disk. It is for a Dir that need not outlive the process.
	NoSync bool
	// Conn carries the control traffic. It must stay open until the node is closed.
	Conn *nats.Conn
	// SupervisorTimeout is how long a supervisor may be silent before it is given up, and its
	// work is moved. Time in which the node itself stands still does not count. Zero means never.
	SupervisorTimeout time.Duration
	// Committed, if set, is given each checkpoint before any worker hears that it has committed. An
	// error stops the node.
	Committed func(control.ID, checkpoint.Record) error
	// Nodes, if set, returns the nodes as this one sees them. Their elections and outages then enter the timeline.
	Nodes func() roster.View
	// Log may be nil.
	Log *slog.Logger

	// wrapLog lets a test stand between raft and its log.
	wrapLog func(raft.LogStore) raft.LogStore
}

// Node is a running nimbus.
type Node struct {
	cfg   Config
	store *raftboltdb.BoltStore
	raft  *raft.Raft
	fsm   *fsm
	// followers is raft's transport.
	followers *followers
	stories   story.Archive

	// ticked is when the latest tick was. Only the leader's goroutine uses it.
	ticked time.Time

	// ctx ends, with the reason as its cause, when the node is to stop.
	ctx  context.Context
	halt context.CancelCauseFunc
	done chan struct{}
	err  error // set before done is closed
}

var errClosed = errors.New("nimbus is closed")

// Start returns a node that has read its folder. A node without a transport answers requests by then. Any
// other node does once it is elected.
func Start(cfg Config) (*Node, error) {
	if cfg.Dir == "" || cfg.Conn == nil {
		return nil, errors.New("nimbus needs a folder and a NATS connection")
	}
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.DiscardHandler)
	}
	cfg.Name, cfg.ID = cmp.Or(cfg.Name, singleNodeID), cmp.Or(cfg.ID, singleNodeID)
	n := &Node{cfg: cfg, done: make(chan struct{})}
	n.ctx, n.halt = context.WithCancelCause(context.Background())
	n.fsm = &fsm{state: state.New(), halt: n.halt}
	if err := n.start(); err != nil {
		return nil, fmt.Errorf("starting nimbus in %s: %w", cfg.Dir, err)
	}
	return n, nil
}

func (n *Node) start() (err error) {
	if n.store, err = openLog(&n.cfg); err != nil {
		return err
	}
	n.followers = &followers{Transport: n.cfg.Transport, latest: map[raft.ServerID]acceptance{}}
	if n.cfg.Transport == nil {
		_, n.followers.Transport = raft.NewInmemTransport(singleNodeID)
	}
	if n.raft, err = startRaft(n.ctx, &n.cfg, n.store, n.fsm, n.followers); err != nil {
		n.halt(err) // unless the state machine has given a better reason
		return errors.Join(context.Cause(n.ctx), n.store.Close())
	}
	serving := make(chan struct{})
	go n.run(sync.OnceFunc(func() { close(serving) }))
	if n.cfg.Transport != nil {
		return nil
	}
	select {
	case <-serving:
		return nil
	case <-n.done:
		return n.err
	}
}

// run leads whenever raft lets it, until the node stops.
func (n *Node) run(serving func()) {
	stopArchiving := n.archiveStories()
	for n.ctx.Err() == nil {
		if n.raft.State() != raft.Leader {
			select {
			case <-n.raft.LeaderCh():
			case <-n.ctx.Done():
			}
		} else if err := n.lead(serving); errors.Is(err, raft.ErrLeadershipTransferInProgress) {
			time.Sleep(electionTimeout / 50) // and lead on, should the transfer fail
		} else if atomicfile.IsFull(err) && n.cfg.Transport != nil {
			wait.For(n.ctx, diskRetry) // raft has stepped down
		} else if !errors.Is(err, raft.ErrNotLeader) && !errors.Is(err, raft.ErrLeadershipLost) {
			n.halt(err)
		}
	}
	stopArchiving()
	if cause := context.Cause(n.ctx); !errors.Is(cause, errClosed) {
		n.err = cause
	}
	n.err = errors.Join(n.err, n.raft.Shutdown().Error(), n.store.Close())
	close(n.done)
}

// Raft returns the node's raft, to read and change who its members are.
func (n *Node) Raft() *raft.Raft { return n.raft }

// Done is closed when the node has stopped, because it was closed or could not go on.
func (n *Node) Done() <-chan struct{} { return n.done }

// Close stops the node, and returns the reason if it had stopped by itself. It may be called again.
func (n *Node) Close() error {
	n.halt(errClosed)
	<-n.done
	return n.err
}
