package appcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/remote"
	"github.com/gale-stream/gale/internal/observe/view"
	"github.com/gale-stream/gale/internal/spec"
)

// wait runs the topology to its end, and prints and returns what a local run would.
func (s *submitter) wait() error {
	draining, drain := context.WithCancel(s.interrupted)
	defer drain()
	var late atomic.Bool
	timer := time.AfterFunc(s.flags.submit.readyWithin, func() {
		late.Store(true)
		if _, err := s.cluster.Withdraw(draining, s.submission.ID); err != nil { // nimbus may not have it yet
			drain()
		}
	})
	defer timer.Stop()
	s.cluster.Conn.SetDisconnectErrHandler(func(_ *nats.Conn, err error) {
		if err != nil {
			s.console.say("warning: the connection to the cluster is lost; waiting for it to come back")
		}
	})
	output := s.cluster.Output(s.submission.ID)
	finish := relay(output, s.console)

	built, last := &s.submission.Spec, new(control.Status)
	var first uint64 // the generation in which tuples first flowed
	var stall *control.Stall
	status, err := s.cluster.Follow(context.Background(), s.submission, control.Submitter{
		Receive: s.program.Receive, Drain: draining.Done(),
		Seen: func(status control.Status) {
			output.Locate(&status)
			if status.Started.IsZero() {
				return
			}
			if first == 0 && status.Replaces != "" {
				s.console.say("%s", view.Started(&status))
			}
			timer.Stop()
			tellStall(s.console, stall, &status)
			stall = status.Stall
			last, first = &status, cmp.Or(first, status.Generation)
			s.progress(built, last)
		},
	})
	failed := status.Failure != nil && !status.Failure.Withholding()
	if err == nil && !failed {
		last = &status
	}
	output.Locate(&status)
	finish(status.Failure == nil) // a failure has the last output in it, and a halt says all itself
	s.progress(built, last)
	s.console.show("")
	switch {
	case err != nil:
		return err
	case failed && status.Failure.Halted:
		return errors.New(status.Failure.Text)
	case failed:
		return withRemedy(status.Failure)
	case status.Started.IsZero() && late.Load():
		return fmt.Errorf("%w%s", s.errLate(), s.cluster.Withdrawn(context.Background(), &status))
	case status.Started.IsZero() && s.interrupted.Err() != nil:
		return fmt.Errorf("%w%s", context.Cause(s.interrupted), s.cluster.Withdrawn(context.Background(), &status))
	case status.Started.IsZero():
		return control.NeverStarted(status.Name)
	}
	explain(s.console, built, &status, first)
	r := s.app.Report(built, &status)
	return s.conclude(r, shortfall(built, &status, r))
}

// tellStall says when a stall begins, when something else comes to hold it, and when it is over.
func tellStall(c *console, before *control.Stall, status *control.Status) {
	switch now := status.Stall; {
	case now != nil && (before == nil || before.Component != now.Component || before.Epoch != now.Epoch):
		c.say("warning: %s", table.Safe(now.String()))
	case now == nil && before != nil && !status.State.Ended():
		c.say("no longer reported as stalled")
	}
}

// shortfall returns why results may be missing that the report does not account for.
func shortfall(s *spec.Spec, status *control.Status, r Report) (err error) {
	if n := status.Stats.Undelivered; n > 0 {
		err = fmt.Errorf("the results lack %s, which workers gave up sending while this program did not answer", table.Counted(n, "value"))
	}
	if r.Withheld != nil { // which has an exit status of its own
		return err
	}
	// Only under continue is one worker replaced by itself. A rewind computes again what a sink held.
	for i := range s.Components {
		c := &s.Components[i]
		died := func(w control.WorkerStatus) bool { return w.Incarnation > 0 && slices.Contains(w.Components, c.Name) }
		if c.Kind == spec.Sink && slices.ContainsFunc(status.Workers, died) {
			err = errors.Join(err, fmt.Errorf("results may be missing, since the sink %q died with all that no checkpoint held", c.Name))
		}
	}
	return err
}

// explain reports the restarts and replacements that a topology has been through. It warns only of what may
// have changed the results.
func explain(c *console, s *spec.Spec, status *control.Status, firstGeneration uint64) {
	restarted := firstGeneration != 0 && status.Generation != firstGeneration
	rewound := status.Setback != nil && len(status.Rewinds.Latest) > 0
	// A worker that dies before it runs undoes nothing, but its generation has had a number.
	harmless := status.Setback == nil || s.Recovery == spec.Rewind && !rewound
	onlyMoved := harmless && !status.GapCut && s.WhyPinned() == "" && status.Generation-firstGeneration <= uint64(status.Placement.Moves+status.Restarts)
	if status.Setback != nil {
		deaths, last := table.Counted(uint64(max(1, status.Restarts)), "worker"), table.Safe(status.Setback.Text)
		if rewound {
			c.say("the topology went back to its last checkpoint after %s died; the last: %s", deaths, last)
		} else {
			c.say("warning: %s died; the last: %s", deaths, last)
		}
	}
	switch {
	case rewound:
		warnOfRepeats(c, s)
		warnOfNewSpouts(c, s)
	case !restarted, onlyMoved:
	case !s.Checkpoints():
		c.say("warning: the topology was started anew, with all its spouts and bolts; its outboxes and figures hold every start")
	default:
		c.say("all workers were started again, from the last checkpoint")
		warnOfNewSpouts(c, s)
	}
	if status.ReplacedBy != "" {
		c.say("a newer version has taken over; these are the results until then")
	}
}

// warnOfRepeats names the sinks that act on a tuple before its epoch commits, and so again after a rewind.
func warnOfRepeats(c *console, s *spec.Spec) {
	resumes := func(spout int) bool { return s.Components[spout].Source.Resumes }
	for i, spouts := range s.Spouts() {
		if sink := &s.Components[i]; sink.Kind == spec.Sink && sink.Calls.Shadow == 0 && slices.ContainsFunc(spouts, resumes) {
			c.say("warning: the sink %q is not shadowed, so it may have been given some tuples twice, and has lost what it kept in its fields", sink.Name)
		}
	}
}

// warnOfNewSpouts names the spouts that no checkpoint can put back where they were.
func warnOfNewSpouts(c *console, s *spec.Spec) {
	for i := range s.Components {
		if spout := &s.Components[i]; spout.Kind == spec.Spout && !spout.Source.Resumes {
			c.say("warning: the spout %q cannot resume, and was started anew; the figures hold every start", spout.Name)
		}
	}
}

// relay copies the workers' output to the console until finish is called, which may copy the rest.
func relay(output *remote.Output, c *console) (finish func(rest bool)) {
	pass := func(ctx context.Context) {
		for _, l := range output.Read(ctx) {
			fmt.Fprintf(c, "worker %d: %s\n", l.Worker, table.SafeLines(l.Text, ""))
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	var passing sync.WaitGroup
	passing.Go(func() {
		for wait.For(ctx, control.Period) {
			pass(ctx)
		}
	})
	return func(rest bool) {
		stop()
		passing.Wait()
		if rest {
			ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
			defer cancel()
			pass(ctx)
		}
	}
}
