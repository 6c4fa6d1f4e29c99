package recovery_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/state/checkpoint"
)

// BenchmarkRestore times the load that answers wait for in a hand-over of a million keys, of which a thousand have
// changed in the last epoch, from two tasks to three. Each round first loads them all, so give -benchtime 5x.
func BenchmarkRestore(b *testing.B) {
	const keys, changed = 1_000_000, 1000
	for _, kind := range []string{"state", "state and table"} {
		b.Run(kind, func(b *testing.B) {
			j := &job{t: b, batches: make(chan []int), table: kind != "state"}
			old := j.start(2)
			before := j.feed(old, 1, keys)
			var batch []int
			for n := range changed {
				batch = append(batch, 1+n*(keys/changed))
			}
			last := j.handOver(old, batch...)
			b.Run("whole", func(b *testing.B) { j.timeRestore(b, checkpoint.Record{}, last) })
			b.Run("followed", func(b *testing.B) { j.timeRestore(b, before, last) })
		})
	}
}

func (j *job) timeRestore(b *testing.B, followed, last checkpoint.Record) {
	for b.Loop() {
		b.StopTimer()
		w, stop := j.standBy(3)
		require.NoError(b, w.Follow(b.Context(), followed))
		b.StartTimer()
		require.NoError(b, w.Restore(b.Context(), last))
		b.StopTimer()
		stop()
		b.StartTimer()
	}
}
