package call

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/gale-stream/gale/deadline"
)

// callContext is the context of one call. A context of the standard library, with its timer, costs as much as ten
// quick calls, so one is made only when something waits on this one or looks inside it.
type callContext struct {
	parent context.Context
	host   Host
	due    deadline.Instant

	mu sync.Mutex
	// cause is nil until the engine has ended it.
	cause error
	made  *standardContext
}

type standardContext struct {
	context.Context
	cancel context.CancelCauseFunc
	stop   context.CancelFunc
}

func (c *callContext) Deadline() (time.Time, bool) { return c.standard().Deadline() }
func (c *callContext) Done() <-chan struct{}       { return c.standard().Done() }
func (c *callContext) Value(key any) any           { return c.standard().Value(key) }

func (c *callContext) Err() error {
	c.mu.Lock()
	untouched := c.made == nil && c.cause == nil
	c.mu.Unlock()
	if untouched && c.parent.Err() == nil && (c.due == deadline.Never || c.host.Now() < c.due) {
		return nil
	}
	return c.standard().Err()
}

func (c *callContext) standard() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.made != nil {
		return c.made.Context
	}
	made := &standardContext{stop: func() {}}
	if made.Context, made.cancel = context.WithCancelCause(c.parent); c.cause != nil {
		made.cancel(c.cause)
	}
	if c.due != deadline.Never {
		made.Context, made.stop = context.WithTimeout(made.Context, c.due.Sub(c.host.Now()))
	}
	c.made = made
	return made.Context
}

// end ends the context, unless it has ended.
func (c *callContext) end(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cause != nil {
		return
	}
	if c.cause = cause; c.made != nil {
		c.made.cancel(cause)
		c.made.stop()
	}
}

// timedOut reports whether anything may have seen the context end at its deadline.
func (c *callContext) timedOut() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.made != nil && errors.Is(c.made.Err(), context.DeadlineExceeded)
}
