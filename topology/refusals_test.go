package topology_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// batcher is a sink whose calls must not overlap.
type batcher struct{ batch []int }

func (b *batcher) Execute(_ *bolt.SinkCall, n int) error {
	b.batch = append(b.batch, n)
	return nil
}

func (*batcher) CheckOptions(o bolt.Options) []bolt.Refusal {
	if o.WaitsOnIO == 0 {
		return nil
	}
	return []bolt.Refusal{{Option: "WaitsOnIO", Reason: "its batch has no lock", Remedy: "use Parallelism"}}
}

func ExampleBuild_refusedOption() {
	_, err := topology.Build("batches", func(b *topology.Builder) {
		in := topology.AddSpout(b, "in", spout.Values(1, 2, 3))
		topology.AddSink(b, "batch", in.Shuffle(), func() *batcher { return new(batcher) }, topology.WaitsOnIO(8))
	})
	fmt.Println(err)
	// Output:
	// the topology is invalid:
	//   - "batch": it refuses WaitsOnIO, because its batch has no lock; use Parallelism
}

// choosy is a spout or sink that notes its options, and refuses to have several tasks.
type choosy struct{ shown chan<- bolt.Options }

func (choosy) Next(*spout.Call[int]) error       { return nil }
func (choosy) Execute(*bolt.SinkCall, int) error { return nil }

func (c choosy) CheckOptions(o bolt.Options) []bolt.Refusal {
	if o.Parallelism == 1 {
		c.shown <- o
		return nil
	}
	return []bolt.Refusal{{Option: "Parallelism", Reason: "it is shy", Remedy: "use one task"}}
}

func TestAComponentIsShownItsOptionsAtBuildAndAgainWhenResized(t *testing.T) {
	shown := make(chan bolt.Options, 4)
	newChoosy := func() choosy { return choosy{shown} }
	built, err := topology.Build("test", func(b *topology.Builder) {
		in := topology.AddSpout[int](b, "in", newChoosy, topology.Live(), topology.Deadline(time.Second))
		topology.AddSink(b, "out", in.Shuffle(), newChoosy, topology.Retry(2, 0), topology.Shadowed())
	}, topology.Workers(1))
	require.NoError(t, err)
	assert.Equal(t, bolt.Options{Parallelism: 1, Live: true, Deadline: time.Second, Guarantee: 1}, <-shown)
	assert.Equal(t, bolt.Options{Parallelism: 1, Retry: 2, HangAfter: 30 * time.Second, Shadowed: true}, <-shown)

	program := (*engine.Program)(built)
	for i, name := range []string{"in", "out"} {
		s := program.Spec()
		s.Components = slices.Clone(s.Components)
		s.Components[i].Parallelism = 2
		_, err := rig.Start(program.Resized(s), rig.Memory(1, nil), func(*engine.Config) {})
		assert.EqualError(t, err, "opening "+name+": it refuses Parallelism, because it is shy; use one task")
	}
}

func TestAConstructorThatPanicsAtBuildIsAFault(t *testing.T) {
	_, err := topology.Build("test", func(b *topology.Builder) {
		topology.AddSink(b, "out", topology.AddSpout(b, "in", spout.Values(1)).Shuffle(), func() *batcher { panic("boom") })
	})
	assert.ErrorContains(t, err, `"out": checking its options: panic: boom`)
}

func TestBuildCallsNoOtherConstructor(t *testing.T) {
	_, err := topology.Build("test", func(b *topology.Builder) {
		topology.AddSink(b, "out", topology.AddSpout(b, "in", spout.Values(1)).Shuffle(), func() bolt.Func[int, bolt.None] {
			t.Error("the constructor was called")
			return nil
		})
	})
	assert.NoError(t, err)
}
