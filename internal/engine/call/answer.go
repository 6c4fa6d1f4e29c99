package call

import (
	"context"
	"fmt"
	"time"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/wire/codec"
	"github.com/gale-stream/gale/outcome"
)

// AnswerDecoder gives the callers of a port their answers as values of T.
type AnswerDecoder[T any] struct{ codec *codec.Codec[T] }

// NewAnswerDecoder returns a decoder. It is of no use if T cannot be encoded, but then no topology is built.
func NewAnswerDecoder[T any]() AnswerDecoder[T] {
	c, _ := codec.For[T]()
	return AnswerDecoder[T]{c}
}

// Await waits for a request to end, as [Request.wait] describes, and returns its answer if it was finished. The
// error is that of [Request.Refuse].
func (d AnswerDecoder[T]) Await(ctx context.Context, r *Request) (v T, result Result, err error) {
	r.wait(ctx)
	if r.refusal != nil || !r.result.Outcome.Finished() {
		return v, r.result, r.refusal
	}
	if near, ok := r.answer.Value.(*T); ok {
		return *near, r.result, nil
	}
	decoded := new(T)
	if err := guard.Call(func() error { return d.codec.Decode(r.answer.Data, decoded, nil) }); err != nil {
		return v, Result{Outcome: outcome.Failed, Component: r.port, Reason: guard.Text(err)}, nil
	}
	return *decoded, r.result, nil
}

// Status returns the HTTP status of a miss. It is written out, so that a topology need not link net/http.
func (r *Result) Status() int {
	switch {
	case r.Cancelled:
		return 499 // as nginx logs a client that has gone
	case r.Outcome == outcome.Expired:
		return 504
	case r.Outcome == outcome.Shed, r.Outcome == outcome.Lost:
		return 503
	}
	return 502
}

// ParseTimeout reads the header in which a caller gives its time limit. It returns 0 for an empty one.
func ParseTimeout(header, value string) (time.Duration, error) {
	if value == "" {
		return 0, nil
	}
	limit, err := time.ParseDuration(value)
	if err != nil || limit <= 0 {
		return 0, fmt.Errorf("the header %s is %.40q; give a positive time with its unit, such as 80ms", header, value)
	}
	return limit, nil
}
