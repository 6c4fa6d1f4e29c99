package recovery

import (
	"maps"
	"sync"
	"sync/atomic"

	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/wire"
)

// frontiers is what a worker knows of how far spouts have read, and stateful bolts have emitted. A frontier
// is sent ahead of any tuple that it covers, so a worker that has seen the effect of a root also knows a
// position past it. A dead spout's replacement resumes at the furthest, and so nothing counts twice.
//
// All frontiers are kept under [Continue], with a store and several workers. Otherwise only those of live
// spouts are, for [frontiers.Overtakers]. They are safe for concurrent use.
type frontiers struct {
	graph   *graph.Graph
	network wire.Network
	// stored is set if checkpoints hold anything, and replaces if a worker may be replaced from one.
	stored, replaces bool
	// version rises with each change, and sent holds the version that each peer has had, on either lane.
	version atomic.Uint64
	sent    []struct{ ordinary, express atomic.Uint64 }

	mu     sync.Mutex
	byTask map[wire.TaskID]*frontier
	spent  spentLog
}

type frontier struct {
	wire.Frontier
	version uint64
}

func (f *frontier) clone() wire.Frontier {
	clone := f.Frontier
	clone.Positions = maps.Clone(f.Positions)
	return clone
}

// moveTo moves a task's frontier, and returns it for its contents to be changed. It returns nil if
// the frontier is that far already. The lock must be held.
func (fs *frontiers) moveTo(task wire.TaskID, count uint64) *frontier {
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

// Advance records that a spout task here is about to send the tuples before a position. count is how many
// records it has then got past, in all its runs, and uncounted is as in a [wire.Frontier].
func (fs *frontiers) Advance(task wire.TaskID, count, uncounted uint64, partition string, next wire.Position) {
	if !fs.replaces && (!fs.stored || !fs.graph.ByTask[task].Source.Live) {
		return
	}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if f := fs.moveTo(task, count); f != nil {
		f.Positions[partition], f.Uncounted = next, max(f.Uncounted, uncounted)
	}
}

// Forget removes a spout task's partition that is gone.
func (fs *frontiers) Forget(task wire.TaskID, partition string) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if f := fs.byTask[task]; f != nil {
		delete(f.Positions, partition)
	}
}

// Emitted records that a task here is about to send what one call without a tuple has emitted.
func (fs *frontiers) Emitted(task wire.TaskID, e wire.Emission) {
	if !fs.replaces {
		return
	}
	known := fs.Frontier(task)
	before := known.Emission
	if e.Ended == 0 {
		e, before = before, e
	}
	e.Ticked, e.Ended, e.Clock = max(e.Ticked, before.Ticked), max(e.Ended, before.Ended), max(e.Clock, before.Clock)
	if e == known.Emission {
		return
	}
	const perEpoch = 1 << 20 // so that a replacement soon overtakes a count that it has not heard of
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if f := fs.moveTo(task, max(known.Count+1, (e.Ticked+e.Ended)*perEpoch)); f != nil {
		f.Emission = e
	}
}

// Frontier returns a copy of a task's frontier, which is zero if none is known.
func (fs *frontiers) Frontier(task wire.TaskID) wire.Frontier {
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

// hear takes a peer's frontiers, and reports whether they are all of tasks that exist.
func (fs *frontiers) hear(heard []wire.Frontier) bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for _, h := range heard {
		if !fs.graph.HasTask(h.Task) {
			return false
		}
		if f := fs.moveTo(h.Task, h.Count); f != nil {
			clear(f.Positions)
			maps.Copy(f.Positions, h.Positions)
			f.Uncounted, f.Emission = h.Uncounted, h.Emission
		}
	}
	return true
}

// forgetSent has all frontiers sent again to a peer that has died.
func (fs *frontiers) forgetSent(peer int) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.sent[peer].ordinary.Store(0)
	fs.sent[peer].express.Store(0)
}

// SendFrontiers sends a peer the frontiers, and the notices of spent state, that it has not had on a lane.
func (fs *frontiers) SendFrontiers(peer int, express bool) {
	sent := &fs.sent[peer].ordinary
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
		if f.version > sent.Load() && fs.graph.Placement[f.Task] != peer {
			news = append(news, f.Frontier)
		}
	}
	if news != nil {
		wire.SendOnLane(fs.network, peer, express, (&wire.Control{Frontiers: news}).Encode())
	}
	for _, c := range fs.spentAfter(sent.Load(), peer, false) {
		wire.SendOnLane(fs.network, peer, express, c.Encode())
	}
	sent.Store(fs.version.Load())
}
