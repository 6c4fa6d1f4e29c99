package weight

import (
	"slices"
	"unsafe"
)

// worthSharing is the size from which memory is remembered.
const worthSharing = 4 * Unit

// block is the memory that a reference leads to. Only a string or slice has a length.
type block struct {
	address uintptr
	length  int
}

// Shared remembers the last few large blocks of memory that have entered one queue, so that a repeat weighs nothing.
// It keeps none of them alive. The zero value remembers nothing.
//
// The queue must be first in, first out. A block in it is then uncounted only if it was remembered when the queue's
// head entered. So the queue holds at most those few blocks beyond its weight, even if addresses are used again.
type Shared struct {
	blocks [4]block
	next   int
}

// ExtraBeside is [Run.Extra] for values that enter the queue of shared, which it updates. Their scale must not be nil.
func (r Run) ExtraBeside(shared *Shared) (extra int) {
	for i := range r.n {
		w := walk{shared: shared}
		extra += (r.scale.size + w.beyond(r.scale, r.at(i))) / Unit
	}
	return extra
}

func (sh *Shared) has(b block) bool { return sh != nil && slices.Contains(sh.blocks[:], b) }

func (sh *Shared) note(b block, bytes int) {
	if sh != nil && bytes >= worthSharing {
		sh.blocks[sh.next], sh.next = b, (sh.next+1)%len(sh.blocks)
	}
}

// inLengths is [Scale.inLengths] without the blocks that it remembers.
//
//go:norace
func (sh *Shared) inLengths(s *Scale, v unsafe.Pointer) (bytes int) {
	for _, l := range s.lengths {
		b := *(*block)(unsafe.Add(v, l.offset)) // which is how a string or slice begins
		if own := l.each * b.length; own < worthSharing || !sh.has(b) {
			bytes += own
			sh.note(b, own)
		}
	}
	return bytes
}
