package engine

import "time"

// aside is work with user code in it that comes up under a task's lock, outside any call. It waits
// until the task's executor is between two steps, and can let go of the lock.
type aside interface {
	// run enters user code, under the guard and without the lock.
	run()
	// conclude follows, with the lock.
	conclude()
}

// asides holds those of one task. No step begins while any waits, so an epoch's mark cannot overtake them.
type asides struct {
	waiting fifo[aside]
	// running is set while the lock is let go for one. watched is set by the first patrol that finds
	// it so, and age counts from there to the end of the last that waits: many quick ones stall an executor too.
	running, watched bool
	age              time.Duration
}

// runAsides does all that wait, in order.
func (t *task) runAsides() {
	all, e := &t.asides, t.executor
	if all.waiting.len() == 0 {
		return
	}
	all.watched = false
	for all.waiting.len() > 0 {
		a := all.waiting.pop()
		all.running = true
		e.locked, e.inCall = nil, t
		t.mu.Unlock()
		a.run()
		t.mu.Lock()
		e.locked, e.inCall, all.running = t, nil, false
		a.conclude()
	}
	t.readClock()
}

// watchAside gives the other tasks a new executor, if this task's has stalled in its asides.
func (t *task) watchAside(elapsed time.Duration) {
	all := &t.asides
	if !all.running {
		return
	}
	if all.age += elapsed; !all.watched {
		all.watched, all.age = true, 0
	}
	if all.age >= minStall {
		t.w.replace(t.executor)
	}
}
