package topology_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/jsonlsink"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/service"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// pinned returns why each component of a topology is pinned, if any is.
func pinned(t *testing.T, wire func(*topology.Builder, topology.Input[int])) (reasons []string) {
	t.Helper()
	built, err := topology.Build("t", func(b *topology.Builder) { wire(b, topology.AddSpout(b, "numbers", spout.Values(1)).Global()) })
	require.NoError(t, err)
	for _, p := range new((*engine.Program)(built).Spec()).Pinned() {
		assert.Contains(t, p.Remedy, "topology.Movable")
		reasons = append(reasons, p.Reason)
	}
	return reasons
}

func TestAFunctionIsMovableUnlessItCaptures(t *testing.T) {
	sum := 0
	add := func(n int) error { sum += n; return nil } //nolint:unparam // bolt.Each takes such a function.
	assert.Equal(t, []string{
		"the bolt running is a function that may hold memory in variables that it captures",
		"the sink total is a function that may hold memory in variables that it captures",
		"the sink own is a function that may hold memory in variables that it captures",
	}, pinned(t, func(b *topology.Builder, in topology.Input[int]) {
		even := topology.AddBolt(b, "even", in, bolt.Filter(func(n int) bool { return n%2 == 0 }))
		texts := topology.AddBolt(b, "texts", even.Global(), bolt.FlatMap(func(n int) ([]string, error) { return []string{strconv.Itoa(n)}, nil }))
		parsed := topology.AddBolt(b, "parse", texts.Global(), bolt.Map(strconv.Atoi))
		same := topology.AddBatchBolt(b, "same", parsed.Global(), 8, bolt.MapBatch(func(_ context.Context, ns []int) ([]int, error) { return ns, nil }))
		running := topology.AddBolt(b, "running", same.Global(), bolt.Map(func(n int) (int, error) { return sum, add(n) }))
		topology.AddSink(b, "print", running.Global(), bolt.Of(func(*bolt.SinkCall, int) error { return nil }))
		topology.AddSink(b, "total", in, bolt.Each(add))
		topology.AddSink(b, "declared", in, bolt.Each(add), topology.Movable())
		topology.AddSink(b, "own", in, func() bolt.Func[int, bolt.None] { // its constructor captures nothing, but it does
			seen := 0
			return func(*bolt.SinkCall, int) error { seen++; return nil }
		})
	}))
}

func TestAPortIsPinnedIfItsFallbackCaptures(t *testing.T) {
	misses := 0
	counting := func(spout.Root[int]) string { misses++; return strconv.Itoa(misses) }
	assert.Equal(t, []string{
		"the spout counts cannot be moved: its Fallback is a function that may hold memory in variables that it captures",
	}, pinned(t, func(b *topology.Builder, in topology.Input[int]) {
		topology.AddSink(b, "out", in, bolt.Each(func(int) error { return nil }))
		port := func(name string, opts ...topology.SpoutOption) *service.Port[int, string] {
			return service.AddPort(b, name, func(requests topology.Stream[int]) topology.Stream[string] {
				return topology.AddBolt(b, name+"-text", requests.Global(), bolt.Map(func(n int) (string, error) { return strconv.Itoa(n), nil }))
			}, opts...)
		}
		port("none")
		port("plain").Fallback(func(spout.Root[int]) string { return "" })
		port("counts").Fallback(counting)
		port("declared", topology.Movable()).Fallback(counting)
		port("removed").Fallback(counting).Fallback(nil)
	}))
}

// byValue cannot assign to its field, and byPointer can.
//
//nolint:unused // Only the fields' types matter.
type (
	byValue[F any]   struct{ field F }
	byPointer[F any] struct{ field F }
)

func (byValue[F]) Execute(*bolt.SinkCall, int) error    { return nil }
func (*byPointer[F]) Execute(*bolt.SinkCall, int) error { return nil }

func holds[S bolt.Sink[int]](t *testing.T) bool {
	reasons := pinned(t, func(b *topology.Builder, in topology.Input[int]) {
		topology.AddSink(b, "out", in, func() (s S) { return s })
	})
	if reasons != nil {
		assert.Equal(t, []string{"the sink out may hold memory in its field field"}, reasons)
	}
	return reasons != nil
}

func TestAStructIsMovableUnlessAFieldCanHoldData(t *testing.T) {
	type settings struct {
		Name  string
		Since time.Time
		Steps [3]float64
	}
	//nolint:unused // Only the fields' types matter.
	type handles struct {
		log   *slog.Logger
		calls *bolt.Counter
		out   topology.Outbox[int]
		sums  *bolt.State[int, int]
	}
	assert.False(t, holds[byValue[settings]](t))
	assert.False(t, holds[*byValue[settings]](t))
	assert.False(t, holds[*byPointer[handles]](t))

	assert.True(t, holds[*byPointer[int]](t))
	assert.True(t, holds[*byPointer[settings]](t))
	assert.True(t, holds[byValue[*int]](t))
	assert.True(t, holds[byValue[map[int]int]](t))
	assert.True(t, holds[byValue[[1][]int]](t))
	assert.True(t, holds[byValue[struct{ add func(int) }]](t))
	assert.True(t, holds[byValue[any]](t))
}

type summer struct {
	byValue[*bolt.State[int, int]]
}

func (summer) EndEpoch(*bolt.SinkCall, bolt.Epoch) error { return nil }

func TestABoltThatEndsEpochsIsMovableWithKeyedState(t *testing.T) {
	assert.Equal(t, []string{"the sink stateless has an EndEpoch method but no keyed state, and may take a move for the end of its input"},
		pinned(t, func(b *topology.Builder, in topology.Input[int]) {
			topology.AddStateful(b, "stateful", in, func(*bolt.State[int, int]) summer { return summer{} })
			topology.AddSink(b, "stateless", in, func() summer { return summer{} })
		}))
}

// plotter is a sink that says for itself whether it can be moved.
type plotter struct{ device string }

func (p *plotter) Execute(*bolt.SinkCall, int) error { return nil }

func (p *plotter) CheckMove() error {
	if p.device != "" {
		return errors.New("it prints on " + p.device)
	}
	return nil
}

// tape is a spout that can resume, but only beside its drive.
type tape struct{ plotter }

func (*tape) Next(*spout.Call[int]) error                   { return nil }
func (*tape) Resume(context.Context, spout.Positions) error { return nil }

func TestAComponentMaySayForItself(t *testing.T) {
	assert.Equal(t, []string{
		"the sink wired cannot be moved: it prints on lp0",
		"the sink file cannot be moved: it writes to a file on its supervisor's machine",
		"the spout live cannot resume, and might start its input again",
		"the spout tape cannot be moved: it prints on st0",
	}, pinned(t, func(b *topology.Builder, in topology.Input[int]) {
		topology.AddSink(b, "networked", in, func() *plotter { return &plotter{} })
		topology.AddSink(b, "wired", in, func() *plotter { return &plotter{"lp0"} })
		topology.AddSink(b, "stdout", in, jsonlsink.New(jsonlsink.Config[int]{Writer: os.Stdout}))
		topology.AddSink(b, "file", in, jsonlsink.New(jsonlsink.Config[int]{Path: "out.jsonl"}))
		live := topology.AddSpout(b, "live", spout.Of(func(*spout.Call[int]) error { return nil }), topology.Live())
		stored := topology.AddSpout(b, "tape", func() *tape { return &tape{plotter{"st0"}} })
		topology.AddSink(b, "drop", topology.Merge(live.Global(), stored.Global()), bolt.Each(func(int) error { return nil }))
	}))
}

func TestALongListIsPinned(t *testing.T) {
	assert.Equal(t, []string{"the spout list cannot be moved: its values take over 4 MiB, and a move would have to carry them"},
		pinned(t, func(b *topology.Builder, in topology.Input[int]) {
			list := topology.AddSpout(b, "list", spout.Values(make([]int, 2<<20)...))
			topology.AddSink(b, "drop", topology.Merge(in, list.Global()), bolt.Each(func(int) error { return nil }))
		}))
}

func ExampleMovable() {
	limit := 100 // a setting, which Gale cannot tell from a running total
	_, err := topology.Build("large", func(b *topology.Builder) {
		numbers := topology.AddSpout(b, "numbers", spout.Values(7, 700))
		large := topology.AddBolt(b, "filter", numbers.Shuffle(), bolt.Filter(func(n int) bool { return n > limit }), topology.Movable())
		topology.AddSink(b, "drop", large.Shuffle(), bolt.Each(func(int) error { return nil })) // it captures nothing
	})
	fmt.Println(err)
	// Output: <nil>
}
