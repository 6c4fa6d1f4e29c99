package keyed

import (
	"errors"
	"runtime"
	"sync/atomic"

	"golang.org/x/sys/cpu"
)

var (
	errUnbound = errors.New("keyed state cannot be used in a constructor or in Open, since it is loaded after them")
	errEffects = errors.New("the function given to Update has emitted or has used the state; it may run again, so it must change only its value")
)

// Session is one bolt's use of a store. Only the goroutine of the bolt's call takes its lock, so it never waits. The lock
// is there so that the store can be taken from a call that has hung. User code never runs under it.
type Session struct {
	_ cpu.CacheLinePad // as in a table
	// A call sets inside and then reads bound. Unbind clears bound and then reads inside. So one sees the other.
	inside presence
	bound  atomic.Bool
	// updating is set during a function that was given to Update. Only the call's goroutine uses it.
	updating bool
	store    *Store
	// call says which call of a stride is running, and emitted how many values the calls have emitted.
	call    *int32
	emitted func() int
	_       cpu.CacheLinePad
}

// Bind lets the handles of a new session use their store.
func (s *Session) Bind(store *Store, call *int32, emitted func() int) {
	s.store, s.call, s.emitted = store, call, emitted
	s.bound.Store(true)
}

// Unbind takes the store away for good. It may come during a call, and stops the world for a moment.
func (s *Session) Unbind() {
	s.bound.Store(false)
	s.inside.settle()
	for s.inside.get() != 0 {
		runtime.Gosched()
	}
}

// lock panics unless the session is bound. A nil session never is.
func (s *Session) lock() {
	if !s.tryLock() {
		s.deny()
	}
}

// tryLock is the part of lock that is inlined. If it returns false, deny must follow.
func (s *Session) tryLock() bool {
	if s == nil {
		return false
	}
	s.inside.set(1)
	return s.bound.Load() && !s.updating
}

func (s *Session) deny() {
	switch {
	case s == nil:
		panic(errUnbound)
	case s.updating:
		s.refuse(errEffects)
	default:
		s.refuse(errUnbound)
	}
}

func (s *Session) unlock() { s.inside.set(0) }

// refuse fails the call that holds the lock.
func (s *Session) refuse(err error) {
	s.unlock()
	panic(err)
}
