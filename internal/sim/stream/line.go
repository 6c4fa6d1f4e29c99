package stream

import (
	"slices"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/queue"
)

// line is a queue of tuples that is served by rank, with ageing.
type line struct {
	lanes  []lane // one for each priority that it has seen
	size   int
	ageing queue.Ageing
}

type lane struct {
	priority    uint32
	first, last *tuple
}

func (l *line) push(t *tuple) {
	i := slices.IndexFunc(l.lanes, func(ln lane) bool { return ln.priority == t.Priority })
	if i < 0 {
		i, l.lanes = len(l.lanes), append(l.lanes, lane{priority: t.Priority})
	}
	if ln := &l.lanes[i]; ln.first == nil {
		ln.first, ln.last = t, t
	} else {
		ln.last.next, ln.last = t, t
	}
	l.size++
}

// heads returns the lanes of the first tuple by rank, and of the oldest. The line is not empty.
func (l *line) heads() (best, oldest *lane) {
	for i := range l.lanes {
		ln := &l.lanes[i]
		if ln.first == nil {
			continue
		}
		if best == nil || ln.first.Before(best.first.Rank) {
			best = ln
		}
		if oldest == nil || ln.first.Since < oldest.first.Since {
			oldest = ln
		}
	}
	return best, oldest
}

// pop removes the tuple whose turn it is. The line is not empty.
func (l *line) pop(now deadline.Instant) *tuple {
	best, oldest := l.heads()
	if l.ageing.OldestFirst(now.Sub(oldest.first.Since)) {
		return l.take(oldest)
	}
	return l.take(best)
}

func (l *line) take(ln *lane) *tuple {
	t := ln.first
	ln.first, t.next = t.next, nil
	l.size--
	return t
}

// sweep hands to drop the tuples at the front of each lane whose limit has passed, and returns the
// earliest limit of those that are then at the front.
func (l *line) sweep(now deadline.Instant, limit func(*tuple) deadline.Instant, drop func(*tuple)) deadline.Instant {
	next := deadline.Never
	for i := range l.lanes {
		for ln := &l.lanes[i]; ln.first != nil; drop(l.take(ln)) {
			if at := limit(ln.first); at >= now {
				next = min(next, at)
				break
			}
		}
	}
	return next
}
