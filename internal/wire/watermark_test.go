package wire_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/wire"
)

// However the channels of some partitions meet, the watermark is the same: that of the earliest which counts.
func TestWatermarksMeetInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		partition := rapid.Custom(func(t *rapid.T) wire.Watermark {
			at := rapid.Int64Range(1, 9).Draw(t, "at")
			if rapid.Bool().Draw(t, "idle") {
				return wire.Watermark{Idle: at, IdleKnown: true}
			}
			return wire.Watermark{Time: at, Known: true, Active: true, Leads: rapid.Bool().Draw(t, "leads")}
		})
		all := rapid.SliceOfN(partition, 1, 6).Draw(t, "partitions")
		leads, active, idle := false, int64(99), int64(99)
		for _, w := range all {
			if leads = leads || w.Leads; w.Active {
				active = min(active, w.Time)
			} else {
				idle = min(idle, w.Idle)
			}
		}
		want := active
		if !leads {
			want = min(active, idle)
		}

		for len(all) > 1 {
			all = rapid.Permutation(all).Draw(t, "order")
			all = append(all[2:], all[0].Beside(all[1]))
		}
		require.Equal(t, want, all[0].Advance(time.Time{}).UnixNano())
		held := rapid.Int64Range(1, 9).Draw(t, "held")
		require.Equal(t, min(want, held), all[0].Until(time.Unix(0, held)).Advance(time.Time{}).UnixNano())
		require.Zero(t, all[0].Until(time.Time{}).Advance(time.Time{}))
	})
}
