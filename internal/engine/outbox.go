package engine

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/gale-stream/gale/internal/state/outbox"
	"github.com/gale-stream/gale/internal/wire"
)

type (
	deliverKey  struct{}
	deliverFunc = func(context.Context, outbox.Value) error
)

func withDeliver(ctx context.Context, deliver deliverFunc) context.Context {
	return context.WithValue(ctx, deliverKey{}, deliver)
}

// HasOutboxes reports whether the topology has any.
func (p *Program) HasOutboxes() bool { return len(p.outboxes) > 0 }

// Deliver passes an outbox's value to the submitter of the topology whose call ctx belongs to.
func Deliver(ctx context.Context, name string, data []byte) error {
	deliver, _ := ctx.Value(deliverKey{}).(deliverFunc)
	if deliver == nil {
		return errors.New("the context is not that of a call; use c.Context()")
	}
	return deliver(ctx, outbox.Value{Outbox: name, Data: data})
}

// mailer is the host of an invocation's calls on a cluster. It stamps the values that they send to
// outboxes. A nil mailer does nothing.
type mailer struct {
	*Worker
	// stamp is for the values of the present call, and muted discards them.
	stamp outbox.Value
	muted bool
	// mailing is nil until that call has asked for its context.
	mailing *mailing
	// sending counts the values that are on their way.
	sending atomic.Int32
}

// begin readies the mailer for a call of a task.
func (m *mailer) begin(t *task, h *wire.Header, epoch uint64, muted bool) {
	if m == nil {
		return
	}
	m.stamp, m.muted, m.mailing = outbox.Value{}, muted, nil
	resumes := func(c *component) bool { return c.Source.Resumes }
	if m.rewinds && t.c.Calls.Shadow == 0 && slices.ContainsFunc(m.components[h.Source].spouts, resumes) {
		m.stamp.Epoch = epoch
	}
}

// releases names the call, after begin. Only a shadowed sink's calls have a writer, and are part of a release.
func (m *mailer) releases(c outbox.Call) {
	if m != nil && m.saver.durable && c.Writer != "" {
		m.stamp.Call = c
	}
}

// Context is called at most once in a call.
func (m *mailer) Context() context.Context {
	m.mailing = &mailing{mailer: m, stamp: m.stamp, muted: m.muted, turn: make(chan struct{}, 1)}
	return withDeliver(m.ctx, m.mailing.send)
}

// end is given the error of a call that has returned, on its goroutine and without the task's lock.
// It returns the error that the call has once all its values are sent.
func (m *mailer) end(err error) error {
	if m == nil || m.mailing == nil {
		return err
	}
	return m.mailing.end(err)
}

// waits reports whether the call waits for the cluster's store or for the submitter.
func (m *mailer) waits() bool { return m != nil && m.sending.Load() > 0 }

func (m *mailer) post(ctx context.Context, v outbox.Value) error {
	m.sending.Add(1)
	defer m.sending.Add(-1)
	return m.deliver(ctx, v)
}

// mailing sends the values of one call. In a release it stays one value behind, so that it can mark the last.
type mailing struct {
	mailer *mailer
	muted  bool
	// turn guards the rest. A mutex would stop a fake clock while a value is on its way.
	turn   chan struct{}
	stamp  outbox.Value
	behind *outbox.Value
	// err is why a part is missing. The call then fails, and none of its values counts.
	err error
}

func (g *mailing) send(ctx context.Context, v outbox.Value) error {
	if g.muted {
		return nil
	}
	g.turn <- struct{}{}
	defer func() { <-g.turn }()
	next := g.stamp
	next.Outbox, next.Data = v.Outbox, v.Data
	switch {
	case next.Call == outbox.Call{}:
		return g.mailer.post(ctx, next)
	case g.behind != nil && g.err == nil:
		g.behind.More = true
		g.err = g.mailer.post(ctx, *g.behind)
	}
	g.behind = &next
	g.stamp.Part++
	return g.err
}

// end sends the last part, unless the call has failed. What its goroutines send later is not stamped.
func (g *mailing) end(err error) error {
	g.turn <- struct{}{}
	defer func() { <-g.turn }()
	g.stamp = outbox.Value{}
	switch {
	case err != nil:
		return err
	case g.err != nil, g.behind == nil:
		return g.err
	}
	return g.mailer.post(g.mailer.ctx, *g.behind)
}
