package lineage

import (
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
)

// Fork is a tuple that a race or join has sent down its branches. Each branch starts with a full token.
// A race is decided by the first branch that succeeds, and a join by the first that misses. Otherwise
// the last branch decides.
type Fork struct {
	// Header is the forked tuple's. It takes on the level and the trail of the branches that count.
	Header wire.Header

	race     bool
	branches []branch
	running  int
}

type branch struct {
	pending uint64 // the XOR of the tokens that are still out; 0 once the branch has ended
	level   float64
	trail   wire.Trail
}

// NewFork returns a fork whose branches have all started. kind is spec.Race or spec.Join.
func NewFork(h *wire.Header, kind spec.Kind, branches int) Fork {
	f := Fork{Header: *h, race: kind == spec.Race, branches: make([]branch, branches), running: branches}
	for i := range f.branches {
		f.branches[i] = branch{pending: wire.FullToken, level: h.Level, trail: h.Trail}
	}
	return f
}

// Awaits reports whether there is such a branch, and it has not ended.
func (f *Fork) Awaits(branch uint8) bool {
	return int(branch) < len(f.branches) && f.branches[branch].pending != 0
}

// Running reports whether any branch has not ended.
func (f *Fork) Running() bool { return f.running > 0 }

// Ack takes back the token of a tuple that has ended in a branch that is awaited. It reports whether the
// fork has succeeded.
func (f *Fork) Ack(h *wire.Header) (succeeded bool) {
	b := &f.branches[h.Branch]
	b.level = min(b.level, h.Level)
	b.trail.Merge(h.Trail)
	b.pending ^= h.Token
	if b.pending != 0 {
		return false
	}
	f.running--
	f.Header.Level = min(f.Header.Level, b.level)
	f.Header.Merge(b.trail)
	return f.race || f.running == 0
}

// Miss ends a branch that is awaited, and reports whether the fork has missed with it.
func (f *Fork) Miss(branch uint8, trail wire.Trail, now deadline.Instant) (missed bool) {
	f.branches[branch].pending = 0
	f.running--
	overdue := f.Header.Hard && now >= f.Header.Deadline
	if f.race && f.running > 0 && !overdue {
		return false
	}
	f.Header.Trail = trail
	return true
}
