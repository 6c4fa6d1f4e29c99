package gate

import (
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/heap"
	"github.com/gale-stream/gale/internal/engine/exchange"
	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/engine/sched"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/engine/timing"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
)

// maxForks is how many undecided forks a gate task holds before it stops taking input. Each item of a list counts as one.
const maxForks = 1 << 14

// mover is the typed side of a gate. A route is a branch of the graph.
type mover interface {
	// hold keeps an epoch open until release.
	hold(epoch uint64)
	release(epoch uint64)
	// held reports whether the open epoch is.
	held() bool
	congested(route int, urgent bool) bool
	// send starts a branch of a fork, with the given header.
	send(route int, h *wire.Header, f *fork, branch int)
	// merge emits the result of a fork that has been answered.
	merge(f *fork)
}

// forks holds the undecided forks of one gate task, and decides them.
//
// A fork has one sequence number, and a tuple's header says which branch it is in. But a fork over a list has a
// number for each item. So a branch is found by adding the two.
type forks struct {
	*task.Task
	mover     mover
	cancelled lineage.Cancelled

	bySeq       map[uint64]*fork
	floor, next uint64 // all undecided forks are between these
	// behind lists, for each route, the forks that wait for it to catch up.
	behind []queue.FIFO[uint64]

	// budgets holds a gather's forks by when their budgets end. Some have been decided since.
	budgets heap.Heap[deadline.Instant, uint64]
	cutoff  timing.Cutoff
	// leftOut counts, for each route, the branches that a gather's results have gone without. asked counts all their branches.
	leftOut []uint64
	asked   uint64
}

type fork struct {
	lineage.Fork
	// Its sequence numbers are from first on, and before end.
	first, end uint64
	epoch      uint64
	values     any // the gate's *Acc
	// extra is the extra weight of the forked tuple, and of the values that have come back.
	extra int
	// cutoff is when its budget ends, and heard when it last heard from a branch.
	cutoff, heard deadline.Instant
	// held has a bit for each route that it has been held back from.
	held uint64
}

func newForks(t *task.Task, m mover) *forks {
	routes := len(t.Component.Returns)
	return &forks{Task: t, mover: m, bySeq: map[uint64]*fork{}, behind: make([]queue.FIFO[uint64], routes), leftOut: make([]uint64, routes)}
}

// holdsBack reports whether forks go on without a route that is congested, and get to it later if they are still open.
func (fs *forks) holdsBack() bool { return fs.Component.Kind != spec.Join && !fs.Component.Each }

// route returns the route that a branch takes.
func (fs *forks) route(branch int) int { return min(branch, len(fs.behind)-1) }

// full reports whether the gate holds maxForks forks, or every route is congested. It is also full if it is laden,
// while some forks are of the open epoch. The later ones may be waiting in a branch for that to end.
func (fs *forks) full(urgent bool) bool {
	for route := range fs.behind {
		if !fs.mover.congested(route, urgent) {
			return len(fs.bySeq) >= maxForks || fs.Port.Laden() && fs.mover.held()
		}
	}
	return true
}

// wanted reports whether a tuple is still worth forking, and otherwise ends it.
func (fs *forks) wanted(h *wire.Header, epoch uint64) bool {
	switch {
	case fs.cancelled.Has(h):
		fs.Stats.Cancelled++
	case h.Hard && h.Deadline <= fs.Now:
		fs.Port.Expire(h, epoch)
	default:
		return true
	}
	return false
}

// fork sends a tuple with so much extra weight down so many branches.
func (fs *forks) fork(h *wire.Header, epoch uint64, extra int, values any, branches int) {
	c := fs.Component
	quorum := lineage.Quorum{Kind: c.Kind, AtLeast: c.AtLeast, Guarantee: fs.Env.Graph.Components[h.Source].Guarantee}
	f := &fork{Fork: lineage.NewFork(h, quorum, branches), first: fs.next, end: fs.next + 1, epoch: epoch, values: values, heard: fs.Now}
	if c.Each {
		f.end = f.first + uint64(branches)
	}
	for ; fs.next < f.end; fs.next++ {
		fs.bySeq[fs.next] = f
		fs.Port.TTuples.Add(h.Deadline, fs.floor, wire.Ticket{Seq: fs.next})
	}
	fs.mover.hold(epoch)
	fs.keep(f, extra)
	fs.Stats.Calls++
	fs.Env.Activity.Note()
	if branches == 0 {
		fs.settle(f, f.Judge())
		return
	}
	if c.Kind == spec.Gather {
		fs.startBudget(f)
	}
	urgent := fs.Env.Graph.Rank(&h.Terms) > 0
	for branch := range branches {
		if fs.holdsBack() && fs.mover.congested(branch, urgent) {
			fs.behind[branch].Push(f.first)
			f.held |= 1 << branch
		} else {
			fs.startBranch(f, branch)
		}
	}
}

func (fs *forks) keep(f *fork, extra int) {
	f.extra += extra
	fs.Port.Keep(extra)
}

// collecting returns the fork and the branch that one of a batch's values is for, or nil, and takes account of its
// share of the batch's weight.
func (fs *forks) collecting(h *wire.Header, e *exchange.Envelope) (*fork, int) {
	f, branch := fs.awaiting(h.Seq, h.Branch)
	if f == nil || h.Owner != fs.ID {
		return nil, 0
	}
	if extra := e.Extra() / e.Headers.Len(); extra > 0 {
		fs.keep(f, extra)
		fs.Port.Burden(f.Header.Owner, extra)
	}
	return f, branch
}

func (fs *forks) startBranch(f *fork, branch int) {
	inner, route := f.Header, fs.route(branch)
	seq := f.first + uint64(branch-route)
	inner.Origin += inner.Seq - seq
	inner.Owner, inner.Seq, inner.Branch, inner.Token = fs.ID, seq, uint8(route), wire.FullToken
	if fs.Component.Kind == spec.Gather {
		timing.Keep(&inner.Terms, f.cutoff)
	}
	fs.mover.send(route, &inner, f, branch)
}

// catchUp starts a fork that was held back from a route, and reports whether there was one.
func (fs *forks) catchUp() bool {
	for route := range fs.behind {
		waiting := &fs.behind[route]
		over := func(seq uint64) bool { return fs.bySeq[seq] == nil || !fs.bySeq[seq].Awaits(route) }
		for waiting.Len() > 0 && over(waiting.All()[0]) {
			waiting.Drop(1)
		}
		if waiting.Len() > 2*maxForks { // the oldest is stuck, and nearly all the rest are decided
			waiting.DeleteFunc(over)
		}
		if waiting.Len() > 0 && !fs.mover.congested(route, false) {
			f := fs.bySeq[waiting.Pop()]
			f.held &^= 1 << route
			fs.startBranch(f, route)
			return true
		}
	}
	return false
}

func (fs *forks) startBudget(f *fork) {
	gate, merge := timing.GatherLeases(fs.Env.Budgets.Leases(), fs.Component, &f.Header.Terms)
	f.cutoff = fs.cutoff.For(&f.Header.Terms, &gate, &merge, fs.Now)
	if f.cutoff == deadline.Never {
		return
	}
	if fs.budgets.Len() > 2*maxForks { // most have been decided long before their budgets end
		fs.budgets.DeleteFunc(func(seq uint64) bool { return fs.bySeq[seq] == nil })
	}
	fs.budgets.Push(f.cutoff, f.first)
}

// Alarm returns when the next budget ends.
func (fs *forks) Alarm() deadline.Instant {
	for fs.budgets.Len() > 0 {
		if at, seq := fs.budgets.Min(); fs.bySeq[seq] != nil {
			return at
		}
		fs.budgets.Pop()
	}
	return deadline.Never
}

// hurryNext hurries a fork whose budget has ended, and reports whether there was one.
func (fs *forks) hurryNext() bool {
	if fs.Alarm() > fs.Now {
		return false
	}
	at, seq := fs.budgets.Pop()
	fs.cutoff.Acted(at, fs.Now)
	f := fs.bySeq[seq]
	state := f.Hurry()
	if state == lineage.Answered { // or the next component would seem to have kept the tuple waiting
		fs.Spend(&f.Header, fs.Now.Sub(f.heard), nil)
	}
	fs.settle(f, state)
	return true
}

// awaiting returns the fork and the branch of a tuple that came back, or nil if either has ended.
func (fs *forks) awaiting(seq uint64, route uint8) (*fork, int) {
	if f := fs.bySeq[seq]; f != nil {
		if branch := int(seq-f.first) + int(route); f.Awaits(branch) {
			return f, branch
		}
	}
	return nil, 0
}

func (fs *forks) Acknowledge(a *wire.Acks) {
	for i := range a.Misses {
		m := &a.Misses[i]
		if f, branch := fs.awaiting(m.Seq, m.Branch); f != nil {
			fs.settle(f, f.Miss(branch, m.Cause, m.Trail, fs.Now))
		}
	}
	for _, h := range a.Done.From(0) {
		fs.returned(&h)
	}
}

// returned takes back the token of a tuple.
func (fs *forks) returned(h *wire.Header) {
	if f, branch := fs.awaiting(h.Seq, h.Branch); f != nil {
		f.heard = fs.Now
		fs.settle(f, f.Ack(branch, h))
	}
}

// settle acts on the state that a fork has come to.
func (fs *forks) settle(f *fork, state lineage.State) {
	switch state {
	case lineage.Answered:
		fs.countLeftOut(f)
		fs.mover.merge(f)
		fs.free(f)
	case lineage.Missed:
		fs.giveUp(f, f.Cause)
	}
}

func (fs *forks) giveUp(f *fork, cause wire.Cause) {
	fs.Port.Miss(&f.Header, f.epoch, cause)
	fs.free(f)
}

// free forgets a fork that has been decided, and cancels what is left of its branches.
func (fs *forks) free(f *fork) {
	for seq := f.first; seq < f.end; seq++ {
		delete(fs.bySeq, seq)
	}
	fs.mover.release(f.epoch)
	fs.Port.LetGo(f.extra)
	for fs.floor < fs.next && fs.bySeq[fs.floor] == nil {
		fs.floor++
	}
	for seq := f.first; seq < f.end; seq++ {
		if f.Running() && (!fs.Component.Each || !f.Answered(int(seq-f.first))) {
			fs.Port.CancelFork(seq, fs.floor)
		}
	}
}

// all yields each undecided fork once. The forks may be decided meanwhile.
func (fs *forks) all(yield func(*fork) bool) {
	for seq, f := range fs.bySeq {
		if seq == f.first && !yield(f) {
			return
		}
	}
}

func (fs *forks) CancelForks(c *wire.Cancel) {
	fs.cancelled.Add(c)
	for f := range fs.all {
		if fs.cancelled.Has(&f.Header) {
			fs.Stats.Cancelled++
			fs.free(f)
			fs.Wake()
		}
	}
}

// inspect ends the forks that no branch will end in time, and returns when to look again.
func (fs *forks) inspect() deadline.Instant {
	for fs.hurryNext() { // every executor may be busy in a branch, until that is cancelled
		fs.Wake()
	}
	due := fs.Alarm().Add(sched.MinRest)
	for f := range fs.all {
		if !f.Header.Hard {
			continue
		}
		cause, at := fs.overdue(f)
		if at >= fs.Now {
			due = min(due, at)
			continue
		}
		fs.giveUp(f, cause)
		fs.Wake()
	}
	return due
}

// overdue returns when and why a fork with a hard deadline is given up, if no branch reports that it has expired.
// A branch that has not been started cannot.
func (fs *forks) overdue(f *fork) (wire.Cause, deadline.Instant) {
	if f.held != 0 {
		for _, member := range fs.Component.Members {
			if f.held&(1<<member.Within.Index) != 0 {
				return wire.Cause{Outcome: outcome.Expired, Component: member.ID, Error: lineage.DeadlinePassed}, f.Header.Deadline
			}
		}
	}
	return wire.Cause{Outcome: outcome.Expired, Component: fs.Component.ID, Error: lineage.NoWord}, f.Header.Deadline.Add(lineage.Silence)
}

// PeerReplaced ends the branches that may have had a tuple in a dead worker.
func (fs *forks) PeerReplaced(peer int) {
	for _, member := range fs.Component.Members {
		if fs.Env.Graph.RunsIn(member, peer) {
			fs.loseRoute(member.Within.Index, wire.Cause{Outcome: outcome.Lost, Component: member.ID, Error: task.WorkerDied})
		}
	}
	fs.Port.TTuples.PeerReplaced(peer, fs.next)
}

func (fs *forks) loseRoute(route int, cause wire.Cause) {
	for f := range fs.all {
		state := lineage.Open
		for branch := 0; branch < f.Branches() && state == lineage.Open; branch++ {
			if fs.route(branch) == route && f.Awaits(branch) && f.held&(1<<route) == 0 {
				state = f.Miss(branch, cause, f.Header.Trail, fs.Now)
			}
		}
		fs.settle(f, state)
	}
}

func (fs *forks) countLeftOut(f *fork) {
	if fs.Component.Kind != spec.Gather {
		return
	}
	fs.asked += uint64(f.Branches())
	for branch := range f.Branches() {
		if !f.Answered(branch) {
			fs.leftOut[fs.route(branch)]++
		}
	}
}

// Report gives a gather a counter for each branch, named for the component that ends it.
func (fs *forks) Report(s *stats.Snapshot) {
	c := fs.Component
	if c.Kind != spec.Gather {
		return
	}
	counters := map[string]uint64{"asked": fs.asked}
	for route, end := range c.Returns {
		counters["left_out:"+end.From] += fs.leftOut[route]
	}
	s.Components[c.ID].Add(&stats.Component{Counters: counters})
}
