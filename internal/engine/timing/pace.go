package timing

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/internal/wire"
)

// strideTime is about how long a stride of calls takes.
const strideTime = 200 * time.Microsecond

// Stride returns how many calls of the given length make a stride.
func Stride(each time.Duration) int { return min(max(int(strideTime/max(each, 1)), 1), wire.MaxBatch) }

// PaceOf returns about how long a component's calls take, by its tasks in this worker or else by its lease. It
// is the time of a stride if neither says.
func (b *Budgets) PaceOf(component uint16) time.Duration {
	return cmp.Or(time.Duration(b.paces[component].Load()), b.Lease(component).Length, strideTime)
}

// StrideOf returns how many calls a component makes in a stride.
func (b *Budgets) StrideOf(component uint16) int { return Stride(b.PaceOf(component)) }

// Pacer tells the senders in a worker about how long one task's calls take, sooner than a lease would.
type Pacer struct {
	pace  *atomic.Int64 // the component's
	calls int
	took  time.Duration
}

// NewPacer returns the pacer of one task of a component.
func (b *Budgets) NewPacer(component uint16) Pacer { return Pacer{pace: &b.paces[component]} }

// Add records some calls. They count only once they add up to a stride's time, so that a few quick
// calls among slow ones, such as the hits of a cache, never set the pace alone.
//
// The pace is kept within a factor of two. The senders read it, so it is seldom written. It moves in
// steps, since one stride may have been preempted, or lucky.
func (p *Pacer) Add(calls int, took time.Duration) {
	p.calls, p.took = p.calls+calls, p.took+took
	if p.took < strideTime {
		return
	}
	switch each, known := int64(p.took)/int64(p.calls), p.pace.Load(); {
	case known == 0:
		p.pace.Store(each)
	case 2*each < known:
		p.pace.Store(known / 2)
	case each > 2*known:
		p.pace.Store(2 * known)
	}
	p.calls, p.took = 0, 0
}
