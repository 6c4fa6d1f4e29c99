package gale

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/yamlfile"
	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/sim/stream"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// varied has a filter that also fails, a race, a sink that gets copies, and a fallback.
func varied(b *topology.Builder) {
	type numbers = topology.Stream[int]
	all := make([]int, 400)
	for i := range all {
		all[i] = i
	}
	in := topology.AddSpout(b, "numbers", spout.Seq(slices.Values(all)), topology.Deadline(time.Minute))
	few := topology.AddBolt(b, "few", in.Shuffle(), bolt.Of(func(c *bolt.Call[int], n int) error {
		if n%5 == 0 {
			return errors.New("a fifth fail")
		}
		if n%5 == 1 {
			c.Emit(n)
		}
		return nil
	}), topology.Parallelism(2))
	timed := func(in numbers) numbers {
		return topology.AddBolt(b, "timed", in.Shuffle(), bolt.Of(func(c *bolt.Call[int], n int) error {
			time.Sleep(min(c.Budget(), time.Millisecond))
			c.Emit(n)
			return nil
		}))
	}
	joined := topology.JoinAll(b, "both", few, timed, func(in numbers) numbers { return in })
	topology.AddSink(b, "copies", joined.All(), bolt.Each(func(topology.Gathered[int, int]) error { return nil }), topology.Parallelism(3))
	topology.AddSink(b, "fallback", topology.Missed(in).Shuffle(), bolt.Each(func(spout.Root[int]) error { return nil }))
}

func TestACapturedRunCanBeSimulated(t *testing.T) {
	path := filepath.Join(t.TempDir(), "demo.yaml")
	r := call(appOf(varied), "--capture", path, "--slots", "3")
	require.Zero(t, r.status, r.stderr)
	assert.Regexp(t, `Queueing +Model +Measured\nutilisation of `, r.stdout)

	text, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Contains(t, string(text), "# fallback is left out")
	f, err := yamlfile.Parse(path, text)
	require.NoError(t, err)
	s, err := stream.Decode(f)
	require.NoError(t, err)
	require.NoError(t, s.Check(f, "."))
	assert.Equal(t, [2]int{2, 3}, [2]int{s.Workers, s.Slots})
	assert.True(t, s.Components[3].Elastic)
	assert.GreaterOrEqual(t, s.Components[3].Cost.Mean, time.Millisecond)

	// About 10,000 roots, at a tenth of the rate.
	s.Load, s.Warmup = 0.1, 0
	s.Duration = time.Duration(1e5 / s.Components[0].Arrivals.Rate * float64(time.Second))
	simulated, err := s.Run(t.Context())
	require.NoError(t, err)
	roots := float64(simulated.Outcomes.Emitted)
	assert.InDelta(t, 0.2, float64(simulated.Outcomes.Failed)/roots, 0.02)
	for i, want := range []float64{1, 1, 0.2, 0.2, 0.6} {
		assert.InEpsilon(t, want, float64(simulated.Components[i].Calls)/roots, 0.1, simulated.Components[i].Name)
	}
}

func TestAFailedCaptureKeepsTheResults(t *testing.T) {
	r := call(appOf(varied), "--capture", filepath.Join(t.TempDir(), "absent", "demo.yaml"))
	assert.Equal(t, exit.Error, r.status)
	assert.Contains(t, r.stdout, "400 roots")
	assert.Contains(t, r.stderr, "--capture: ")

	_, err := new(Report).Scenario()
	assert.ErrorContains(t, err, "nothing to capture")
}
