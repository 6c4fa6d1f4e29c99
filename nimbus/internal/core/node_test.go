package core

import (
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

const (
	timeout  = 4
	platform = "linux/amd64"
)

// node is a leader without raft or NATS. It checks each command on its way through the log.
type node struct {
	t     require.TestingT
	state *state.Cluster
	view  *View
	now   time.Time
	log   [][]byte
	// committed is told of each command that changed the state. It may fail over.
	committed func(state.Command)
	// next is [Next], or a wrapper that checks it.
	next func(*state.Cluster, *View, time.Time) Plan
}

func newNode(t require.TestingT, committed func(state.Command)) *node {
	s := state.New()
	return &node{t: t, state: s, view: NewView(s, timeout), now: time.Unix(1e9, 0).UTC(), committed: committed, next: Next}
}

func (n *node) commit(c state.Command) bool {
	data, err := state.EncodeCommand(state.Stamped{Command: c, At: n.now})
	require.NoError(n.t, err)
	n.log = append(n.log, data)
	c = n.decode(data)
	changed := n.state.Apply(c)
	if n.state.Apply(c) {
		require.Fail(n.t, "a command is not safe to repeat", "%s", data)
	}
	if changed {
		n.committed(c.(state.Stamped).Command)
	}
	return changed
}

// request commits what a client's request comes to, and returns the refusal.
func (n *node) request(commands []state.Command, refusal error) error {
	for _, c := range commands {
		n.commit(c)
	}
	return refusal
}

func (n *node) decode(data []byte) state.Command {
	c, err := state.DecodeCommand(data)
	require.NoError(n.t, err)
	return c
}

func (n *node) reconcile() Messages {
	for round := 0; ; round++ {
		require.Less(n.t, round, 1000, "the commands never end")
		view, plan := n.view, n.next(n.state, n.view, n.now)
		view.Accept(plan)
		if len(plan.Commands) == 0 {
			return n.view.Announce(n.state, n.now)
		}
		for _, c := range plan.Commands {
			if n.view == view && !n.commit(c) {
				require.Fail(n.t, "a command changes nothing", "%s", n.log[len(n.log)-1])
			}
		}
	}
}

func (n *node) tick() {
	n.now = n.now.Add(control.Period)
	n.view.Tick(n.state)
}

// failOver replaces the leader by one that has only a snapshot.
func (n *node) failOver() {
	data, err := state.EncodeSnapshot(n.state)
	require.NoError(n.t, err)
	n.state, err = state.DecodeSnapshot(data)
	require.NoError(n.t, err)
	n.view = NewView(n.state, timeout)
}

// submission returns one with a spout's task on worker 0, and a sink's tasks on the next workers.
// Its name is its id up to a "_".
func submission(id string, workers, slots int) control.Submission {
	name, _, _ := strings.Cut(id, "_")
	return control.Submission{
		ID: control.ID(id), Slots: slots,
		Program: &control.Program{Protocol: control.Protocol, Platform: platform, Binary: strings.Repeat("0", 64)},
		Spec: spec.Spec{
			Name: name, Workers: workers, Budgets: deadline.Forking, Timing: deadline.Leased, Epoch: time.Second,
			Components: []spec.Component{
				{Name: "source", Kind: spec.Spout, Parallelism: 1, Outputs: []spec.Output{{Type: "int"}}},
				{
					Name: "sink", Kind: spec.Sink, Parallelism: 2, Calls: spec.Calls{HangAfter: time.Minute},
					Inputs: []spec.Input{{From: "source", Grouping: spec.Shuffle}},
				},
			},
		},
	}
}

func heartbeatOf(name string, slots int) control.Heartbeat {
	return control.Heartbeat{Host: control.Host{Name: name}, Slots: slots, Platform: platform, Protocol: control.Protocol}
}
