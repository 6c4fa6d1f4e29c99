package keyed

import (
	"slices"

	"github.com/gale-stream/gale/internal/state/checkpoint"
)

// progress says how far a table has been loaded, so that it can go on to a later checkpoint.
//
// A later checkpoint's chain is an earlier one's with layers added at its end, and perhaps others dropped from its
// front. Those are dropped only once the rest says all that they did. So if the layer that was last applied to a key
// group is still in the chain, only those after it are needed. If not, removals may have been missed, and the group
// starts again. All its layers are then new.
type progress struct {
	// last holds the layer that was last applied to each key group, from the group first on.
	first int
	last  []checkpoint.Object
	// whole is set from the emptying of the table until a load of its store is complete. What is worked out from the
	// entries, such as their number on disk, is then worked out at the end, and not for each entry.
	whole bool
	// rewrite is set once the table differs from its layers, so that the next cut must replace them all.
	rewrite bool
}

func newProgress(first, end int) *progress {
	return &progress{first: first, last: make([]checkpoint.Object, end-first), whole: true}
}

// plan says which layers of a chain each key group lacks.
type plan struct {
	*progress
	// next holds the index of each group's first.
	next []int
}

// planFor takes layers that have only the table's key groups.
func (p *progress) planFor(layers []checkpoint.Layer) plan {
	next := make([]int, len(p.last))
	for i, layer := range layers {
		for g := layer.First - p.first; g < layer.End-p.first; g++ {
			if p.last[g] != nil && slices.Equal(p.last[g], layer.Object) {
				next[g] = i + 1
			}
		}
	}
	return plan{p, next}
}

// keepsAny reports whether anything that has been loaded is of use.
func (p plan) keepsAny() bool { return slices.ContainsFunc(p.next, func(i int) bool { return i > 0 }) }

// stale reports whether a group has entries that must go first.
func (p plan) stale(group int) bool {
	return p.next[group-p.first] == 0 && p.last[group-p.first] != nil
}

func (p plan) anyStale() bool {
	for g := range p.last {
		if p.stale(p.first + g) {
			return true
		}
	}
	return false
}

// dropped records that the entries of the stale groups have gone.
func (p plan) dropped() {
	for g, i := range p.next {
		if i == 0 {
			p.last[g] = nil
		}
	}
}

// lacks reports whether a group lacks the layer with an index, and needs whether any of that layer's groups does.
func (p plan) lacks(group, index int) bool { return p.next[group-p.first] <= index }

func (p plan) needs(layer checkpoint.Layer, index int) bool {
	return slices.Min(p.next[layer.First-p.first:layer.End-p.first]) <= index
}

// applied records that a layer has been applied to the groups that lacked it.
func (p plan) applied(layer checkpoint.Layer, index int) {
	for g := layer.First; g < layer.End; g++ {
		if p.lacks(g, index) {
			p.last[g-p.first] = layer.Object
		}
	}
}
