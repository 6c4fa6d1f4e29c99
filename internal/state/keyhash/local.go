package keyhash

import (
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"reflect"
	"unsafe"
)

// Run is how many consecutive integers get consecutive hashes from a [Local].
const Run = 64

// Local hashes keys for one table in memory. Its seeds are random, so no input can be made to collide.
//
// Ids tend to be handed out in order, and used while they are new. So a key that is an integer, or two, gets a hash
// that counts up with the low bits of its last. The table's cells for such keys then share lines of the processor's cache.
type Local[K comparable] struct {
	seed maphash.Seed
	// first and last have no size unless keys are made of those alone. They are the same in a key of one integer.
	first, last integer
	secret      [4]uint64
}

// integer is the place of one in a key.
type integer struct{ offset, size uintptr }

func (n integer) in(key unsafe.Pointer) uint64 {
	if n.size == 8 {
		return *(*uint64)(unsafe.Add(key, n.offset))
	}
	return uint64(*(*uint32)(unsafe.Add(key, n.offset)))
}

// NewLocal returns a new hash for a type that [For] accepts.
func NewLocal[K comparable]() Local[K] {
	var l layout
	l.add(reflect.TypeFor[K](), 0, "key")
	return Local[K](newLocal(l.words))
}

func newLocal(words []word) Local[struct{}] {
	h := Local[struct{}]{seed: maphash.MakeSeed()}
	var integers []integer
	for _, w := range words {
		switch w.kind {
		case reflect.Int32, reflect.Uint32, reflect.Int64, reflect.Uint64:
			integers = append(integers, integer{w.offset, uintptr(w.width())})
		}
	}
	if n := len(integers); n == len(words) && (n == 1 || n == 2) {
		h.first, h.last = integers[0], integers[n-1]
		h.secret = [4]uint64{rand.Uint64(), rand.Uint64(), rand.Uint64(), rand.Uint64()}
	}
	return h
}

// HasRuns reports whether consecutive keys get consecutive hashes.
func (h *Local[K]) HasRuns() bool { return h.last.size > 0 }

// Of returns a key's hash.
func (h *Local[K]) Of(key K) uint64 {
	if h.last.size == 0 {
		return maphash.Comparable(h.seed, key)
	}
	var first uint64
	last := h.last.in(unsafe.Pointer(&key))
	if h.first != h.last {
		first = h.first.in(unsafe.Pointer(&key))
	}
	hi, lo := bits.Mul64(first^h.secret[0], last/Run^h.secret[1]) // as in wyhash
	hi, lo = bits.Mul64(hi^h.secret[2], lo^h.secret[3])
	return (hi ^ lo) + last%Run
}
