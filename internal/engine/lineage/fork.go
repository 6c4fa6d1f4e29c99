package lineage

import (
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
)

// Quorum says what a fork needs of its branches.
type Quorum struct {
	Kind spec.Kind
	// AtLeast is how many branches of a gather must answer, and Guarantee the least level that they must add up to.
	AtLeast   int
	Guarantee float64
}

// State is how far a fork, or one of its branches, has come.
type State uint8

// The states. Neither of the last two changes again.
const (
	Open State = iota
	Answered
	Missed
)

// Fork is a tuple that a gate has sent down its branches, each with a full token.
//
// A fork needs so many answers: a race one, a join all, and a gather its quorum. It misses as soon as it can no
// longer get enough. With enough, it waits for the other branches until it is hurried. A race is hurried from
// the start, and a gather at the end of its budget.
type Fork struct {
	// Header is the forked tuple's. It takes on the trail of the branches that count, and in the end their level.
	Header wire.Header
	// Cause is why the fork has missed, if it has: the latest miss of a branch.
	Cause wire.Cause

	need      int
	guarantee float64
	// shares is set if the level is the mean of all branches, and not the lowest of those that have answered.
	shares  bool
	hurried bool

	branches          []branch
	running, answered int
	// lowest and highest bound the answers' levels. sum adds up their own levels, which leave out the forked tuple's.
	lowest, highest, sum float64
	missedTrail          wire.Trail
}

type branch struct {
	state   State
	pending uint64 // the XOR of the tokens that are still out
	level   float64
	trail   wire.Trail
}

// NewFork returns a fork whose branches have all started. There must be at least as many as it needs.
func NewFork(h *wire.Header, q Quorum, branches int) Fork {
	f := Fork{Header: *h, need: branches, branches: make([]branch, branches), running: branches, lowest: h.Level, missedTrail: h.Trail}
	switch q.Kind {
	case spec.Race:
		f.need, f.hurried = 1, true
	case spec.Gather:
		f.need, f.guarantee, f.shares = q.AtLeast, min(q.Guarantee, h.Level), true
	}
	for i := range f.branches {
		f.branches[i] = branch{pending: wire.FullToken, level: h.Level, trail: h.Trail}
	}
	return f
}

// Branches returns the number of branches.
func (f *Fork) Branches() int { return len(f.branches) }

// Awaits reports whether there is such a branch, and it has not ended.
func (f *Fork) Awaits(branch int) bool {
	return branch < len(f.branches) && f.branches[branch].state == Open
}

// Answered reports whether a branch has ended with all its calls confirmed.
func (f *Fork) Answered(branch int) bool { return f.branches[branch].state == Answered }

// Running reports whether any branch has not ended.
func (f *Fork) Running() bool { return f.running > 0 }

// Ack takes back the token of a tuple that has ended in a branch that is awaited. Like Miss and Hurry, it returns
// the fork's state, and none of the three may follow unless that is Open.
func (f *Fork) Ack(branch int, h *wire.Header) State {
	b := &f.branches[branch]
	b.level = min(b.level, h.Level)
	b.trail.Merge(h.Trail)
	b.pending ^= h.Token
	if b.pending != 0 {
		return Open
	}
	b.state = Answered
	f.running--
	f.answered++
	f.lowest, f.highest = min(f.lowest, b.level), max(f.highest, b.level)
	if b.level > 0 {
		f.sum += b.level / f.Header.Level
	}
	f.Header.Merge(b.trail)
	return f.Judge()
}

// Miss ends a branch that is awaited. After a hard deadline, the fork misses with it.
func (f *Fork) Miss(branch int, cause wire.Cause, trail wire.Trail, now deadline.Instant) State {
	f.branches[branch].state = Missed
	f.running--
	f.Cause, f.missedTrail = cause, trail
	if f.Header.Hard && now >= f.Header.Deadline {
		return f.miss()
	}
	return f.Judge()
}

// Hurry has the fork end as soon as it has enough answers.
func (f *Fork) Hurry() State {
	f.hurried = true
	return f.Judge()
}

// Judge decides the fork, if it can be decided. It is needed only for a fork that has no branches.
func (f *Fork) Judge() State {
	switch {
	case !f.enough(f.running):
		return f.miss()
	case f.running == 0 || f.hurried && f.enough(0):
		f.Header.Level = f.level(0)
		return Answered
	}
	return Open
}

func (f *Fork) miss() State {
	f.Header.Trail = f.missedTrail
	return Missed
}

// enough reports whether the fork would have enough, if so many more branches answered in full.
func (f *Fork) enough(more int) bool {
	return f.answered+more >= f.need && f.level(more) >= f.guarantee
}

// level returns the fork's level, if so many more branches answered in full.
func (f *Fork) level(more int) float64 {
	all := len(f.branches)
	if !f.shares || all == 0 {
		return f.lowest
	}
	mean := f.Header.Level * ((f.sum + float64(more)) / float64(all))
	// Rounding must not take a mean beyond its terms: those have met the guarantee, and do not overstate.
	if more == 0 {
		mean = min(mean, f.highest)
	}
	if f.answered+more == all {
		mean = max(mean, f.lowest)
	}
	return mean
}
