package lineage

import (
	"math/bits"
	"slices"

	"github.com/gale-stream/gale/internal/wire"
)

// Split divides the ack tokens of some parent tuples among the children that derive from them. Each
// child but a parent's first gets a random token. The first gets the parent's token XOR all of those.
// So a child's token is final only once all children have been assigned theirs.
type Split struct {
	// Terms and Epoch are common to all the tuples.
	Terms wire.Terms
	Epoch uint64

	parents []wire.Ticket
	// children holds their tickets, after a dummy at index 0.
	children []wire.Ticket
	// firstChild is parallel to parents, and indexes children. withChildren counts the parents that have one.
	firstChild   []int32
	withChildren int
	random       uint64
	childless    []wire.Ticket // scratch
}

// NewSplit returns a Split whose tokens follow from a seed. No two tasks may have the same.
func NewSplit(seed uint64) Split { return Split{random: seed} }

// Begin starts on new parents, which must not change until their children have been sent.
func (s *Split) Begin(terms *wire.Terms, epoch uint64, parents []wire.Ticket) {
	s.Terms, s.Epoch, s.parents, s.withChildren = *terms, epoch, parents, 0
	s.children = append(s.children[:0], wire.Ticket{})
	s.firstChild = slices.Grow(s.firstChild[:0], len(parents))[:len(parents)]
	clear(s.firstChild)
}

var ascending = func() (numbers [wire.MaxBatch + 1]int32) {
	for i := range numbers {
		numbers[i] = int32(i)
	}
	return numbers
}()

// OneEach returns the argument of [Split.Assign] by which each of n parents has one child. It must not be changed.
func OneEach(n int) []int32 { return ascending[:n] }

// Assign adds a child for each element of parents, which number the parents from first on. It returns
// the index of the first new child.
func (s *Split) Assign(parents []int32, first int32) (at int) {
	at = len(s.children)
	if n := len(s.parents); at == 1 && first == 0 && n <= wire.MaxBatch && slices.Equal(parents, OneEach(n)) {
		s.children, s.withChildren = append(s.children, s.parents...), copy(s.firstChild, ascending[1:])
		return at
	}
	// The conditions become conditional moves. A processor could not predict branches on them.
	s.children = slices.Grow(s.children, len(parents))[:at+len(parents)]
	children, tickets, firstChild, random, withChildren := s.children, s.parents, s.firstChild[:len(s.parents)], s.random, s.withChildren
	for i, parent := range parents {
		parent -= first
		random += 0xa0761d6478bd642f // wyrand
		hi, lo := bits.Mul64(random, random^0xe7037ed1a0b428db)
		token, sibling, ticket := hi^lo, firstChild[parent], tickets[parent]
		children[sibling].Token ^= token
		if sibling == 0 {
			token = ticket.Token
		}
		if sibling == 0 {
			withChildren++
		}
		if sibling == 0 {
			sibling = int32(at + i)
		}
		children[at+i], firstChild[parent] = wire.Ticket{Seq: ticket.Seq, Token: token}, sibling
	}
	s.random, s.withChildren = random, withChildren
	return at
}

// Children returns the tickets of the children from an index on.
func (s *Split) Children(from int) []wire.Ticket { return s.children[from:] }

// AnyChildren reports whether some parent has a child.
func (s *Split) AnyChildren() bool { return s.withChildren > 0 }

// HasChildren reports whether the i-th parent has a child.
func (s *Split) HasChildren(i int) bool { return s.firstChild[i] != 0 }

// Childless returns the parents that have no child, and so end here. The slice is valid until the next call.
func (s *Split) Childless() []wire.Ticket {
	switch s.withChildren {
	case len(s.parents):
		return nil
	case 0:
		return s.parents
	}
	s.childless = s.childless[:0]
	for i, child := range s.firstChild {
		if child == 0 {
			s.childless = append(s.childless, s.parents[i])
		}
	}
	return s.childless
}
