package sched

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// closeWait is how long a worker that closes waits for calls that are still running.
const closeWait = 2 * time.Second

// Life is the span of one worker: its goroutines, and how it ends. It is safe for concurrent use.
type Life struct {
	// Log is the worker's log.
	Log *slog.Logger

	ctx        context.Context
	cancel     context.CancelFunc
	goroutines sync.WaitGroup
	unfinished atomic.Int64
	done       chan struct{}
	end        func()
	err        atomic.Pointer[error]
}

// NewLife returns a life whose context has the values of ctx.
func NewLife(ctx context.Context, log *slog.Logger) *Life {
	l := &Life{Log: log, done: make(chan struct{})}
	l.ctx, l.cancel = context.WithCancel(ctx)
	l.end = sync.OnceFunc(func() { close(l.done) })
	return l
}

// Context ends when the worker fails or is stopped.
func (l *Life) Context() context.Context { return l.ctx }

// Stopped reports whether the context has ended.
func (l *Life) Stopped() bool { return l.ctx.Err() != nil }

// Stop ends the context, and is no failure.
func (l *Life) Stop() { l.cancel() }

// Fail stops the worker. Only the first cause is kept.
func (l *Life) Fail(err error) {
	if !l.Stopped() && l.err.CompareAndSwap(nil, &err) {
		l.cancel()
		l.end()
	}
}

// Err returns why the worker failed, or nil.
func (l *Life) Err() error {
	if err := l.err.Load(); err != nil {
		return *err
	}
	return nil
}

// Expect says that the worker is done only after n more calls of Finish.
func (l *Life) Expect(n int) { l.unfinished.Add(int64(n)) }

// Finish records that a task, or something else that was expected, has finished.
func (l *Life) Finish() {
	if l.unfinished.Add(-1) == 0 {
		l.end()
	}
}

// Done is closed when all that was expected has finished, or the worker has failed.
func (l *Life) Done() <-chan struct{} { return l.done }

// Go runs f on a goroutine that [Life.Wait] waits for.
func (l *Life) Go(f func()) { l.goroutines.Go(f) }

// Track has [Life.Wait] wait for a goroutine that may hang, until release is called, once or more.
func (l *Life) Track() (release func()) {
	l.goroutines.Add(1)
	return sync.OnceFunc(l.goroutines.Done)
}

// Wait waits for the goroutines, as far as [Life.Await] does.
func (l *Life) Wait() { l.Await(l.goroutines.Wait) }

// Await runs f, which user code may hold up, and waits for it for a short while at most.
func (l *Life) Await(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	select {
	case <-done:
	case <-time.After(closeWait):
		l.Log.Warn("the worker stops without waiting for a call that has not returned")
	}
}

var errGoexit = errors.New("it called runtime.Goexit, as t.Fatal does; return an error instead")

// FailOnGoexit runs f, and fails the worker if a component's code ends the goroutine inside it.
func (l *Life) FailOnGoexit(component string, f func()) {
	returned := false
	defer func() {
		if !returned {
			l.Fail(fmt.Errorf("%s: %w", component, errGoexit))
		}
	}()
	f()
	returned = true
}
