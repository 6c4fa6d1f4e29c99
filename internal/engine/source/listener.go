package source

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/base/wake"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/spout"
)

const (
	// stopLimit is how long a drain waits for a spout to stop listening.
	stopLimit = 5 * time.Second
	// What keeps failing is tried less and less often, down to slowestRetry. It is an outage after quietFor.
	slowestRetry = time.Second
	quietFor     = 2 * time.Second
)

const overranText = "the spout has not stopped listening, and is left behind; what it takes from now on is lost"

// retry says how something is tried until it works. It is also tried again at once when the worker starts.
type retry struct {
	what  string
	pause time.Duration
	// passes reports whether an error may go away, as when the version before lets go of a port.
	passes func(error) bool
}

var (
	// Each try at opening makes an instance, which is never closed if it fails.
	opening     = retry{"opening", 250 * time.Millisecond, inUse}
	listening   = retry{"listening", 2 * time.Millisecond, func(err error) bool { return inUse(err) || errors.Is(err, bolt.ErrUnavailable) }}
	relistening = retry{"listening", 50 * time.Millisecond, func(error) bool { return true }}
)

func inUse(err error) bool { return errors.Is(err, syscall.EADDRINUSE) }

// listener has a spout take traffic while its worker wants that, on a goroutine of its own.
type listener struct {
	task *task.Task
	// standby is set if the version before may still run, and opensLate if the spout is then opened only to listen.
	standby, opensLate bool

	wanted  atomic.Bool
	changed wake.Signal
	// listened is closed once the spout has listened. tried is also closed if it waits for its address, or will never listen.
	tried, listened       chan struct{}
	hasTried, hasListened func()

	// needed ends with a drain, the input or the worker. quiet ends after that, when no more traffic can arrive.
	needed, quiet   context.Context
	quit, fallQuiet context.CancelFunc
	// overran is set before quiet ends, if traffic may still arrive because the spout has not stopped in time.
	overran atomic.Bool
}

func newListener(t *task.Task) *listener {
	l := &listener{task: t, changed: wake.NewSignal(), tried: make(chan struct{}), listened: make(chan struct{})}
	l.hasTried, l.hasListened = sync.OnceFunc(func() { close(l.tried) }), sync.OnceFunc(func() { close(l.listened) })
	l.needed, l.quit = context.WithCancel(t.Reading())
	l.quiet, l.fallQuiet = context.WithCancel(context.WithoutCancel(t.Env.Context()))
	return l
}

func (l *listener) StandBy(opensLate bool) {
	l.standby, l.opensLate = true, opensLate && !l.task.Component.Source.Resumes
}

func (l *listener) Listen(wanted bool) {
	l.wanted.Store(wanted)
	l.changed.Raise()
}

func (l *listener) Tried() <-chan struct{} { return l.tried }

// begin opens the spout, and sees to its traffic from then on. If the spout is opened late, and the task drains
// before that has worked, begin calls forgo instead. open returns nil for a spout that is no [spout.Listener].
func (l *listener) begin(open func() (spout.Listener, error), forgo func()) error {
	var user spout.Listener
	try := func() (err error) {
		user, err = open()
		return err
	}
	late := l.opensLate
	if !late {
		err := try()
		late = l.standby && inUse(err)
		if err != nil && !late {
			return err
		}
	}
	if !late && user == nil {
		l.end()
		return nil
	}
	l.start(func() {
		if late && !l.persist(opening, try) {
			forgo()
		} else if user != nil {
			l.serve(user)
		}
	})
	return nil
}

// start runs f, which user code may hold up, on the listener's goroutine.
func (l *listener) start(f func()) {
	life := l.task.Env.Life
	release := life.Track()
	go func() {
		defer release()
		defer l.end()
		life.FailOnGoexit(l.task.Component.Name, f)
	}()
	life.Go(func() {
		<-l.needed.Done()
		select {
		case <-l.quiet.Done():
		case <-time.After(stopLimit):
			l.task.Log().Warn(overranText)
			l.overran.Store(l.hasEverListened())
			l.end()
			release()
		}
	})
}

func (l *listener) end() {
	l.quit()
	l.hasTried()
	l.fallQuiet()
}

// serve has a spout listen whenever that is wanted, until it is no longer needed.
func (l *listener) serve(user spout.Listener) {
	var stop func()
	listen := func() (err error) {
		stop, err = user.Listen(l.task.Env.Context())
		return err
	}
	for how := listening; l.persist(how, listen); how = relistening {
		l.hasListened()
		l.hasTried()
		l.await(false)
		if stop == nil {
			continue
		}
		if err := guard.Call(func() error { stop(); return nil }); err != nil {
			l.task.Abort(fmt.Errorf("%s: as it stopped listening: %w", l.task.Component.Name, err))
		}
	}
}

// await waits until traffic is wanted, or is not. It returns false if the listener is no longer needed.
func (l *listener) await(wanted bool) bool {
	for l.wanted.Load() != wanted && l.needed.Err() == nil {
		select {
		case <-l.changed:
		case <-l.needed.Done():
		}
	}
	return l.needed.Err() == nil
}

// persist calls try while traffic is wanted, and reports whether it has worked. An error that does not pass fails the worker.
func (l *listener) persist(how retry, try func() error) bool {
	t, what := l.task, how.what
	var since time.Time
	outage := t.NewOutage(what)
	for l.await(true) {
		err := guard.Call(try)
		switch {
		case err == nil:
			if _, shown := outage.Cause(); shown {
				t.Info().SetOutage(nil)
			}
			outage.End()
			return true
		case !how.passes(err):
			t.Env.Life.Fail(fmt.Errorf("%s: %s failed: %w", t.Component.Name, what, err))
			return false
		case since.IsZero():
			since = time.Now()
		case time.Since(since) >= quietFor:
			outage.Failed(err)
			t.Info().SetOutage(fmt.Errorf("%s fails: %s", what, guard.Text(err)))
		}
		l.hasTried()
		select {
		case <-time.After(min(how.pause+time.Since(since)/200, slowestRetry)):
		case <-l.changed:
		case <-l.needed.Done():
		}
	}
	return false
}

// awaitFirst waits until the spout has listened, and reports whether it ever did.
func (l *listener) awaitFirst() bool {
	select {
	case <-l.listened:
	case <-l.quiet.Done():
	}
	return l.hasEverListened()
}

func (l *listener) hasEverListened() bool {
	select {
	case <-l.listened:
		return true
	default:
		return false
	}
}
