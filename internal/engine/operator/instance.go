package operator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/column"
	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/engine/recovery"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/engine/typed"
	"github.com/gale-stream/gale/internal/state/keyed"
)

// instance is a user's bolt with its optional methods looked up.
type instance struct {
	// code is nil after a call has hung, and once the bolt is being closed.
	code              any
	execute, withheld func(*typed.Call) error
	executeAll        func(c *typed.Call, values column.Column, first, end int, s typed.Stride) error
	ticker            func(bolt.Caller) error
	ender             func(bolt.Caller, bolt.Epoch) error
	// buffers is set for an [epochBlind] sink that is not shadowed.
	buffers bool
	// session and timers are set for a bolt with keyed state, and with an OnTimer method.
	session *keyed.Session
	timers  timerSource
}

// gathers reports whether the bolt may emit what it has seen later on.
func (i *instance) gathers() bool { return i.ticker != nil || i.ender != nil }

// holdsWork reports whether the bolt may have work in it that no root accounts for any more.
func (i *instance) holdsWork() bool {
	_, closes := i.code.(io.Closer)
	return closes || i.gathers()
}

// TickProblem and TickRemedy refuse a bolt that has Tick, and neither EndEpoch nor keyed state.
const (
	TickProblem = "what it gathers for Tick would be lost in a restart"
	TickRemedy  = "keep that in keyed state, or pass it on in an EndEpoch method, which may be empty if it gathers nothing"
)

// construct makes a bolt, or takes the one that was made for loading. It runs user code.
func (p *pair) construct() (i instance) {
	switch {
	case p.unopened.code != nil:
		i, p.unopened = p.unopened, i
	case p.state != nil:
		i.session = new(keyed.Session)
		i.code, i.timers = p.part.State.newBolt(p.state.Store, i.session)
	default:
		i.code = p.part.New()
	}
	return i
}

// instantiate makes and opens a bolt. It runs user code, so it must be called under the guard.
func (p *pair) instantiate(ctx context.Context) (instance, error) {
	i := p.construct()
	if i.code == nil {
		return i, task.ErrNilInstance
	}
	if err := p.CheckOptions(i.code); err != nil {
		return i, err
	}
	p.NoteCode(authored(i.code))
	methods := p.part.Types.Bind(i.code)
	i.execute, i.executeAll, i.ender = methods.Execute, methods.ExecuteAll, methods.EndEpoch
	_, blind := i.code.(epochBlind)
	i.buffers = blind && i.ender != nil && p.shadow == nil
	if p.Component.Calls.Tick > 0 {
		i.ticker = methods.Tick
	}
	if p.shadow != nil {
		i.withheld = p.part.Results.Withheld(i.code)
	}
	if err := checkMethods(p.Task, i.ticker != nil, i.ender != nil, i.timers != nil); err != nil {
		return i, err
	}
	if opener, ok := i.code.(bolt.Opener); ok {
		return i, opener.Open(ctx, p.Info())
	}
	return i, nil
}

// authored returns the type of a bolt or, for a sink of package connector, of its target.
func authored(code any) reflect.Type {
	if sink, ok := code.(interface{ TargetType() reflect.Type }); ok {
		return sink.TargetType()
	}
	return reflect.TypeOf(code)
}

// checkMethods returns an error if a bolt that has Tick, EndEpoch or OnTimer, or lacks them, does not fit its task.
func checkMethods(t *task.Task, ticks, endsEpochs, timers bool) error {
	c, env := t.Component, t.Env
	// A spout that acknowledges at each commit must not lose roots, unless the user has chosen that.
	acknowledged := env.Graph.Spec.Recovery == "" && slices.ContainsFunc(c.Spouts, func(s *graph.Component) bool { return s.Source.Commits })
	exact := env.Saver.Durable && (env.Origin.Policy == recovery.Rewind || acknowledged)
	switch {
	case c.Calls.Tick > 0 && !ticks:
		return errors.New("it has TickEvery, but no Tick method")
	case ticks && !endsEpochs && !c.Calls.Stateful && exact:
		return errors.New(TickProblem + "; " + TickRemedy)
	case endsEpochs && !c.Calls.Gathers:
		return errors.New("it has EndEpoch, which the instance that its constructor gave to Build had not")
	case timers != c.Calls.Timers:
		return errors.New("either it or the instance that its constructor gave to Build has OnTimer, but not both")
	case endsEpochs && c.InBranch():
		return errors.New("it has EndEpoch, which a bolt inside a branch must not")
	}
	return nil
}

func (p *pair) Open(ctx context.Context) error {
	user, err := p.instantiate(ctx)
	if err != nil {
		return err
	}
	p.Lock()
	defer p.Unlock()
	p.install(user)
	p.in.Align(user.alignment(p.Task))
	return nil
}

// install puts a bolt that is open to work.
func (p *pair) install(user instance) {
	p.user = user
	if p.state != nil {
		user.session.Bind(p.state.Store, &p.inline.scope.Index, p.inline.scope.Emitted)
	}
}

// reopen makes the bolt that takes over from a hung one.
func (p *pair) reopen() {
	var user instance
	err := p.callSilent(func() (err error) {
		user, err = p.instantiate(p.Env.Context())
		return err
	})
	if err != nil {
		p.Env.Life.Fail(fmt.Errorf("opening %s again, after a call hung: %w", p.Component.Name, err))
		return
	}
	p.install(user)
}

// close ends a task whose last epoch has ended.
func (p *pair) close() {
	closer, ok := p.user.code.(io.Closer)
	p.user.code, p.epochs.stage = nil, closing
	if ok {
		if err := p.callSilent(closer.Close); err != nil {
			p.Abort(fmt.Errorf("closing %s: %w", p.Component.Name, err))
		}
	}
	p.rejections.notify(p.Task)
	p.Retire()
}

func (p *pair) Stop() {
	p.Lock()
	closer, ok := p.user.code.(io.Closer)
	inCall := p.inline.running || len(p.flying) > 0
	p.Unlock()
	if ok && !inCall {
		p.CloseQuietly(closer)
	}
	if p.state != nil {
		p.CloseQuietly(p.state)
	}
}
