package link

import (
	"math/bits"
	"sync"
)

// A buffer holds a frame until it is acknowledged, or a long message until it is whole.
type buffer struct {
	data []byte
	next *buffer
}

const minBuffer = 256

// pools[i] holds buffers with a capacity of 1<<i, up to MaxMessage.
var pools [24]sync.Pool

// newBuffer returns an empty buffer with room for size bytes.
func newBuffer(size int) *buffer {
	class := bits.Len(uint(max(size, minBuffer) - 1))
	if b, ok := pools[class].Get().(*buffer); ok {
		return b
	}
	return &buffer{data: make([]byte, 0, 1<<class)}
}

// reserve makes room for n more bytes.
func (b *buffer) reserve(n int) {
	if len(b.data)+n > cap(b.data) {
		larger := newBuffer(len(b.data) + n)
		b.data, larger.data = append(larger.data, b.data...), b.data
		larger.recycle()
	}
}

func (b *buffer) recycle() {
	b.data, b.next = b.data[:0], nil
	pools[bits.Len(uint(cap(b.data)-1))].Put(b)
}
