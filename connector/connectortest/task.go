package connectortest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"testing"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// task makes the calls to a sink that the engine would, with epochs of a check's choice. Its methods
// note what goes wrong, and endsWith returns it.
type task[T any] struct {
	Destination[T]
	loan
	sink bolt.Sink[T] // nil unless it is open
	// failures are the errors of calls. broken is one after which no more can be made.
	failures []error
	broken   error
	// mend is set during an outage, and ends it.
	mend func()
}

// loan is what a sink needs of a running topology.
type loan struct {
	ctx  context.Context
	task bolt.Task
	call *bolt.SinkCall
}

// lender is a sink that lends its one call out, until ctx ends.
type lender struct {
	loan
	to chan<- loan
}

func (l *lender) Open(_ context.Context, t bolt.Task) error {
	l.task = t
	return nil
}

func (l *lender) Execute(c *bolt.SinkCall, _ int) error {
	l.call = c
	l.to <- l.loan
	<-l.ctx.Done()
	return nil
}

// byHand makes a check of a script.
func byHand[T any](script func(*task[T]) error) func(*testing.T, Destination[T]) error {
	return func(t *testing.T, d Destination[T]) error {
		loans := make(chan loan, 1)
		r := localrun.Start(t, localrun.Patience, func(b *topology.Builder) {
			one := topology.AddSpout(b, "one", spout.Values(1))
			topology.AddSink(b, "sink", one.Global(), func() *lender { return &lender{loan{ctx: t.Context()}, loans} },
				topology.Shadowed(), topology.HangAfter(time.Hour))
		})
		select {
		case <-r.Done:
			return fmt.Errorf("the topology ended early: %w", r.Wait())
		case l := <-loans:
			s := &task[T]{Destination: d, loan: l}
			defer s.close()
			return script(s)
		}
	}
}

func (s *task[T]) close() {
	if closer, ok := s.sink.(io.Closer); ok {
		s.note("Close", closer.Close())
	}
	s.sink = nil
}

// restart replaces the sink by a new instance.
func (s *task[T]) restart(deadLetter func(T, error) error) {
	s.close()
	sink := s.New(deadLetter)
	if opener, ok := sink.(bolt.Opener); ok {
		if err := opener.Open(s.ctx, s.task); err != nil {
			s.broken = fmt.Errorf("the sink did not open: %w", err)
			return
		}
	}
	s.sink = sink
}

func (s *task[T]) note(method string, err error) {
	if err != nil {
		s.failures = append(s.failures, fmt.Errorf("%s failed: %w", method, err))
	}
}

func (s *task[T]) execute(tuples []T) {
	for i := 0; i < len(tuples) && s.broken == nil; i++ {
		s.note("Execute", s.sink.Execute(s.call, tuples[i]))
	}
}

// release gives the sink a whole epoch, and ends it again for as long as the sink is unavailable.
func (s *task[T]) release(writer string, epoch uint64, tuples []T) {
	s.execute(tuples)
	ender, ok := s.sink.(bolt.EpochEnder[bolt.None])
	if !ok || s.broken != nil {
		return
	}
	var err error
	if !localrun.Poll(localrun.Patience, func() bool {
		err = ender.EndEpoch(s.call, bolt.Epoch{Writer: writer, Number: epoch})
		if s.mend != nil {
			s.mend()
		}
		return !errors.Is(err, bolt.ErrUnavailable)
	}) {
		s.broken = fmt.Errorf("epoch %d was still not written after %v: %w", epoch, localrun.Patience, err)
		return
	}
	s.note("EndEpoch", err)
}

// inAnOutage calls f with the place cut off, until the sink has tried to end an epoch. For a sink that
// blocks instead of giving up, the outage ends after a while.
func (s *task[T]) inAnOutage(f func()) {
	s.Cut()
	s.mend = sync.OnceFunc(s.Mend)
	defer time.AfterFunc(3*connector.Patience, s.mend).Stop()
	f()
	s.mend()
	s.mend = nil
}

// endsWith closes the sink, and fails unless all went well and the place has the numbers from 0 up to end.
func (s *task[T]) endsWith(end int) error {
	s.close()
	if s.broken != nil {
		return s.broken
	}
	if len(s.failures) > 0 {
		return s.failures[0]
	}
	return s.holds(end)
}
