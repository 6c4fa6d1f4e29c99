package connectortest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// reading is one run of a spout into a list.
type reading[R, T any] struct {
	Source[R, T]
	tasks      int
	state      string // a folder for checkpoints, or empty
	deadLetter func(R, error)
	// crashes makes the whole run one epoch, which never commits.
	crashes             bool
	acknowledgesNothing bool

	*localrun.Run
	got   localrun.List[int]
	crash chan struct{}
}

// read is a whole run. It fails unless the spout emits just the wanted numbers, once fill has appended records.
func (r *reading[R, T]) read(t *testing.T, want []int, fill func()) error {
	if err := r.start(t, fill); err != nil {
		return err
	}
	return r.finish(want)
}

// start launches the run, and calls fill as early as the place allows.
func (r *reading[R, T]) start(t *testing.T, fill func()) error {
	if r.AwaitReaders == nil {
		fill()
		return r.launch(t)
	}
	err := r.launch(t)
	if err == nil {
		r.whenRead(fill)
	}
	return err
}

// whenRead calls fill once its records would reach the running spout.
func (r *reading[R, T]) whenRead(fill func()) {
	if r.AwaitReaders != nil {
		r.AwaitReaders(r.tasks)
	}
	fill()
}

func (r *reading[R, T]) launch(t *testing.T) error {
	checker, ok := r.New(nil).(bolt.OptionChecker)
	if ok && r.tasks > 1 && len(checker.CheckOptions(bolt.Options{Parallelism: r.tasks})) > 0 {
		return inapplicable("the spout refuses to have several tasks")
	}
	var options []gale.Option
	if r.state != "" {
		options = append(options, gale.StateIn(r.state))
	}
	if r.crashes {
		r.crash = make(chan struct{})
	}
	r.Run = localrun.Start(t, localrun.Patience, func(b *topology.Builder) {
		records := topology.AddSpout(b, "spout", r.newSpout, topology.Parallelism(r.tasks))
		localrun.Collect(b, records, r.crash, func(v T) { r.got.Add(r.Number(v)) })
	}, options...)
	return nil
}

func (r *reading[R, T]) newSpout() spout.Spout[T] {
	s := r.New(r.deadLetter)
	if r.acknowledgesNothing {
		return unacknowledging[T]{s.(spout.Resumable[T])}
	}
	return s
}

// await returns once all the wanted numbers have come, or there is no hope of it.
func (r *reading[R, T]) await(want []int) {
	localrun.Poll(localrun.Patience, func() bool {
		missing, _ := differences(want, r.got.Values())
		return len(missing) == 0 || r.Ended()
	})
}

// finish ends the run, and fails unless the spout has emitted just the wanted numbers.
func (r *reading[R, T]) finish(want []int) error {
	r.await(want)
	end := r.Wait
	if r.crashes {
		close(r.crash)
	} else if !r.Ends {
		end = r.Drain
	}
	if err := end(); err != nil && !errors.Is(err, localrun.ErrCrash) {
		return fmt.Errorf("the run failed: %w", err)
	}
	if err := compare(want, r.got.Values()); err != nil {
		return fmt.Errorf("of the records, %w", err)
	}
	return nil
}

// unacknowledging is a spout whose Commit does nothing, as if its process died just before each.
type unacknowledging[T any] struct{ spout.Resumable[T] }

func (u unacknowledging[T]) Commit(context.Context, spout.Positions) error { return nil }

func (u unacknowledging[T]) Open(ctx context.Context, t spout.Task) error {
	if opener, ok := u.Resumable.(spout.Opener); ok {
		return opener.Open(ctx, t)
	}
	return nil
}

func (u unacknowledging[T]) Listen(ctx context.Context) (stop func(), err error) {
	if listener, ok := u.Resumable.(spout.Listener); ok {
		return listener.Listen(ctx)
	}
	return func() {}, nil
}

func (u unacknowledging[T]) Prepare(r spout.Resumption) {
	if preparer, ok := u.Resumable.(spout.Preparer); ok {
		preparer.Prepare(r)
	}
}

func (u unacknowledging[T]) Close() error {
	if closer, ok := u.Resumable.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}
