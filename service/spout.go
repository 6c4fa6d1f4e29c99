package service

import (
	"context"
	"sync"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/wake"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/ingest/partition"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
)

// portSpout is one task of a port.
type portSpout[Req, Resp any] struct {
	port  *Port[Req, Resp]
	local *local[Req, Resp]

	// rest is what was still queued when the task stopped listening, if it was the last. stopped is raised then.
	mu      sync.Mutex
	rest    []queued[Req]
	stopped wake.Signal
}

func (*portSpout[Req, Resp]) TakesRequests(Req, Resp) {}

func (s *portSpout[Req, Resp]) Endpoint() call.Endpoint { return newEndpoint(s.port) }

// CheckOptions refuses nothing. It is how the port learns its deadline when the topology is built.
func (s *portSpout[Req, Resp]) CheckOptions(o bolt.Options) []bolt.Refusal {
	s.local.deadline.Store(int64(o.Deadline))
	return nil
}

func (s *portSpout[Req, Resp]) Open(_ context.Context, t spout.Task) error {
	s.local.name.Store(&t.Component)
	s.local.expect()
	return nil
}

// Listen has requests queued from now on. They are the task's to count, even if they expire before it starts.
func (s *portSpout[Req, Resp]) Listen(context.Context) (stop func(), err error) {
	s.local.join(1)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.rest = append(s.rest, s.local.leave()...)
		s.stopped.Raise()
	}, nil
}

// Next returns only when the topology drains, so that it takes each request without delay.
func (s *portSpout[Req, Resp]) Next(c *spout.Call[Req]) error {
	source, queue := (*call.Source[Req])(c), s.local.queue
	for c.Context().Err() == nil {
		select {
		case q := <-queue:
			source.AddRequest(s.local.release(q))
			s.emitQueued(source)
		case <-s.stopped:
			s.emitRest(source)
		case <-c.Context().Done():
		}
	}
	s.emitRest(source)
	return nil
}

func (s *portSpout[Req, Resp]) emitRest(source *call.Source[Req]) {
	for _, q := range s.takeRest() {
		source.AddRequest(q.value, q.request)
	}
	source.Flush()
	s.countOverflow(source)
}

// emitQueued hands over one batch: what has been emitted, and what is queued now.
func (s *portSpout[Req, Resp]) emitQueued(source *call.Source[Req]) {
	for range len(s.local.queue) {
		select {
		case q := <-s.local.queue:
			source.AddRequest(s.local.release(q))
		default: // another task has taken it
		}
	}
	source.Flush()
	s.countOverflow(source)
}

func (s *portSpout[Req, Resp]) countOverflow(source *call.Source[Req]) {
	if n, labels := s.local.overflow.take(); n > 0 {
		source.Notify(partition.Notice{Outcome: outcome.Shed, Records: n, Cause: errQueueFull, Labels: labels})
	}
}

func (s *portSpout[Req, Resp]) takeRest() (rest []queued[Req]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rest, s.rest = s.rest, nil
	return rest
}

// Close is for a task that ends before Next has been called, or has returned.
func (s *portSpout[Req, Resp]) Close() error {
	s.local.join(0) // so that nobody waits for it
	for _, q := range s.takeRest() {
		s.local.refuse(q)
	}
	return nil
}
