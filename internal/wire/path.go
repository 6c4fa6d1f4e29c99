package wire

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/observe/trace"
)

// appendPath encodes the hops of a traced tuple, the last first, after its interest and span. For any other it is one byte.
func appendPath(dst []byte, p *trace.Path) []byte {
	dst = append(dst, byte(p.Len()))
	if p != nil {
		dst = appendSpan(append(dst, byte(p.Interest)), p.Span)
	}
	for ; p != nil; p = p.Before {
		dst = append(le.AppendUint16(le.AppendUint16(le.AppendUint16(dst, p.Component), p.Worker), p.Keeper), byte(p.Reason))
		for _, d := range [...]time.Duration{p.Transit, p.Wait, p.Run, p.Budget} {
			dst = binary.AppendUvarint(dst, uint64(max(d, 0)))
		}
		dst = binary.AppendVarint(dst, int64(p.End))
	}
	return dst
}

func appendSpan(dst []byte, s *trace.SpanContext) []byte {
	if s == nil {
		return append(dst, 0)
	}
	dst = append(append(append(append(dst, 1), s.TraceID[:]...), s.SpanID[:]...), s.Flags)
	return append(binary.AppendUvarint(dst, uint64(len(s.State))), s.State...)
}

func (r *reader) span() *trace.SpanContext {
	present := r.byte()
	if !r.check(present <= 1) || present == 0 {
		return nil
	}
	s := new(trace.SpanContext)
	copy(s.TraceID[:], r.take(uint64(len(s.TraceID))))
	copy(s.SpanID[:], r.take(uint64(len(s.SpanID))))
	s.Flags = r.byte()
	if n := r.uvarint(); r.check(n <= trace.MaxHeader) {
		s.State = string(r.take(n))
	}
	return s
}

func (r *reader) path() *trace.Path {
	n := int(r.byte())
	if r.check(n <= trace.MaxHops); n == 0 {
		return nil
	}
	hops := make([]trace.Path, n)
	hops[0].Interest = trace.Interest(r.byte())
	r.check(hops[0].Interest <= trace.Followed)
	hops[0].Span = r.span()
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
