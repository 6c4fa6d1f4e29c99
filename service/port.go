// Package service answers requests with a topology, as Storm's DRPC does.
//
// [AddPort] adds a spout for requests, and takes the answers from any stream that derives from it. [Port.Ask] sends
// one request, and returns by its deadline: with the answer and its level, or with the component that lost it.
// [Port.Handler] does the same over HTTP. [Dial] returns the port of a topology that runs on a cluster.
package service

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/base/private"
	"github.com/gale-stream/gale/internal/base/wake"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// Port asks a topology for answers. It is safe for concurrent use.
type Port[Req, Resp any] struct {
	transport transport[Req, Resp]
	fallback  atomic.Pointer[func(spout.Root[Req]) Resp]
	// close is set by [Dial].
	close func()
}

// transport is how a port's requests reach its tasks.
type transport[Req, Resp any] interface {
	// ask returns by the request's deadline. A miss is an answer with no value. An error means that the request did
	// not become a root.
	ask(ctx context.Context, request Req) (Answer[Resp], error)
}

// AddPort adds a live spout whose tuples are requests. handle is given its stream, adds any components, and
// returns the stream of answers. Each request must lead to exactly one answer, which its caller gets once the
// whole root is finished.
//
// The options are those of any spout. [topology.Deadline] applies to a request whose context has no deadline.
// Without [topology.Margin], a tenth of each request's time, up to 4 ms, is kept free to answer a miss in.
//
// The port is served by those of its tasks that run in this process. On a cluster, use [Dial].
func AddPort[Req, Resp any](
	b *topology.Builder, name string, handle func(topology.Stream[Req]) topology.Stream[Resp], opts ...topology.SpoutOption,
) *Port[Req, Resp] {
	local := newLocal[Req, Resp](name)
	p := &Port[Req, Resp]{transport: local}
	newSpout := func() *portSpout[Req, Resp] {
		return &portSpout[Req, Resp]{port: p, local: local, stopped: wake.NewSignal()}
	}
	requests := topology.AddSpout(b, name, newSpout, append([]topology.SpoutOption{topology.Live()}, opts...)...)
	if handle == nil {
		b.Refuse(name, "its function is nil", "give a function that returns the stream of answers")
		return p
	}
	topology.Reply(requests, handle(requests))
	return p
}

// Fallback has f answer the requests that miss, and returns p. f runs in [Port.Ask], within the port's margin, so it
// must be quick and safe for concurrent use. It is not called for a caller that has given up. nil removes it.
//
// If f is given while the topology is built, and captures variables, the port is pinned unless it is [topology.Movable].
func (p *Port[Req, Resp]) Fallback(f func(missed spout.Root[Req]) Resp) *Port[Req, Resp] {
	p.fallback.Store(&f)
	return p
}

// Ask makes the request a root, and waits for its answer. The request must not be changed afterwards.
//
// The root's deadline is that of ctx, or else the port's. It is at most 30 seconds away, unless the port's deadline is
// longer. Cancelling ctx cancels the root. [WithID] and [Follow] give it an id.
//
// If the root misses, the port's fallback answers. Without one, the error is a [*MissError], and the answer has all
// but a value. Before the topology runs, Ask waits for it. Once it drains, Ask fails with [ErrUnavailable].
func (p *Port[Req, Resp]) Ask(ctx context.Context, request Req) (Answer[Resp], error) {
	answer, err := p.askMarked(ctx, request)
	answer.Reason = private.Reveal(answer.Reason)
	return answer, err
}

// askMarked is Ask, but the keys and values in the answer's reason keep their marks.
func (p *Port[Req, Resp]) askMarked(ctx context.Context, request Req) (Answer[Resp], error) {
	began := time.Now()
	answer, err := p.transport.ask(ctx, request)
	if err == nil && !answer.Outcome.Finished() && !answer.Fallback {
		err = p.fallBack(ctx, request, &answer, time.Since(began))
	}
	answer.Latency = time.Since(began)
	return answer, err
}

// fallBack gives a miss the fallback's value, or returns its error.
func (p *Port[Req, Resp]) fallBack(ctx context.Context, request Req, a *Answer[Resp], latency time.Duration) error {
	miss := &MissError{Outcome: a.Outcome, Component: a.Component, Reason: private.Reveal(a.Reason), cancelled: a.cancelled}
	f := p.fallback.Load()
	if f == nil || *f == nil || a.cancelled {
		return miss
	}
	missed := spout.Root[Req]{Value: request, ID: call.LabelIn(ctx).ID, Outcome: a.Outcome, Latency: latency, Component: a.Component, Error: miss.Reason}
	if err := guard.Call(func() error { a.Value = (*f)(missed); return nil }); err != nil {
		return errors.Join(miss, fmt.Errorf("in the fallback: %w", err))
	}
	a.Fallback = true
	return nil
}
