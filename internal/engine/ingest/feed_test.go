package ingest_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/ingest"
	"github.com/gale-stream/gale/internal/engine/ingest/partition"
	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/spec"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
	"github.com/gale-stream/gale/internal/wire"
)

// host is a topology in which roots end only when a test says so.
type host struct {
	flying []root
	// epochs holds the epoch of each tuple that has been admitted or shed, by its ordinal.
	epochs map[uint64]uint64
	t      *rapid.T
}

type root struct {
	epoch    uint64
	priority uint32
	extra    int
}

func (*host) Room() int                                      { return math.MaxInt }
func (*host) Blocked(bool) bool                              { return false }
func (*host) Halted() bool                                   { return false }
func (*host) Notify(*ingest.Arrival, uint64)                 {}
func (*host) Advance(partition.Count, string, wire.Position) {}

func (h *host) Shed(_ *ingest.Arrival, epoch uint64, ordinals []uint64) {
	for _, ordinal := range ordinals {
		require.NotContains(h.t, h.epochs, ordinal, "a tuple leaves once")
		h.epochs[ordinal] = epoch
	}
}

func (h *host) Admit(a *ingest.Arrival, epoch, _ uint64, ordinals []uint64) {
	h.Shed(a, epoch, ordinals)
	for range ordinals {
		h.flying = append(h.flying, root{epoch, a.Priority, a.Extra})
	}
}

// end ends the roots of the epochs up to the given one, as a bolt does that sets later epochs aside.
func (h *host) end(f *ingest.Feed[uint64], through uint64, now deadline.Instant) {
	h.flying = slices.DeleteFunc(h.flying, func(r root) bool {
		if r.epoch <= through {
			f.Ended(1, &lineage.Cohort{Epoch: r.epoch, Priority: r.priority, Extra: r.extra, Deadline: deadline.Instant(50 * time.Millisecond)}, 40*time.Millisecond, 39*time.Millisecond)
		}
		return r.epoch <= through
	})
	f.Adjust(now)
}

// step does what a spout's task does, and reports whether anything happened.
func step(f *ingest.Feed[uint64], now deadline.Instant, held bool) bool {
	if f.CutDue(now) {
		f.Cut(false)
		return true
	}
	shed := f.Shed(now)
	return f.Admit(now, held) || shed
}

func TestAnEpochCanAlwaysBeCutAndHoldsExactlyAPrefix(t *testing.T) {
	const epoch = 10 * time.Millisecond
	rapid.Check(t, func(t *rapid.T) {
		source := &spec.Source{Resumes: true, Live: rapid.Bool().Draw(t, "live"), Deadline: 50 * time.Millisecond}
		h, partitions := &host{epochs: map[uint64]uint64{}, t: t}, partition.NewTable("s", partition.Watermarks{}, 0)
		f := ingest.NewFeed[uint64](ingest.Config{Source: source, Epoch: epoch, Ageing: 2 * epoch, Ranked: true, Rereads: true}, h, partitions)
		f.Start(0)
		var now deadline.Instant
		var settled []ingest.Epoch
		for range 30 {
			var arrivals ingest.Arrivals[uint64]
			for i := range rapid.Uint64Range(0, 12).Draw(t, "tuples") {
				priority := rapid.SampledFrom([]uint32{0, 0, 1, 100}).Draw(t, "priority")
				extra := rapid.SampledFrom([]int{0, 0, 0, 300, 1 << 17}).Draw(t, "extra")
				arrivals.Time(ingest.Arrival{First: f.Taken() + i, Count: 1, At: now, Within: source.Deadline, Priority: priority, Extra: extra})
				arrivals.Push(f.Taken() + i)
			}
			partitions.Add(f.Taken(), arrivals.Len(), nil, nil, now)
			f.Take(&arrivals)
			now = now.Add(time.Duration(rapid.IntRange(0, 25).Draw(t, "ms")) * time.Millisecond)
			for range rapid.IntRange(0, 3).Draw(t, "steps") {
				step(f, now, false)
			}
			if rapid.Bool().Draw(t, "pause") {
				for worked := true; worked; {
					h.end(f, f.Epoch(), now)
					worked = step(f, now, true)
				}
				require.Equal(t, uint64(now)/uint64(epoch)+1, f.Epoch(), "all epochs that are over have been cut")
			}
			for e, ok := f.NextSettled(); ok; e, ok = f.NextSettled() {
				settled = append(settled, e)
			}
		}
		for _, e := range settled {
			for ordinal := range f.Taken() {
				in, left := h.epochs[ordinal]
				require.Equal(t, ordinal < e.Passed, left && in <= e.Number, "tuple %d and epoch %d", ordinal, e.Number)
			}
		}
	})
}
