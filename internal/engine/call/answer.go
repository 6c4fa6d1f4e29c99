package call

import (
	"context"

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
