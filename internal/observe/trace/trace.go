// Package trace follows single roots through a topology. It says which roots to follow, what is
// recorded on the way, and which of the finished traces are kept. It is pure.
package trace

import (
	"cmp"
	"slices"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/outcome"
)

// Reason is what a tuple waited for.
type Reason uint8

// The reasons.
const (
	Queue      Reason = iota // the tuples before it; at a spout, nothing that the topology did
	Room                     // room downstream; at a spout, admission
	Executor                 // an executor, which another component had
	Pause                    // the end of a pause
	Epoch                    // the end of an earlier epoch, which another component held up
	Store                    // at a spout, room in the store of a shadowed or detached bolt
	Checkpoint               // at a spout, an overdue commit
)

var reasonNames = [...]string{Queue: "queue", Room: "room", Executor: "executor", Pause: "pause", Epoch: "epoch", Store: "store", Checkpoint: "checkpoint"}

// String returns the reason in a word.
func (r Reason) String() string {
	if int(r) < len(reasonNames) {
		return reasonNames[r]
	}
	return "unknown"
}

// Hop is a tuple's stay at one component: it travelled, waited, and was worked on, in that order.
type Hop struct {
	Component uint16 `json:"c"`
	Worker    uint16 `json:"w,omitempty"`
	// Keeper is the component that caused the wait.
	Keeper uint16 `json:"k"`
	Reason Reason `json:"r,omitempty"`

	Transit time.Duration `json:"transit,omitempty"`
	Wait    time.Duration `json:"wait,omitempty"`
	Run     time.Duration `json:"run,omitempty"`
	Budget  time.Duration `json:"budget,omitempty"`
}

// MaxHops is the length at which a path is no longer followed.
const MaxHops = 64

// Path is a linked list of the hops that led to a tuple, the latest first. It never changes, so the tuples of a
// fork can point to the same earlier hops.
type Path struct {
	Hop
	Before *Path
	// End is when the hop was over.
	End deadline.Instant
	// Interest says why the root is traced. Span, unless it is nil, is the parent of the tuple's next wait and call.
	// Both count only in the latest hop.
	Interest Interest
	Span     *SpanContext
}

// Interest is why a root is traced. A busy task records only some of the tuples of each, but all that are followed.
type Interest uint8

// The interests.
const (
	Sampled  Interest = iota // a [Sampler] picked it, to stand for all roots
	Named                    // it has an id, and may miss
	Followed                 // it asked for that, or a tracer did
)

// Spanned reports whether the tuple's waits and calls have spans. p may be nil.
func (p *Path) Spanned() bool { return p != nil && p.Span != nil }

// Len returns the number of hops.
func (p *Path) Len() (n int) {
	for ; p != nil; p = p.Before {
		n++
	}
	return n
}

// Hops returns the hops in order, from the spout on.
func (p *Path) Hops() (hops []Hop) {
	for ; p != nil; p = p.Before {
		hops = append(hops, p.Hop)
	}
	slices.Reverse(hops)
	return hops
}

// Later returns the path that ended later, which is the one that was waited for. Either may be nil.
func Later(a, b *Path) *Path {
	if a == nil || (b != nil && b.End >= a.End) {
		return b
	}
	return a
}

// Trace is the record of one root.
type Trace struct {
	// At is when the root ended, by the clock of its spout's host.
	At      time.Time       `json:"at"`
	Spout   uint16          `json:"spout"`
	Outcome outcome.Outcome `json:"outcome"`
	Latency time.Duration   `json:"latency"`
	// Deadline is the time that it had, or 0.
	Deadline time.Duration `json:"deadline,omitempty"`
	// Blamed is the component that was charged with a miss, and Error the reason. Silent is set if the spout gave
	// the root up because no ack came.
	Blamed uint16 `json:"blamed,omitempty"`
	Error  string `json:"error,omitempty"`
	Silent bool   `json:"silent,omitempty"`
	// Cause is what made it miss, or took most of its time, as its spout's [Judge] found.
	Cause Cause `json:"cause,omitzero"`
	// Hops is the path that decided it, from the spout on. It is empty if the root was not followed.
	Hops []Hop `json:"hops,omitempty"`
	// Contents is the root's value, if the topology shows tuples.
	Contents string `json:"contents,omitempty"`
}

// The number of traces that [Keep] keeps for each kind of miss and for on-time roots, the number of causes that it
// keeps one for, and the age up to which a
// trace is recent.
const (
	kept        = 4
	shownCauses = 8
	Recent      = 10 * time.Second
)

// kind returns the outcome, with all on-time outcomes merged into one.
func (t *Trace) kind() outcome.Outcome { return max(t.Outcome, outcome.Partial) }

// Keep returns a new list of the traces that are worth keeping: the latest misses of each outcome,
// followed ones first, and the slowest of the roots that were lately on time. Beyond those it keeps a miss for each of
// a few more causes.
func Keep(lists ...[]Trace) (best []Trace) {
	all := slices.Concat(lists...)
	var newest [outcome.Lost + 1]time.Time
	for i := range all {
		if t := &all[i]; t.At.After(newest[t.kind()]) {
			newest[t.kind()] = t.At
		}
	}
	slices.SortStableFunc(all, func(a, b Trace) int {
		if a.kind() != b.kind() || a.Outcome.OnTime() {
			return cmp.Or(cmp.Compare(b.kind(), a.kind()), cmp.Compare(b.Latency, a.Latency))
		}
		return cmp.Or(min(len(b.Hops), 1)-min(len(a.Hops), 1), b.At.Compare(a.At))
	})
	var taken [len(newest)]int
	var shown []Cause
	for _, t := range all {
		k, age := t.kind(), newest[t.kind()].Sub(t.At)
		novel := !t.Outcome.OnTime() && age <= Window && len(shown) < shownCauses && !slices.Contains(shown, t.Cause) && t.Evident()
		if novel {
			shown = append(shown, t.Cause)
		}
		if novel || taken[k] < kept && age <= Recent {
			best = append(best, t)
			taken[k]++
		}
	}
	return best
}
