package engine

import (
	"sync"
	"time"

	"github.com/gale-stream/gale/deadline"
)

// longTurn is the length from which a turn is remembered, as one that others may have waited for.
const longTurn = 500 * time.Microsecond

// turns holds a worker's latest long turns.
type turns struct {
	mu    sync.Mutex
	ring  [128]heldTurn
	count int
	// executors are those that run, replaced or not.
	executors map[*executor]struct{}
}

// follow has the turns of an executor count, until leave is called.
func (all *turns) follow(e *executor) (leave func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.executors[e] = struct{}{}
	return func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		delete(all.executors, e)
	}
}

type heldTurn struct {
	task       *task
	began, end deadline.Instant
}

// noteTurn ends the turn that began at t.turnBegan.
func (t *task) noteTurn() {
	t.executor.serving.Store(nil)
	if began := deadline.Instant(t.turnBegan.Swap(0)); t.now.Sub(began) >= longTurn {
		all := &t.w.turns
		all.mu.Lock()
		all.ring[all.count%len(all.ring)] = heldTurn{task: t, began: began, end: t.now}
		all.count++
		all.mu.Unlock()
	}
}

// hog returns the other component that the task has waited for, if for most of a wait which ends now
// that one had an executor, and none was free.
func (t *task) hog(wait time.Duration) (hog uint16, found bool) {
	if wait < 2*longTurn {
		return 0, false
	}
	all := &t.w.turns
	all.mu.Lock()
	defer all.mu.Unlock()
	from := t.now.Add(-wait)
	if oldest := all.ring[all.count%len(all.ring)]; oldest.task != nil {
		from = max(from, oldest.began)
	}
	var own, others, most time.Duration
	held := map[uint16]time.Duration{}
	count := func(turn heldTurn) {
		d := min(turn.end, t.now).Sub(max(turn.began, from))
		if d <= 0 {
			return
		}
		if id := turn.task.c.id; id == t.c.id {
			own += d
		} else if others, held[id] = others+d, held[id]+d; held[id] > most {
			hog, most = id, held[id]
		}
	}
	for _, turn := range all.ring[:min(all.count, len(all.ring))] {
		count(turn)
	}
	for e := range all.executors {
		other := e.serving.Load()
		if other == nil {
			continue
		}
		if began := deadline.Instant(other.turnBegan.Load()); began != 0 {
			count(heldTurn{task: other, began: began, end: t.now})
		}
	}
	span := t.now.Sub(from)
	return hog, most > max(own, span/2) && own+others > time.Duration(t.w.slots)*span/2
}
