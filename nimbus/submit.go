package nimbus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/launch"
	"github.com/gale-stream/gale/internal/control/remote"
	"github.com/gale-stream/gale/internal/control/worker"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/tuning"
	"github.com/gale-stream/gale/nimbus/scheduler"
	"github.com/gale-stream/gale/topology"
)

// Submission is one version of a topology, with the program that its workers run. Only Topology is required.
type Submission struct {
	// Topology gives the graph, the number of workers and the parallelism. None of its spouts or bolts
	// is run by the submitter.
	Topology *topology.Topology
	// Name is the topology's name in the cluster. The default is the name that it was built with.
	Name string

	// Binary is the path of the workers' program, built for the supervisors' platform. The default is the
	// running program. It must call gale.Main or [RunIfWorker], and build the same graph as Topology.
	Binary string
	// Args are the program's arguments. For gale.Main they are the flags and arguments of a local run.
	Args []string
	// Env holds variables for the workers, who inherit none. Nimbus stores the values.
	Env map[string]string
	// Files holds the paths of files to send along. Workers find them in their working folder, under their base names.
	Files []string
	// Secrets names variables whose values each worker gets from its supervisor. Nimbus stores only the names.
	Secrets []string

	// Slots is the number of executors of each worker. The default is 1.
	Slots int
	// Placement is the policy by which tasks are placed. The default is [scheduler.Fastest].
	Placement scheduler.Policy
	// Stay keeps nimbus from moving the topology to improve its placement.
	Stay bool

	// DropState names the components, or fields as COMPONENT:FIELD, whose stored state is given up.
	// Without it, a version that has no place for some of the state fails to start.
	DropState []string
	// Fresh gives up all stored state. A spout that feeds keyed state then reads its source from the start.
	Fresh bool
}

// Submit uploads a submission, and returns once all its tasks are open and tuples flow. The topology
// then runs on without the client. A name that is in use is an [ErrRefused], and a worker that cannot
// start is a [*Failure]. If ctx ends before the topology has started, it is withdrawn.
func (c *Client) Submit(ctx context.Context, s Submission) (*Status, error) {
	return c.start(ctx, &s, false)
}

// Replace is [Client.Submit] for a new version, which takes over the state of the topology of its name,
// if there is one. The old version drains only once the new one is ready, so it runs on if Replace
// fails. Once the old version has ended, ctx no longer withdraws the new one.
func (c *Client) Replace(ctx context.Context, s Submission) (*Status, error) {
	return c.start(ctx, &s, true)
}

func (c *Client) start(ctx context.Context, s *Submission, replace bool) (*Status, error) {
	submission, err := c.upload(ctx, s)
	if err != nil {
		return nil, classify(ctx, err)
	}
	submission.Replace = replace
	// Without the answer, it would not be known whether there is something to withdraw.
	status, err := c.session.Submit(context.WithoutCancel(ctx), submission)
	if err == nil {
		status, err = c.session.AwaitStart(ctx, submission.ID, nil, func() {})
	}
	if err != nil {
		return nil, classify(ctx, err)
	}
	return newStatus(&status), nil
}

// Run submits a topology and returns once it has ended. Meanwhile the values that it sends to its
// outboxes are passed to their functions in s.Topology, one at a time.
//
// When ctx ends the topology drains, which is no error. If a task fails the topology is not restarted,
// and Run returns both its status and a [*Failure]. [Status.Troubles] says whether results were
// withheld, or may be missing.
func (c *Client) Run(ctx context.Context, s Submission) (*Status, error) {
	submission, err := c.upload(ctx, &s)
	if err != nil {
		return nil, classify(ctx, err)
	}
	lasting := context.WithoutCancel(ctx)
	last, err := c.session.Follow(lasting, submission, control.Submitter{
		Receive: (*engine.Program)(s.Topology).Receive, Drain: ctx.Done(), Seen: func(control.Status) {},
	})
	if err != nil {
		return nil, classify(lasting, err)
	}
	status := newStatus(&last)
	switch missed := last.Stats.Undelivered; {
	case status.Failure != nil:
		return status, status.Failure
	case last.Started.IsZero():
		return nil, classify(ctx, cmp.Or(context.Cause(ctx), control.NeverStarted(last.Name)))
	case missed > 0:
		return status, mark(fmt.Errorf("%d values of outboxes did not arrive, because the workers could not reach this client", missed), ErrUnavailable)
	}
	return status, nil
}

// upload checks a submission, stores its program in the cluster, and returns it as nimbus takes it.
func (c *Client) upload(ctx context.Context, s *Submission) (submission control.Submission, err error) {
	if s.Topology == nil {
		return submission, mark(errors.New("the submission has no topology; make one with topology.Build"), ErrInvalid)
	}
	if s.Binary == "" && !launch.CanBeWorker() { // each worker would submit the topology again
		return submission, mark(errors.New("this program cannot be a worker; call nimbus.RunIfWorker first in main, or set Binary"), ErrInvalid)
	}
	packed, err := remote.Pack(remote.Program{Binary: s.Binary, Args: s.Args, Env: s.Env, Files: s.Files, Secrets: s.Secrets})
	if err != nil {
		return submission, mark(err, ErrInvalid)
	}
	submission = control.Submission{
		ID: control.NewID(), Spec: (*engine.Program)(s.Topology).Spec(), Slots: cmp.Or(s.Slots, 1), Program: packed.Program,
		Steering: control.Steering{Policy: s.Placement}, DropState: s.DropState, Fresh: s.Fresh,
	}
	submission.Spec.Name = cmp.Or(s.Name, submission.Spec.Name)
	if s.Stay {
		submission.Steering.Moves = control.MovesNever
	}
	if err := cmp.Or(mark(submission.Validate(), ErrInvalid), c.readOnly, ctx.Err()); err != nil {
		return submission, err
	}
	return submission, c.session.Upload(ctx, packed)
}

// RunIfWorker lets a program that does not call gale.Main be the binary of a [Submission]. Call it first
// in main, or in TestMain.
//
// If a supervisor has started this process, RunIfWorker calls build with the submission's Args, runs
// the worker's tasks, and exits. It tunes the Go runtime as gale.Main does. In any other process it
// returns at once.
func RunIfWorker(build func(args []string) (*topology.Topology, error)) {
	launch.RunIfWorker(func(ctx context.Context, ticket launch.Ticket) int {
		t, err := build(ticket.Assignment.Program.Args)
		if err == nil {
			program := (*engine.Program)(t)
			defer tuning.Apply(new(program.Spec()), 1, ticket.Assignment.Slots)()
			err = worker.RunTicket(ctx, ticket, program, os.Stderr, false)
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		return 0
	})
}
