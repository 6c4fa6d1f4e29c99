package otelgale_test

import (
	"io"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// allocationsPerRoot counts those of the whole process while a spout emits tuples with a timing.
func allocationsPerRoot(t *testing.T, roots int, timing spout.Timing) float64 {
	var before, after runtime.MemStats
	built, err := topology.Build("plain", func(b *topology.Builder) {
		numbers := topology.AddSpout(b, "numbers", spout.Of(func(c *spout.Call[int]) error {
			runtime.ReadMemStats(&before)
			for n := range roots {
				c.EmitTimed(n, timing)
			}
			return io.EOF
		}))
		topology.AddSink(b, "drop", numbers.Shuffle(), bolt.Each(func(n int) error {
			if n == roots-1 {
				runtime.ReadMemStats(&after)
			}
			return nil
		}))
	}, topology.Workers(1))
	require.NoError(t, err)
	report, err := gale.Run(t.Context(), built)
	require.NoError(t, err)
	require.EqualValues(t, roots, report.Outcomes.Complete)
	return float64(after.Mallocs-before.Mallocs) / float64(roots)
}

// Batches, epochs and reports allocate a little, so the bound is not 0. Anything done for each root would add at least 1.
func TestARootAllocatesNothingWhileTracingIsOff(t *testing.T) {
	t.Run("on", func(t *testing.T) {
		use(t, sdktrace.WithSampler(sdktrace.NeverSample()))
		assert.GreaterOrEqual(t, allocationsPerRoot(t, 1000, spout.Timing{}), 1.0)
	})
	assert.Less(t, allocationsPerRoot(t, 200_000, spout.Timing{}), 0.1)
	assert.Less(t, allocationsPerRoot(t, 200_000, spout.Timing{TraceParent: goodParent, TraceState: goodState}), 0.1)
}
