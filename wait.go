package gale

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/table"
	"github.com/gale-stream/gale/internal/view"
	"github.com/gale-stream/gale/internal/worklog"
)

// wait runs the topology to its end, and prints and returns what a local run would.
func (s *submitter) wait() error {
	draining, drain := context.WithCancel(s.interrupted)
	defer drain()
	var late atomic.Bool
	timer := time.AfterFunc(s.flags.submit.readyWithin, func() {
		late.Store(true)
		if _, err := s.client.Withdraw(draining, s.submission.ID); err != nil { // nimbus may not have it yet
			drain()
		}
	})
	defer timer.Stop()
	s.client.Conn.SetDisconnectErrHandler(func(_ *nats.Conn, err error) {
		if err != nil {
			s.console.say("warning: the connection to the cluster is lost; waiting for it to come back")
		}
	})
	output := newRelay(s.client.Conn, s.submission.ID)
	finish := output.start(s.console)

	last := &Report{Level: 1}
	var first uint64 // the generation in which tuples first flowed
	var stall *control.Stall
	status, err := s.client.Follow(context.Background(), s.submission, control.Submitter{
		Receive: s.program.Receive, Drain: draining.Done(),
		Seen: func(status control.Status) {
			output.note(&status)
			if status.Started.IsZero() {
				return
			}
			if first == 0 && status.Replaces != "" {
				s.console.say("%s", view.Started(&status))
			}
			timer.Stop()
			tellStall(s.console, stall, &status)
			stall = status.Stall
			last, first = newReport(&s.submission.Spec, &status), cmp.Or(first, status.Generation)
			s.progress(last)
		},
	})
	failed := status.Failure != nil && !status.Failure.Withholding()
	if err == nil && !failed {
		last = newReport(&s.submission.Spec, &status)
	}
	output.note(&status)
	finish(!failed) // a failure has the last output in it
	s.progress(last)
	s.console.show("")
	switch {
	case err != nil:
		return err
	case failed:
		return withRemedy(status.Failure)
	case status.Started.IsZero() && late.Load():
		return fmt.Errorf("%w%s", s.errLate(), s.withdrawn(&status))
	case status.Started.IsZero() && s.interrupted.Err() != nil:
		return fmt.Errorf("%w%s", context.Cause(s.interrupted), s.withdrawn(&status))
	case status.Started.IsZero():
		return control.NeverStarted(status.Name)
	}
	s.explain(&status, first)
	return s.conclude(last, shortfall(&status, last))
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

// shortfall returns why results may be missing that neither the ledger nor the level accounts for.
func shortfall(status *control.Status, r *Report) (err error) {
	if n := status.Stats.Undelivered; n > 0 {
		err = fmt.Errorf("the results lack %s, which workers gave up sending while this program did not answer", table.Counted(n, "value"))
	}
	if status.Cut {
		err = errors.Join(err, errors.New("the topology was stopped before it had drained, so results may be missing"))
	}
	if r.withheld() != nil { // which has an exit status of its own
		return err
	}
	for _, c := range r.Components {
		died := func(w control.WorkerStatus) bool { return w.Incarnation > 0 && slices.Contains(w.Components, c.Name) }
		if c.Kind == string(spec.Sink) && slices.ContainsFunc(status.Workers, died) {
			err = errors.Join(err, fmt.Errorf("results may be missing, since the sink %q died with all that it held", c.Name))
		}
	}
	return err
}

// explain says what has befallen a topology that cannot befall a local run.
func (s *submitter) explain(status *control.Status, firstGeneration uint64) {
	switch {
	case firstGeneration == 0 || status.Generation == firstGeneration:
	case s.submission.Spec.Checkpoints():
		s.console.say("warning: all workers were started again, from the last checkpoint")
	default:
		s.console.say("warning: the topology was started anew, with all its spouts and bolts; its outboxes and figures hold every start")
	}
	if status.Setback != nil {
		s.console.say("warning: %s died; the last: %s", table.Counted(uint64(max(1, status.Restarts)), "worker"), table.Safe(status.Setback.Text))
	}
	if status.ReplacedBy != "" {
		s.console.say("a newer version has taken over; these are the results until then")
	}
}

// relay reads what a submission's workers print.
type relay struct {
	reader worklog.Reader

	mu          sync.Mutex
	supervisors []string
}

func newRelay(conn *nats.Conn, id control.ID) *relay {
	return &relay{reader: worklog.Reader{Conn: conn, Submission: id}}
}

// note learns where the workers are. Those that have moved are read no further.
func (r *relay) note(status *control.Status) {
	if names := view.Supervisors(status); len(names) > 0 {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.supervisors = names
	}
}

// read returns the new lines. Those of a supervisor that does not answer stay in its log.
func (r *relay) read(ctx context.Context) []worklog.Line {
	r.mu.Lock()
	supervisors := r.supervisors
	r.mu.Unlock()
	lines, _ := r.reader.Read(ctx, supervisors...)
	return slices.DeleteFunc(lines, worklog.Line.IsNote)
}

func (r *relay) tail(ctx context.Context) string {
	const most = 20
	lines := r.read(ctx)
	var texts []string
	for _, l := range lines[max(0, len(lines)-most):] {
		texts = append(texts, l.Text)
	}
	return strings.Join(texts, "\n")
}

// start copies the lines to the console until finish is called, which may copy the rest.
func (r *relay) start(c *console) (finish func(rest bool)) {
	pass := func(ctx context.Context) {
		for _, l := range r.read(ctx) {
			fmt.Fprintf(c, "worker %d: %s\n", l.Worker, table.SafeLines(l.Text, ""))
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	var passing sync.WaitGroup
	passing.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(control.Period):
				pass(ctx)
			}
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
