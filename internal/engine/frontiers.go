package engine

import (
	"maps"
	"sync"
	"sync/atomic"

	"github.com/gale-stream/gale/internal/wire"
)

// frontiers is what a worker knows of how far spouts have read. It is sent ahead of any tuple, so a
// worker that has seen the effect of a root also knows a position past it. A dead spout's successor
// resumes at the furthest, and so nothing counts twice. Bolts have frontiers too: see [replay].
type frontiers struct {
	on bool
	// version rises with each change, and sent holds the one that each peer has, by either lane.
	version atomic.Uint64
	sent    []struct{ data, express atomic.Uint64 }

	mu     sync.Mutex
	byTask map[wire.TaskID]*frontier
}

type frontier struct {
	wire.Frontier
	version uint64
}

func (fs *frontiers) init(on bool, workers int) {
	fs.on, fs.sent, fs.byTask = on, make([]struct{ data, express atomic.Uint64 }, workers), map[wire.TaskID]*frontier{}
}

// advance moves a task's frontier, and returns it for its positions to be changed. It returns nil if
// the frontier is that far already. The lock must be held.
func (fs *frontiers) advance(task wire.TaskID, count uint64) *frontier {
	f := fs.byTask[task]
	if f == nil {
		f = &frontier{Frontier: wire.Frontier{Task: task, Positions: map[string]wire.Position{}}}
		fs.byTask[task] = f
	} else if count <= f.Count {
		return nil
	}
	f.Count, f.version = count, fs.version.Add(1)
	return f
}

// move notes that a task here is about to send the tuples before a position.
func (fs *frontiers) move(task wire.TaskID, roots uint64, partition string, next wire.Position) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if f := fs.advance(task, roots); f != nil {
		f.Positions[partition] = next
	}
}

// drop removes a partition that is gone.
func (fs *frontiers) drop(task wire.TaskID, partition string) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if f := fs.byTask[task]; f != nil {
		delete(f.Positions, partition)
	}
}

// emit notes that a task here is about to send what a call of either Tick or EndEpoch has emitted.
func (fs *frontiers) emit(task wire.TaskID, e wire.Emission) {
	before := fs.of(task).Emission
	if e.Ended == 0 {
		e, before = before, e
	}
	e.Ticked = max(e.Ticked, before.Ticked)
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if f := fs.advance(task, e.Ticked+e.Ended); f != nil {
		f.Emission = e
	}
}

// hearFrontiers takes a peer's, and reports whether they are all of tasks that exist.
func (w *Worker) hearFrontiers(heard []wire.Frontier) bool {
	fs := &w.frontiers
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for _, h := range heard {
		if int(h.Task) >= len(w.owners) {
			return false
		}
		if f := fs.advance(h.Task, h.Count); f != nil {
			clear(f.Positions)
			maps.Copy(f.Positions, h.Positions)
			f.Emission = h.Emission
		}
	}
	return true
}

// forget notes that a peer has died with all that it was sent.
func (fs *frontiers) forget(peer int) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.sent[peer].data.Store(0)
	fs.sent[peer].express.Store(0)
}

func (f *frontier) clone() wire.Frontier {
	clone := f.Frontier
	clone.Positions = maps.Clone(f.Positions)
	return clone
}

func (fs *frontiers) of(task wire.TaskID) wire.Frontier {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if f := fs.byTask[task]; f != nil {
		return f.clone()
	}
	return wire.Frontier{}
}

func (fs *frontiers) all() (all []wire.Frontier) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for _, f := range fs.byTask {
		all = append(all, f.clone())
	}
	return all
}

// sendFrontiers sends a peer those that it lacks. It comes before tuples are sent there.
func (w *Worker) sendFrontiers(peer int, express bool) {
	fs := &w.frontiers
	sent := &fs.sent[peer].data
	if express {
		sent = &fs.sent[peer].express
	}
	if sent.Load() == fs.version.Load() {
		return
	}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	var news []wire.Frontier
	for _, f := range fs.byTask {
		if f.version > sent.Load() && w.placement[f.Task] != peer {
			news = append(news, f.Frontier)
		}
	}
	if news != nil {
		w.sendData(peer, express, (&wire.Control{Frontiers: news}).Encode())
	}
	sent.Store(fs.version.Load())
}
