package service

import (
	"context"
	"sync/atomic"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/ingest/partition"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
)

// portSpout is one task of a port.
type portSpout[Req, Resp any] struct {
	port   *Port[Req, Resp]
	local  *local[Req, Resp]
	joined atomic.Bool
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

// Next returns only when the topology drains. If it returned sooner it might not be called again, and the
// requests that were queued meanwhile would not be finished.
//
// The task takes requests only from here on. One that is merely open may never run, and they would expire uncounted.
func (s *portSpout[Req, Resp]) Next(c *spout.Call[Req]) error {
	s.joined.Store(true)
	s.local.join(1)
	source, queue := (*call.Source[Req])(c), s.local.queue
	for c.Context().Err() == nil {
		select {
		case q := <-queue:
			source.AddRequest(s.local.release(q))
			s.emitQueued(source)
		case <-c.Context().Done():
		}
	}
	for _, q := range s.leave() {
		source.AddRequest(q.value, q.request)
	}
	s.countOverflow(source)
	return nil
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
	if n := s.local.overflow.Swap(0); n > 0 {
		source.Notify(partition.Notice{Outcome: outcome.Shed, Records: n, Cause: errQueueFull})
	}
}

func (s *portSpout[Req, Resp]) leave() []queued[Req] {
	if !s.joined.Swap(false) {
		return nil
	}
	return s.local.leave()
}

// Close is for a task that ends before Next has been called, or has returned.
func (s *portSpout[Req, Resp]) Close() error {
	s.local.join(0) // so that nobody waits for it
	for _, q := range s.leave() {
		s.local.refuse(q)
	}
	return nil
}
