package wire

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/observe/trace"
)

// appendPath encodes the hops of a sampled tuple, the last first. For any other it is one byte.
func appendPath(dst []byte, p *trace.Path) []byte {
	dst = append(dst, byte(p.Len()))
	for ; p != nil; p = p.Before {
		dst = append(le.AppendUint16(le.AppendUint16(le.AppendUint16(dst, p.Component), p.Worker), p.Keeper), byte(p.Reason))
		for _, d := range [...]time.Duration{p.Transit, p.Wait, p.Run, p.Budget} {
			dst = binary.AppendUvarint(dst, uint64(max(d, 0)))
		}
		dst = binary.AppendVarint(dst, int64(p.End))
	}
	return dst
}

func (r *reader) path() *trace.Path {
	n := int(r.byte())
	if r.check(n <= trace.MaxHops); n == 0 {
		return nil
	}
	hops := make([]trace.Path, n)
	for i := range hops {
		p := &hops[i]
		p.Component, p.Worker, p.Keeper, p.Reason = r.uint16(), r.uint16(), r.uint16(), trace.Reason(r.byte())
		for _, d := range [...]*time.Duration{&p.Transit, &p.Wait, &p.Run, &p.Budget} {
			*d = time.Duration(r.uvarint() & math.MaxInt64)
		}
		if p.End = deadline.Instant(r.varint()); i+1 < n {
			p.Before = &hops[i+1]
		}
	}
	return &hops[0]
}
