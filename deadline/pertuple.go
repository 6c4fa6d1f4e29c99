package deadline

import (
	"cmp"
	"slices"
)

// owner holds the recorded roots of one [RootID.Owner].
type owner struct {
	roots []TTuple // in order of Seq
	ended uint64   // all below have been forgotten
}

func (o *owner) find(seq uint64) (int, bool) {
	return slices.BinarySearchFunc(o.roots, seq, func(t TTuple, seq uint64) int { return cmp.Compare(t.Root.Seq, seq) })
}

func (b *Bolt) owner(id uint16) *owner {
	if b.owners[id] == nil {
		b.owners[id] = &owner{}
	}
	return b.owners[id]
}

// Record keeps a root's deadline until [Bolt.Forget], for [PerTuple] timing. Each owner must record its roots in
// order of Seq, and may leave gaps. Record ignores a root that is already recorded or forgotten.
func (b *Bolt) Record(t TTuple) {
	o := b.owner(t.Root.Owner)
	if i, found := o.find(t.Root.Seq); !found && t.Root.Seq >= o.ended {
		o.roots = slices.Insert(o.roots, i, t)
	}
}

// Forget drops an owner's roots whose Seq is less than below. Call it when those roots have ended.
func (b *Bolt) Forget(owner uint16, below uint64) {
	o := b.owner(owner)
	o.ended = max(o.ended, below)
	i, _ := o.find(below)
	o.roots = o.roots[i:]
	if len(o.roots) == 0 {
		o.roots = nil
	}
}

// AnswerTuple returns the deadline of r.Root and the lease of r.Node. It returns false if the root's [TTuple]
// may still come, and the caller should then ask again later. If the root has been forgotten, or its owner has
// skipped its number, the answer's Deadline is zero.
//
// AnswerTuple ignores the request's measurements. Give those to [Bolt.Answer].
func (b *Bolt) AnswerTuple(r TTupleRequest) (ReverseTTuple, bool) {
	o := b.owners[r.Root.Owner]
	if o == nil {
		return ReverseTTuple{}, false
	}
	i, found := o.find(r.Root.Seq)
	if i == len(o.roots) && r.Root.Seq >= o.ended {
		return ReverseTTuple{}, false
	}
	answer := ReverseTTuple{Asked: r.Asked, Version: b.version, Root: r.Root}
	if found {
		answer.Deadline = o.roots[i].Deadline
	}
	if r.Node >= 0 && r.Node < len(b.leases) {
		answer.Lease = b.leaseOn(r.Node, r.Class)
	}
	return answer, true
}
