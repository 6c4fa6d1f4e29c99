package engine_test

import (
	"io"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// overtaken runs a spout of one tuple to a call and a sink, on one thread and one executor. It returns the
// fraction of the tuples that reached the sink before the spout was called again.
func overtaken(t *testing.T, pause time.Duration) (fraction float64) {
	const tuples = 5000
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	onFakeClock(t, func(t *testing.T) {
		var calls, prompt atomic.Int64
		narrow := cluster{settings: []topology.Setting{topology.Workers(1)}, tune: func(c *engine.Config) { c.Slots = 1 }}
		narrow.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", spout.Of(func(c *spout.Call[int64]) error {
				n := calls.Add(1)
				if n > tuples {
					return io.EOF
				}
				time.Sleep(pause)
				c.Emit(n)
				return nil
			}))
			topology.AddSink(b, "out", in.Shuffle(), bolt.Each(func(n int64) error {
				if n == calls.Load() {
					prompt.Add(1)
				}
				return nil
			}))
		}).finish()
		fraction = float64(prompt.Load()) / tuples
	})
	return fraction
}

func TestASpoutThatHasWaitedLetsItsTupleGoFirst(t *testing.T) {
	assert.Greater(t, overtaken(t, ms), 0.5)
}

func TestASpoutThatAlwaysHasMoreFormsBatchesOnOneThread(t *testing.T) {
	assert.Less(t, overtaken(t, 0), 0.1)
}
