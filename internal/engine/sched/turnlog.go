package sched

import (
	"sync"
	"time"

	"github.com/gale-stream/gale/deadline"
)

// longTurn is the length from which a turn is remembered, as one that other tasks may have waited for.
const longTurn = 500 * time.Microsecond

// turnLog holds a worker's latest long turns, so that a trace can say who had the executors.
type turnLog struct {
	mu    sync.Mutex
	ring  [128]pastTurn
	count int
	// executors holds those that run, replaced or not.
	executors map[*Executor]struct{}
}

type pastTurn struct {
	task       *Task
	began, end deadline.Instant
}

// follow has the current turn of an executor count, until stop is called.
func (l *turnLog) follow(e *Executor) (stop func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.executors[e] = struct{}{}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.executors, e)
	}
}

func (l *turnLog) record(t *Task, began, end deadline.Instant) {
	if end.Sub(began) < longTurn {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ring[l.count%len(l.ring)] = pastTurn{task: t, began: began, end: end}
	l.count++
}

// StarvedBy returns the other component that the task has waited for, if for most of a wait which ends now
// that component had an executor, and none was free.
func (t *Task) StarvedBy(wait time.Duration) (component uint16, found bool) {
	if wait < 2*longTurn {
		return 0, false
	}
	l := &t.sched.turns
	l.mu.Lock()
	defer l.mu.Unlock()
	from := t.Now.Add(-wait)
	if oldest := l.ring[l.count%len(l.ring)]; oldest.task != nil {
		from = max(from, oldest.began)
	}
	var own, others, most time.Duration
	held := map[uint16]time.Duration{}
	count := func(turn pastTurn) {
		switch d, id := min(turn.end, t.Now).Sub(max(turn.began, from)), turn.task.Component.ID; {
		case d <= 0:
		case id == t.Component.ID:
			own += d
		default:
			others, held[id] = others+d, held[id]+d
			if held[id] > most {
				component, most = id, held[id]
			}
		}
	}
	for _, turn := range l.ring[:min(l.count, len(l.ring))] {
		count(turn)
	}
	for e := range l.executors {
		other := e.serving.Load()
		if other == nil {
			continue
		}
		if began := deadline.Instant(other.turnBegan.Load()); began != 0 {
			count(pastTurn{task: other, began: began, end: t.Now})
		}
	}
	span := t.Now.Sub(from)
	return component, most > max(own, span/2) && own+others > time.Duration(t.sched.slots)*span/2
}
