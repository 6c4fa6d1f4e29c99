package link

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var transports = []string{"in-process", "tcp"}

func BenchmarkThroughput(b *testing.B) {
	for _, transport := range transports {
		for _, size := range []int{32, 16 << 10, 1 << 20} {
			b.Run(fmt.Sprintf("%s/%d", transport, size), func(b *testing.B) {
				r := newRig(b, 2, transport == "tcp")
				sender := r.open(0)
				// Like the engine, it spends credits, here one for each MiB.
				credits, perCredit, received := make(chan struct{}, 4), (1<<20)/size, 0
				finished := make(chan struct{})
				require.NoError(b, r.open(1).Listen(func(int, []byte) {
					if received++; received == b.N {
						close(finished)
					} else if received%perCredit == 0 {
						<-credits
					}
				}))
				msg := make([]byte, size)
				b.SetBytes(int64(size))
				b.ReportAllocs()
				b.ResetTimer()
				for i := range b.N {
					if i%perCredit == 0 {
						credits <- struct{}{}
					}
					sender.Send(1, false, msg)
				}
				<-finished
				b.StopTimer()
			})
		}
	}
}

func BenchmarkOneWayLatency(b *testing.B) {
	for _, transport := range transports {
		b.Run(transport, func(b *testing.B) {
			r := newRig(b, 2, transport == "tcp")
			sender, arrived := r.open(0), make(chan time.Time, 1)
			require.NoError(b, r.open(1).Listen(func(int, []byte) { arrived <- time.Now() }))
			msg := make([]byte, 100)
			var times []time.Duration
			for b.Loop() {
				start := time.Now()
				sender.Send(1, false, msg)
				times = append(times, (<-arrived).Sub(start))
			}
			slices.Sort(times)
			b.ReportMetric(float64(times[len(times)/2]), "p50-ns")
			b.ReportMetric(float64(times[len(times)*99/100]), "p99-ns")
		})
	}
}
