package lineage

import (
	"maps"

	"github.com/gale-stream/gale/internal/wire"
)

// maxCancelled bounds what a task remembers of one gate task's decided forks. Forgetting one only
// wastes a call, since the gate ignores the result.
const maxCancelled = 1 << 14

// Cancelled is what a task in a branch knows of the forks that have been decided. The zero value knows of none.
type Cancelled struct{ byGate map[wire.TaskID]*decided }

type decided struct {
	floor uint64
	above map[uint64]struct{}
	kept  int // the size of above after it was last pruned
}

// Add records a gate's word that some forks are decided.
func (cs *Cancelled) Add(c *wire.Cancel) {
	if cs.byGate == nil {
		cs.byGate = map[wire.TaskID]*decided{}
	}
	d := cs.byGate[c.Owner]
	if d == nil {
		d = &decided{above: map[uint64]struct{}{}}
		cs.byGate[c.Owner] = d
	}
	d.floor = max(d.floor, c.Floor)
	if len(d.above) > 2*d.kept {
		maps.DeleteFunc(d.above, func(seq uint64, _ struct{}) bool { return seq < d.floor })
		if len(d.above) > maxCancelled {
			clear(d.above)
		}
		d.kept = len(d.above)
	}
	for _, seq := range c.Seqs {
		if seq >= d.floor {
			d.above[seq] = struct{}{}
		}
	}
}

// Has reports whether a tuple belongs to a fork that is known to be decided.
func (cs *Cancelled) Has(h *wire.Header) bool {
	d := cs.byGate[h.Owner]
	if d == nil {
		return false
	}
	_, listed := d.above[h.Seq]
	return listed || h.Seq < d.floor
}
