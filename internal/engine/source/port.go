package source

import (
	"errors"

	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
)

// This is what a spout's task does beyond the usual if it is a port. A caller is woken under the task's lock, in
// the step that counts its root, so its answer and the ledger cannot differ.

// Endpoint returns the way into the port for callers in other processes, or nil if it has a protocol of its own.
func (part *Spout[T]) Endpoint() call.Endpoint {
	if port, ok := part.New().(endpointer); ok {
		return port.Endpoint()
	}
	return nil
}

type endpointer interface{ Endpoint() call.Endpoint }

var errNoRequest = errors.New("it has emitted a tuple that is no request; use the Emit of its connector.Port")

// takeRequests records the requests among what a spout has emitted, which must be all of it for a port, and none otherwise.
func (in *intake[T]) takeRequests(e *call.Emitted[T]) error {
	switch {
	case in.requests == nil:
		return call.ErrUnanswered
	case len(e.Requests) != len(e.Values):
		return errNoRequest
	}
	in.requests.arrive(in.ordinal, e.Requests)
	return nil
}

// admitRequest links a new root with its caller, and reports whether that still waits. If not, the root misses.
func (s *source[T]) admitRequest(ordinal uint64, h *wire.Header, epoch uint64) bool {
	r := s.requests.take(ordinal)
	reason, waits := r.Admit(s, h.Seq)
	if waits {
		s.requests.admitted[h.Seq] = admitted{request: r}
	} else {
		s.Port.Miss(h, epoch, s.withdrawal(reason))
	}
	return waits
}

// shedRequest tells a caller that its request is shed. It returns the verdict to count.
func (s *source[T]) shedRequest(ordinal uint64, v verdict) verdict {
	if reason, waited := s.requests.take(ordinal).End(s.result(&v.Verdict), wire.Reply{}); !waited {
		v.Cause = s.withdrawal(reason)
	}
	return v
}

// withdrawal returns the cause of a root whose caller has gone.
func (s *source[T]) withdrawal(reason string) wire.Cause {
	return wire.Cause{Outcome: outcome.Expired, Component: s.Component.ID, Error: reason, Withdrawn: true}
}

// answer wakes the caller of a root that has ended. The rest of a miss is cancelled, unless it expires by itself.
func (s *source[T]) answer(c *lineage.Cohort, seq uint64, v *lineage.Verdict) {
	a, waits := s.requests.admitted[seq]
	if !waits {
		return
	}
	delete(s.requests.admitted, seq)
	a.request.End(s.result(v), a.answer)
	if !v.Outcome.Finished() && s.Now < c.Deadline {
		s.Port.CancelFork(seq, s.roots.Floor())
	}
}

func (s *source[T]) result(v *lineage.Verdict) call.Result {
	r := call.Result{Outcome: v.Outcome, Level: v.Level, Cancelled: v.Withdrawn}
	if !v.Outcome.OnTime() {
		r.Component, r.Reason = s.Env.Graph.Components[v.Component].Name, v.Error
	}
	return r
}

// Withdraw runs on the caller's goroutine, since no executor may be free in time.
func (s *source[T]) Withdraw(seq uint64, cancelled bool) {
	s.Lock()
	defer s.Unlock()
	if s.Env.Life.Stopped() { // loseRequests follows
		return
	}
	s.Port.Collect()
	cause := s.withdrawal(call.GaveUp)
	if _, waits := s.requests.admitted[seq]; waits && !cancelled {
		if s.inquired <= s.roots.CohortOf(seq).Deadline {
			s.inquire()
		}
		cause = s.silence()
	}
	if c := s.roots.CohortOf(seq); c != nil {
		s.giveUp(c, seq, cause, wire.Trail{Slowest: cause.Component})
		s.afterSettling()
	}
	s.Port.Flush()
	s.Wake()
}

// loseRequests leaves no caller waiting for a worker that has stopped.
func (s *source[T]) loseRequests() {
	s.Lock()
	defer s.Unlock()
	s.requests.loseAll(call.Result{Outcome: outcome.Lost, Component: s.Component.Name, Reason: task.WorkerStopped})
}
