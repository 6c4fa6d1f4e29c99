package keyed

// index finds the slot of a key. It does the work of a map[K]slot in half the time, because the keys lie in the
// entries, which a lookup goes on to read anyway.
//
// Its shards grow separately, so no call waits for the whole index to be copied.
type index struct {
	probe
	shards [1 << shardBits]shard
}

// probe is how far apart the cells lie that a search tries in turn. The step is odd, so it comes to all of them.
// Multiplying by its inverse turns a distance into a number of steps.
type probe struct{ step, inverse uint32 }

var (
	adjacent = probe{1, 1}
	// pastRuns is for hashes that come in runs. Where two runs overlap, each key of the later moves by a step, and not
	// along the whole of the other.
	pastRuns = probe{83, 0x2b2e43db}
)

const shardBits = 7

// shard is a table with linear probing, at most half full. Its length is 0 or a power of two.
type shard struct {
	cells []cell
	used  int
}

// cell holds the low bits of a key's hash, with the top one set. The zero cell is empty.
type cell struct {
	tag  uint32
	slot slot
}

func (x *index) locate(hash uint64) (*shard, uint32) {
	return &x.shards[hash>>(64-shardBits)], uint32(hash) | 1<<31
}

// find returns the entry of a key, live or not, or nil.
func (t *table[K, V]) find(key K) (*entry[K, V], slot) {
	sh, tag := t.index.locate(t.local.Of(key))
	cells := sh.cells
	if len(cells) == 0 {
		return nil, 0
	}
	for i := tag; ; i += t.index.step {
		switch c := cells[i&uint32(len(cells)-1)]; c.tag {
		case tag:
			if e := t.at(c.slot); e.key == key {
				return e, c.slot
			}
		case 0:
			return nil, 0
		}
	}
}

// add enters the slot of a new key.
func (x *index) add(hash uint64, s slot) {
	sh, tag := x.locate(hash)
	if sh.used++; 2*sh.used > len(sh.cells) {
		old := sh.cells
		sh.cells = make([]cell, max(2*len(old), 8))
		for _, c := range old {
			if c.tag != 0 {
				sh.place(c, x.step)
			}
		}
	}
	sh.place(cell{tag: tag, slot: s}, x.step)
}

func (sh *shard) place(c cell, step uint32) {
	mask := uint32(len(sh.cells) - 1)
	i := c.tag & mask
	for sh.cells[i].tag != 0 {
		i = (i + step) & mask
	}
	sh.cells[i] = c
}

// remove removes a slot that is in the index, and shifts back the cells that had probed past it.
func (x *index) remove(hash uint64, s slot) {
	sh, tag := x.locate(hash)
	mask := uint32(len(sh.cells) - 1)
	hole := tag & mask
	for sh.cells[hole] != (cell{tag: tag, slot: s}) {
		hole = (hole + x.step) & mask
	}
	for i := (hole + x.step) & mask; sh.cells[i].tag != 0; i = (i + x.step) & mask {
		if c := sh.cells[i]; (i-c.tag)*x.inverse&mask >= (i-hole)*x.inverse&mask {
			sh.cells[hole], hole = c, i
		}
	}
	sh.cells[hole] = cell{}
	sh.used--
}
