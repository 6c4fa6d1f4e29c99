package topology_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

type parcel struct {
	Number  int
	Wrapper string
}

// unpacker emits the number of a whole parcel, and the negative of one that was projected.
type unpacker struct{}

func (unpacker) Execute(c *bolt.Call[int], p parcel) error {
	c.Emit(p.Number)
	return nil
}

func (unpacker) executeNumber(c *bolt.Call[int], n int) error {
	c.Emit(-n)
	return nil
}

// batchUnpacker has both kinds of method, so only the way in which it is added makes it a batch bolt.
type batchUnpacker struct{ unpacker }

func (batchUnpacker) ExecuteBatch(context.Context, []bolt.Item[parcel, int]) error { return nil }

const refusedParcel, stuckParcel = 500, 700

func parcelNumber(p parcel) int {
	if p.Number == refusedParcel {
		panic("it is refused")
	}
	return p.Number
}

func addUnpacker(b *topology.Builder, in topology.Input[parcel]) (numbers topology.Stream[int], whole topology.Stream[parcel]) {
	numbers = topology.AddBolt(b, "unpack", in, func() unpacker { return unpacker{} }, topology.Parallelism(2))
	whole = topology.Output(numbers, bolt.Output[parcel]("whole"))
	topology.Project(whole, parcelNumber, unpacker.executeNumber)
	return numbers, whole
}

func passUnlessStuck(stuck <-chan struct{}) func() bolt.Func[parcel, parcel] {
	return bolt.Map(func(p parcel) (parcel, error) {
		if p.Number == stuckParcel {
			<-stuck
		}
		return p, nil
	})
}

func TestABoltIsSentProjectionsUnlessItsWholeTuplesAreRead(t *testing.T) {
	for name, c := range map[string]struct{ viaBolt, readBeside, readWhole bool }{
		"from a spout":                    {},
		"from a bolt that hangs":          {viaBolt: true},
		"beside a reader of whole tuples": {viaBolt: true, readBeside: true},
		"with its side output read":       {readWhole: true},
	} {
		t.Run(name, func(t *testing.T) {
			topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
				feed, got, beside := topotest.NewFeed[parcel](h), topotest.NewTap[int](), topotest.NewTap[parcel]()
				stuck := make(chan struct{})
				defer close(stuck)
				h.Start(func(b *topology.Builder) {
					parcels := topology.AddSpout(b, "feed", feed.Spout, topology.Guarantee(0))
					if c.viaBolt {
						parcels = topology.AddBolt(b, "pass", parcels.Global(), passUnlessStuck(stuck), topology.HangAfter(time.Second))
					}
					numbers, whole := addUnpacker(b, topology.ByKey(parcels, func(p parcel) int { return p.Number }))
					topology.AddSink(b, "got", numbers.Global(), got.Sink)
					if c.readBeside {
						topology.AddSink(b, "beside", parcels.Global(), beside.Sink)
					} else if c.readWhole {
						topology.AddSink(b, "beside", whole.Global(), beside.Sink)
					}
				})
				var sent []parcel
				var want []int
				for n := 1; n <= 800; n++ {
					switch sent = append(sent, parcel{n, "paper"}); {
					case c.readWhole:
						want = append(want, n)
					case n != refusedParcel && (n != stuckParcel || !c.viaBolt):
						want = append(want, -n)
					}
				}
				feed.Send(sent...)
				h.Advance(3 * time.Second)

				assert.ElementsMatch(t, want, got.Values())
				assert.EqualValues(t, len(sent)-len(want), h.Ledger().Failed)
				assert.Zero(t, h.Ledger().InFlight())
				if c.readBeside {
					assert.Len(t, beside.Values(), len(want))
				}
			})
		})
	}
}

func TestABranchThatReturnsWholeTuplesReadsThem(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed, got := topotest.NewFeed[parcel](h), topotest.NewTap[int]()
		h.Start(func(b *topology.Builder) {
			branch := func(in topology.Stream[parcel]) topology.Stream[parcel] {
				numbers, whole := addUnpacker(b, topology.ByKey(in, parcelNumber))
				topology.AddSink(b, "got", numbers.Global(), got.Sink)
				return whole
			}
			topology.JoinEach(b, "join", topology.AddSpout(b, "feed", feed.Spout), func(p parcel) []parcel { return []parcel{p} }, branch)
		})
		feed.Send(parcel{Number: 1})
		h.Advance(time.Second)
		assert.Equal(t, []int{1}, got.Values())
	})
}

func TestAProjectionThatDoesNotFitItsBoltIsRefused(t *testing.T) {
	byNumber := func(s topology.Stream[parcel]) topology.Input[parcel] { return topology.ByKey(s, parcelNumber) }
	for problem, build := range map[string]func(*topology.Builder, topology.Stream[parcel]){
		"not all grouped by key": func(b *topology.Builder, s topology.Stream[parcel]) { addUnpacker(b, s.Shuffle()) },
		"no side output of a bolt": func(_ *topology.Builder, s topology.Stream[parcel]) {
			topology.Project(s, parcelNumber, unpacker.executeNumber)
		},
		"it is no *topology_test.unpacker": func(b *topology.Builder, s topology.Stream[parcel]) {
			_, whole := addUnpacker(b, byNumber(s))
			topology.Project(whole, parcelNumber, (*unpacker).executeNumber)
		},
		"it is a batch bolt": func(b *topology.Builder, s topology.Stream[parcel]) {
			numbers := topology.AddBatchBolt(b, "unpack", byNumber(s), 8, func() batchUnpacker { return batchUnpacker{} })
			topology.Project(topology.Output(numbers, bolt.Output[parcel]("whole")), parcelNumber, batchUnpacker.executeNumber)
		},
		"its projection is nil": func(b *topology.Builder, s topology.Stream[parcel]) {
			_, whole := addUnpacker(b, byNumber(s))
			topology.Project[parcel](whole, nil, unpacker.executeNumber)
		},
	} {
		_, err := topology.Build("parcels", func(b *topology.Builder) { build(b, topology.AddSpout(b, "feed", spout.Values(parcel{}))) })
		require.ErrorContains(t, err, problem)
	}
}
