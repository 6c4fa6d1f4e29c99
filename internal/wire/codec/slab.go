package codec

const (
	blockSize = 4 << 10
	// maxCarved bounds the waste at the end of a block to an eighth.
	maxCarved = blockSize / 8
)

// Slab carves small strings and byte slices from shared blocks, so that each needs no allocation of
// its own. Memory is never reused: a value stays valid for ever, and keeps one block of 4 KiB
// alive. The zero value is ready. A slab serves one goroutine at a time.
type Slab struct {
	block []byte
	used  int
}

// clone returns a copy of b with no spare capacity, so that appending to it harms no neighbour.
func (s *Slab) clone(b []byte) []byte {
	if s == nil || len(b) > maxCarved || len(b) == 0 {
		own := make([]byte, len(b))
		copy(own, b)
		return own
	}
	if len(b) > len(s.block)-s.used {
		s.block, s.used = make([]byte, blockSize), 0
	}
	start := s.used
	s.used += copy(s.block[start:], b)
	return s.block[start:s.used:s.used]
}
