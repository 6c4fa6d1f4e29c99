package task

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/state/outbox"
)

// Mailer is the [call.Host] of a bolt's calls on a cluster. It stamps the values that they send to
// outboxes, so that each counts once although a call may be made again. A nil Mailer does nothing.
type Mailer struct {
	*Env
	// repeatable says, by a tuple's source, whether a call on it is made again after a worker's death.
	repeatable []bool
	// stamp is for the values of the present call, and muted discards them.
	stamp outbox.Value
	muted bool
	// mailing is nil until that call has asked for its context.
	mailing *mailing
	// sending counts the values that are on their way.
	sending atomic.Int32
}

// NewMailer returns a mailer for the calls of a component, one at a time.
func NewMailer(env *Env, own *graph.Component) *Mailer {
	m := &Mailer{Env: env}
	for _, source := range env.Graph.Components {
		m.repeatable = append(m.repeatable, !own.Shadowed() && slices.ContainsFunc(source.Spouts, env.Origin.Policy.Rereads))
	}
	return m
}

// Begin readies the mailer for a call on a tuple whose header names the given source.
func (m *Mailer) Begin(source uint16, epoch uint64, muted bool) {
	if m == nil {
		return
	}
	m.stamp, m.muted, m.mailing = outbox.Value{}, muted, nil
	if m.repeatable[source] {
		m.stamp.Epoch = epoch
	}
}

// Releases names the call, after Begin. Only a shadowed sink's calls have a writer, and are part of a release.
func (m *Mailer) Releases(c outbox.Call) {
	if m != nil && m.Saver.Durable && c.Writer != "" {
		m.stamp.Call = c
	}
}

// Context is called at most once in a call.
func (m *Mailer) Context() context.Context {
	m.mailing = &mailing{mailer: m, stamp: m.stamp, muted: m.muted, turn: make(chan struct{}, 1)}
	return WithDeliver(m.Env.Context(), m.mailing.send)
}

// End is given the error of a call that has returned, on its goroutine and without the task's lock.
// It returns the error that the call has once all its values are sent.
func (m *Mailer) End(err error) error {
	if m == nil || m.mailing == nil {
		return err
	}
	return m.mailing.end(err)
}

// Waits reports whether the call waits for the cluster's store or for the submitter.
func (m *Mailer) Waits() bool { return m != nil && m.sending.Load() > 0 }

func (m *Mailer) post(ctx context.Context, v outbox.Value) error {
	m.sending.Add(1)
	defer m.sending.Add(-1)
	return DelivererOf(m.Env.Context())(ctx, v)
}

// mailing sends the values of one call. In a release it stays one value behind, so that it can mark the last.
type mailing struct {
	mailer *Mailer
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
	return g.mailer.post(g.mailer.Env.Context(), *g.behind)
}
