package call

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
)

// Endpoint is a port with its types hidden.
type Endpoint interface {
	// Ask takes an encoded request, whose deadline is that of ctx. A miss is a reply like any other. An error
	// means that the request did not become a root.
	Ask(ctx context.Context, request []byte) (Reply, error)
	// Types identifies the encodings of the port's requests and answers.
	Types() string
}

// ErrUnavailable is service.ErrUnavailable.
var ErrUnavailable = errors.New("the port takes no requests")

// Result is how a request has ended. It is plain data.
type Result struct {
	Outcome outcome.Outcome
	Level   float64
	// Component names the component that made the request miss, and Reason says how.
	Component, Reason string
	// Cancelled is set if the request expired because its caller gave up.
	Cancelled bool
}

// Reply is what an [Endpoint] answers. It is plain data.
type Reply struct {
	Result
	// Value is the encoded answer of a request that was finished, or for which Fallback is set.
	Value    []byte
	Fallback bool
}

// Holder is the task that has admitted a request.
type Holder interface {
	// Withdraw ends the request with that sequence number at once, unless it has ended.
	Withdraw(seq uint64, cancelled bool)
}

// Request links a root with the caller that waits for it. It ends exactly once. Until a task has admitted it,
// its caller may end it, and the task then counts it as the caller says. From then on only that task ends it.
type Request struct {
	port    string
	arrived time.Time
	within  time.Duration
	label   trace.Label
	done    chan struct{}

	mu     sync.Mutex
	holder Holder
	seq    uint64
	ended  bool
	// These do not change once ended is set.
	result  Result
	answer  wire.Reply
	refusal error
}

// NewRequest returns a request to the named port. within is the time from its arrival to its deadline.
func NewRequest(port string, arrived time.Time, within time.Duration, label trace.Label) *Request {
	return &Request{port: port, arrived: arrived, within: max(within, 1), label: label, done: make(chan struct{})}
}

// Label returns what the caller has said about the request's root.
func (r *Request) Label() trace.Label { return r.label }

// GaveUp is the reason of a request that its caller has cancelled.
const GaveUp = "the caller gave up"

// wait returns once the request has ended. It withdraws the request when ctx ends, and also just ahead of the
// deadline, in case the topology is too busy to give it up in its margin.
func (r *Request) wait(ctx context.Context) {
	if left := r.within - min(r.within/40, time.Millisecond) - time.Since(r.arrived); left > 0 {
		backstop := time.NewTimer(left)
		defer backstop.Stop()
		select {
		case <-r.done:
			return
		case <-backstop.C:
		case <-ctx.Done():
		}
	}
	r.Withdraw(errors.Is(ctx.Err(), context.Canceled))
}

// Withdraw ends the request for its caller, who has cancelled it or has run out of time.
func (r *Request) Withdraw(cancelled bool) {
	r.mu.Lock()
	holder, seq := r.holder, r.seq
	if holder == nil {
		result := Result{Outcome: outcome.Expired, Component: r.port, Reason: "the deadline passed before it was admitted", Cancelled: cancelled}
		if cancelled {
			result.Reason = GaveUp
		}
		r.end(result, wire.Reply{}, nil)
	}
	r.mu.Unlock()
	if holder != nil {
		holder.Withdraw(seq, cancelled)
	}
	<-r.done
}

// Admit gives the request to a task. If its caller has withdrawn it already, Admit returns the reason and false.
func (r *Request) Admit(holder Holder, seq uint64) (reason string, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.ended {
		r.holder, r.seq = holder, seq
	}
	return r.result.Reason, !r.ended
}

// End wakes the caller. If that has withdrawn the request already, End returns the reason and false.
func (r *Request) End(result Result, answer wire.Reply) (reason string, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ok = r.end(result, answer, nil)
	return r.result.Reason, ok
}

// Shed ends a request for which its port has no room, and reports whether it had not ended.
func (r *Request) Shed(reason string) bool {
	_, ok := r.End(Result{Outcome: outcome.Shed, Component: r.port, Reason: reason}, wire.Reply{})
	return ok
}

// Refuse ends a request that will not become a root.
func (r *Request) Refuse(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.end(Result{}, wire.Reply{}, err)
}

func (r *Request) end(result Result, answer wire.Reply, refusal error) bool {
	if r.ended {
		return false
	}
	r.ended, r.result, r.answer, r.refusal = true, result, answer, refusal
	close(r.done)
	return true
}

// ErrUnanswered is the error of a spout that emits requests, and is no port.
var ErrUnanswered = errors.New("nothing answers its requests; give its stream to topology.Reply")

// AddRequest emits v as the tuple of a request. The spout must be a port, and emit in no other way.
func (s *Source[T]) AddRequest(v T, r *Request) {
	if s.live == nil {
		panic(ErrUnanswered)
	}
	s.out.Requests = append(s.out.Requests, r)
	if r.label.ID != "" || s.traced && r.label != (trace.Label{}) {
		s.label(r.label)
	}
	s.addTimed(v, Times{Arrival: s.live.clock.HostTime().Add(-time.Since(r.arrived)), Deadline: r.within})
}
