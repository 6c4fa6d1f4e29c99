package connector

import (
	"context"
	"fmt"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/base/private"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
)

// Port makes a spout take requests, for a protocol that has replies. Embed it in the spout, call its Open from the
// spout's own, emit only with [Port.Emit], and give the spout's stream and that of the answers to topology.Reply.
type Port[Req, Resp any] struct {
	name     string
	deadline time.Duration
	answers  call.AnswerDecoder[Resp]
}

// TakesRequests does nothing. It tells topology.Reply the types of the requests and the answers.
func (*Port[Req, Resp]) TakesRequests(Req, Resp) {}

// CheckOptions refuses nothing. It is how the port learns its deadline.
func (p *Port[Req, Resp]) CheckOptions(o bolt.Options) []bolt.Refusal {
	p.deadline = o.Deadline
	return nil
}

// Open readies the port for a task.
func (p *Port[Req, Resp]) Open(_ context.Context, t spout.Task) error {
	p.name, p.answers = t.Component, call.NewAnswerDecoder[Resp]()
	return nil
}

// Emit is [spout.Call.EmitTimed] for a request. Its deadline is at most 30 seconds, or the spout's if that is longer.
func (p *Port[Req, Resp]) Emit(c *spout.Call[Req], v Req, t spout.Timing) *Request[Req, Resp] {
	if now := time.Now(); t.Arrival.IsZero() || t.Arrival.After(now) {
		t.Arrival = now
	}
	r := call.NewRequest(p.name, t.Arrival, spec.RequestTime(max(t.Deadline, 0), p.deadline), (*call.Timing)(&t).Label())
	(*call.Source[Req])(c).AddRequest(v, r)
	return &Request[Req, Resp]{value: v, id: t.ID, arrived: t.Arrival, request: r, answers: p.answers}
}

// Request is a root whose caller waits for a reply.
type Request[Req, Resp any] struct {
	value   Req
	id      string
	arrived time.Time
	request *call.Request
	answers call.AnswerDecoder[Resp]
}

// Await waits until the root has ended, which is by its deadline, and then calls reply. The answer is zero unless the
// root was finished. Await returns the error of reply, or its panic. Cancelling ctx cancels the root.
//
// Call it on a goroutine of its own, since the root does not start until Next has returned.
func (r *Request[Req, Resp]) Await(ctx context.Context, reply func(answer Resp, root spout.Root[Req]) error) error {
	answer, result, _ := r.answers.Await(ctx, r.request) // nothing refuses it
	return guard.Call(func() error {
		return reply(answer, spout.Root[Req]{
			Value: r.value, ID: r.id, Outcome: result.Outcome, Level: result.Level, Latency: time.Since(r.arrived),
			Component: result.Component, Error: private.Reveal(result.Reason),
		})
	})
}

// TimeoutHeader is the header in which the sender of a message or a request gives its time limit, as in "80ms".
const TimeoutHeader = "Gale-Timeout"

// ParseTimeout reads the value of [TimeoutHeader]. It returns 0 for an empty one.
func ParseTimeout(value string) (time.Duration, error) {
	if value == "" {
		return 0, nil
	}
	limit, err := time.ParseDuration(value)
	if err != nil || limit <= 0 {
		return 0, fmt.Errorf("the header %s is %.40q; give a positive time with its unit, such as 80ms", TimeoutHeader, value)
	}
	return limit, nil
}

// The headers in which the sender of a message or a request gives its root an id, and with "true" asks for it
// to be followed.
const (
	RequestIDHeader = "X-Request-Id"
	FollowHeader    = "Gale-Follow"
)

// ReadLabels sets the ID, Follow, TraceParent and TraceState of a timing from a message's headers: [RequestIDHeader],
// [FollowHeader], traceparent and tracestate. header returns "" for one that is missing. Proxies set ids too, so one
// that a root cannot have is left out, and is an error only if the sender asks to be followed. After an error, the
// timing has only the trace's headers.
func ReadLabels(t *spout.Timing, header func(name string) string) error {
	t.TraceParent, t.TraceState = trace.Header(header("traceparent")), trace.Header(header("tracestate"))
	id, follow := header(RequestIDHeader), header(FollowHeader)
	switch err := trace.CheckID(id); {
	case follow != "" && follow != "true" && follow != "false":
		return fmt.Errorf("the header %s is %.40q; give true or false", FollowHeader, follow)
	case follow == "true" && err != nil:
		return fmt.Errorf("the header %s: %w", RequestIDHeader, err)
	case follow == "true" && id == "":
		return fmt.Errorf("the header %s needs an id to find the root by; give one in %s", FollowHeader, RequestIDHeader)
	case err == nil:
		t.ID, t.Follow = id, follow == "true"
	}
	return nil
}

// Status returns the HTTP status of a request that has ended with an outcome.
func Status(o outcome.Outcome) int {
	switch { // in numbers, so that a connector need not link net/http
	case o.Finished():
		return 200
	case o == outcome.Expired:
		return 504
	case o == outcome.Shed, o == outcome.Lost:
		return 503
	}
	return 502
}
