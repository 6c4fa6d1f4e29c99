// Package call holds the state of one call of user code. Packages bolt and spout show users one
// side of it, and the engine drives the other.
package call

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/perfguard"
	"github.com/gale-stream/gale/tracing"
)

// errUnwanted is the cause with which a call's context ends when its result is no longer wanted.
var errUnwanted = errors.New("the result is no longer wanted")

var errOmitted = errors.New("a value was omitted")

// Host is the worker that a call runs in.
type Host interface {
	Now() deadline.Instant
	// Context ends when the worker stops.
	Context() context.Context
	// Reads returns the tables that the bolt reads.
	Reads() []Table
}

// Scope is the part of a bolt's call that does not depend on its types. While the call runs it
// belongs to the bolt, and the engine may only read what it set itself, and call Cancel.
//
// Some methods are not inlined, or bolt.Call would compile them again for each type.
type Scope struct {
	// Set by the engine.
	Host  Host
	Lease *deadline.Lease
	Start deadline.Instant
	// Exact is false when Start is the start of a whole stride. A budget then counts from when the bolt first
	// looks at it.
	Exact    bool
	Deadline deadline.Instant
	Hard     bool
	PTuple   perfguard.PTuple
	Epoch    uint64
	// Index counts the calls of a stride, which all use this scope.
	Index int32
	// Header is the tuple's header. In a stride, Run holds each call's ticket in place of the header's ticket.
	Header             *wire.Header
	Run                []wire.Ticket
	Watermark, Horizon time.Time
	// Gathered is set for a call of Tick, EndEpoch or OnTimer, which emits aggregates.
	Gathered bool
	// EndsEpoch is set for a call of EndEpoch.
	EndsEpoch bool
	// Hedge is set for a call that is made because another on its tuple is slow.
	Hedge bool
	// Failed is set after a call, or the last of a stride, has returned an error.
	Failed bool
	// Tracer is nil unless tracing is on, and Span unless it has sampled the tuple's root.
	Tracer tracing.Tracer
	Span   tracing.Span

	// Set by the bolt.
	Main  Emits
	Sides []Side
	// Failure is the first error of an item of a batch.
	Failure    error
	Achieved   float64
	Size       float64
	Cumulative bool
	// Each SpeakFor starts a new part of a Tick or EndEpoch call. Spans holds the first epoch that each such
	// part covers, and Index counts the parts.
	Spans []uint64
	// Misfits holds the values that Tick or EndEpoch could not make or send. The call's other values are sent.
	Misfits []Misfit
	// Held, if set, is the earliest event time that the bolt may still emit.
	Held *time.Time
	// Timed stays set once a call has looked at its budget.
	Timed bool
	// Blind is set if the latest look did not say how far the call had got, so that the budget itself has to
	// leave time for the required level.
	Blind bool
	// Touched is set once a call has done more than emit, so that the scope must be reset before the next call.
	Touched bool

	unwanted atomic.Bool
	ctx      atomic.Pointer[callContext]
	// budgeted derives from ctx, and ends with the budget.
	budgeted     context.Context
	stopBudgeted context.CancelFunc
	start        deadline.Instant // Start, as the bolt sees it
}

// Misfit says why a value was not sent. Call is the index of the call, or the part of a call, that it came from.
type Misfit struct {
	Call int32
	Err  error
}

// Begin readies the scope for a call that starts now.
func (s *Scope) Begin(now deadline.Instant) {
	s.Start, s.start = now, now
	s.Index, s.Achieved, s.Size, s.Cumulative, s.EndsEpoch = 0, 1, 0, false, false
	s.Run, s.Spans, s.Misfits, s.Held, s.Gathered, s.Touched = nil, s.Spans[:0], nil, nil, false, s.Timed
}

func (s *Scope) seq() uint64 {
	if len(s.Run) > 0 {
		return s.Run[s.Index].Seq
	}
	return s.Header.Seq
}

// ID returns the id of the tuple's root, or 0 if it has no root.
//
//go:noinline
func (s *Scope) ID() uint64 {
	if s.Header.Owner == wire.NoOwner {
		return 0
	}
	return s.Header.Origin + s.seq()
}

// FirstEpoch returns the first epoch that the tuple covers.
//
//go:noinline
func (s *Scope) FirstEpoch() uint64 {
	if s.Header.Owner == wire.NoOwner {
		return max(1, s.seq())
	}
	return s.Epoch
}

// SpeakFor begins a part of the call whose values cover the epochs from first on.
//
//go:noinline
func (s *Scope) SpeakFor(first uint64) {
	if !s.Gathered {
		panic("only Tick, EndEpoch and OnTimer may call SpeakFor")
	}
	first = max(1, min(first, s.Epoch))
	if len(s.Spans) == 0 || s.Spans[len(s.Spans)-1] != first {
		s.Spans, s.Index = append(s.Spans, first), s.Index+1
	}
}

// BeginTimer begins the part of a call that is one timer's, and returns its index. It covers all epochs so far.
func (s *Scope) BeginTimer() int32 {
	s.Spans, s.Index = append(s.Spans, 1), s.Index+1
	return s.Index
}

// EndTimer ends the parts that are one timer's, from the given one on.
func (s *Scope) EndTimer(part int32) {
	for i := part; s.Cumulative && i <= s.Index; i++ {
		s.Spans[i-1] = 1
	}
	s.Cumulative = false
}

// Hold records an event time that the bolt may still emit.
//
//go:noinline
func (s *Scope) Hold(t time.Time) {
	if !s.EndsEpoch {
		panic("only EndEpoch may call HoldWatermark")
	}
	if s.Held == nil || t.Before(*s.Held) {
		s.Held = &t
	}
}

// Omit records that the current part of a call lacks a value. why may be nil.
//
//go:noinline
func (s *Scope) Omit(why error) {
	if !s.Gathered {
		panic("only Tick, EndEpoch and OnTimer may call Omit")
	}
	s.Misfits = append(s.Misfits, Misfit{s.Index, cmp.Or(why, errOmitted)})
}

// SetAchieved records the call's level.
func (s *Scope) SetAchieved(level float64) { s.Achieved, s.Touched = level, s.Touched || level != 1 }

// SetSize records the size of the call's input.
func (s *Scope) SetSize(size float64) { s.Size, s.Touched = size, true }

// SetCumulative records that the call emits running state.
func (s *Scope) SetCumulative() { s.Cumulative, s.Touched = true, true }

// Next readies the scope for the next call of a stride, after one that has only set its level or used its context.
func (s *Scope) Next() {
	s.Achieved, s.Touched = 1, false
	s.endContext()
}

// End frees what the call used. Cancel must not run at the same time.
func (s *Scope) End() {
	s.endContext()
	if s.unwanted.Load() {
		s.unwanted.Store(false)
	}
}

func (s *Scope) endContext() {
	if ctx := s.ctx.Load(); ctx != nil {
		if s.budgeted != nil {
			s.stopBudgeted()
			s.budgeted, s.stopBudgeted = nil, nil
		}
		s.ctx.Store(nil)
		ctx.end(context.Canceled)
	}
}

// Cancel tells the running call that its result is no longer wanted.
func (s *Scope) Cancel() {
	s.unwanted.Store(true)
	if ctx := s.ctx.Load(); ctx != nil {
		ctx.end(errUnwanted)
	}
}

// Cancelled reports whether the call has been told that its result is no longer wanted.
func (s *Scope) Cancelled() bool { return s.unwanted.Load() }

// Budget returns the call's budget. A bolt that stops at the end of its budget needs a moment more to hand its
// result over, so handOver is kept back from the time that the bolts share.
func (s *Scope) Budget() (budget, handOver time.Duration) {
	c := deadline.Call{Remaining: s.Deadline.Sub(s.start), Limit: s.Header.Limit, Hard: s.Hard, Optional: s.Header.Kept > 0, Size: s.Size}
	c.HandOver = max(0, min(c.Remaining/2, 2*time.Millisecond))
	if s.Blind {
		c.Required = s.PTuple.Required()
	}
	return s.Lease.BudgetFor(c), c.HandOver
}

// Left returns how much of the budget is left, and false if there is no limit.
func (s *Scope) Left() (time.Duration, bool) { return s.left(true) }

// Enough reports whether a call that has reached a level should stop.
func (s *Scope) Enough(level float64) bool {
	if left, limited := s.left(false); !limited || left > 0 {
		return false
	}
	left := s.Deadline.Sub(s.Host.Now())
	if s.unwanted.Load() || (s.Hard && left <= 0) {
		return true
	}
	return level >= s.Lease.Needed(s.PTuple.Required()) && !s.unhurried(left)
}

// unhurried reports whether a root has so much time left that a call past its share need not give up any level. The
// share of a quick bolt is so short that one pause of its thread can use it up.
func (s *Scope) unhurried(left time.Duration) bool {
	static := s.Lease.Bolts > 0
	return !static && left > s.Deadline.Sub(s.start)/2 && left/2 > s.Lease.Delay-s.Lease.Length
}

func (s *Scope) left(blind bool) (time.Duration, bool) {
	if s.unwanted.Load() {
		return 0, true
	}
	if s.Deadline == deadline.Never {
		return 0, false
	}
	now := s.Host.Now()
	if !s.Timed && !s.Exact {
		s.start = now
	}
	s.Timed, s.Blind, s.Touched = true, blind, true
	budget, _ := s.Budget()
	return max(0, budget-now.Sub(s.start)), true
}

// Context returns the call's context, which is made on first use.
func (s *Scope) Context() context.Context {
	if ctx := s.ctx.Load(); ctx != nil {
		return ctx
	}
	ctx := &callContext{parent: s.traced(s.Host.Context()), host: s.Host, due: deadline.Never}
	if s.Touched = true; s.Hard {
		ctx.due = s.Deadline
	}
	if s.ctx.Store(ctx); s.unwanted.Load() {
		ctx.end(errUnwanted)
	}
	return ctx
}

// traced adds to a context what the tracer has decided about the call's root.
func (s *Scope) traced(ctx context.Context) context.Context {
	switch {
	case s.Span != nil:
		return s.Span.Attach(ctx)
	case s.Tracer != nil && s.Header.Owner != wire.NoOwner:
		return s.Tracer.Untraced(ctx)
	}
	return ctx
}

// BudgetContext returns a context that ends with the call's context or with its budget. It is made on first use.
func (s *Scope) BudgetContext() context.Context {
	if s.budgeted != nil {
		return s.budgeted
	}
	left, limited := s.Left()
	if !limited {
		return s.Context()
	}
	s.budgeted, s.stopBudgeted = context.WithTimeout(s.Context(), left)
	return s.budgeted
}

// TimedOut reports whether the call's context has ended at its deadline.
func (s *Scope) TimedOut() bool {
	ctx := s.ctx.Load()
	return ctx != nil && ctx.timedOut()
}
