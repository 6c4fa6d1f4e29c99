package engine_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

// The paper's Eq. 1 would let these three bolts pass, at 94.1%.
func TestTheGuaranteeChain(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var required journal[float64]
		var rejections journal[perfguard.RejectNotification]
		r := cluster{tune: func(c *engine.Config) { c.Rejected = rejections.add }}.start(t, func(b *topology.Builder) {
			s := topology.AddSpout(b, "in", spout.Values(1), topology.Guarantee(0.95))
			for i := range 3 {
				s = topology.AddBolt(b, fmt.Sprint("bolt", i+1), s.Shuffle(), bolt.Of(func(c *bolt.Call[int], n int) error {
					required.add(c.Required())
					c.Emit(n)
					c.Achieved(0.98)
					return nil
				}))
			}
			topology.AddSink(b, "out", s.Shuffle(), discard)
		})
		assert.Equal(t, outcome.Ledger{Emitted: 1, Rejected: 1}, r.finish().Ledger)
		assert.InDeltaSlice(t, []float64{0.95, 0.9694, 0.9892}, required.all(), 0.00005)
		assert.EqualValues(t, 1, r.component("bolt3").Misses.Rejected)
		assert.Zero(t, r.component("out").Calls)
		require.Len(t, rejections.all(), 1)
		assert.Equal(t, "bolt3", rejections.all()[0].Component)
	})
}

// summer emits the sum of each epoch, or with running, of all so far. It fails on negative numbers.
type summer struct {
	running bool
	sum     int
}

func (s *summer) Execute(_ *bolt.Call[int], n int) error {
	if n < 0 {
		return errors.New("negative")
	}
	s.sum += n
	return nil
}

func (s *summer) EndEpoch(c *bolt.Call[int], _ bolt.Epoch) error {
	c.Emit(s.sum)
	if s.running {
		c.Cumulative()
	} else {
		s.sum = 0
	}
	return nil
}

type result = topotest.Result[int]

// sums feeds one slice of numbers in each epoch through the bolts, into a shadowed tap.
func sums(t *testing.T, bolts func(*topology.Builder, stream) stream, epochs ...[]int) (results []result) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed, tap := topotest.NewFeed[int](h), topotest.NewTap[int]()
		h.Start(func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", feed.Spout, topology.Guarantee(0.7))
			topology.AddSink(b, "out", bolts(b, in).Global(), tap.Sink, topology.Shadowed())
		})
		for i, values := range epochs {
			if i > 0 {
				h.Advance(time.Second)
			}
			before := len(tap.Results())
			feed.Send(values...)
			assert.Len(t, tap.Results(), before, "nothing is released before its epoch ends")
		}
		h.Drain()
		results = tap.Results()
	})
	return results
}

func summing(name string, running bool) func(*topology.Builder, stream) stream {
	return func(b *topology.Builder, in stream) stream {
		return topology.AddBolt(b, name, in.Global(), func() *summer { return &summer{running: running} })
	}
}

func TestAShadowedResultHasTheLevelOfItsEpochs(t *testing.T) {
	epochs := [][]int{{1, 1, 1, -1}, {2, -1, -1, -1}, nil, {1, 1, 1, 1, 1, 1, 1, 1}}
	assert.Equal(t,
		[]result{{Value: 3, Level: 0.75}, {Value: 2, Level: 0.25, Withheld: true}, {Value: 0, Level: 1}, {Value: 8, Level: 1}},
		sums(t, summing("sum", false), epochs...))
	assert.Equal(t,
		[]result{{Value: 3, Level: 0.75}, {Value: 5, Level: 0.5, Withheld: true}, {Value: 5, Level: 0.5, Withheld: true}, {Value: 13, Level: 0.75}},
		sums(t, summing("sum", true), epochs...))
}

func TestAFailedAggregateCountsZeroInWhatIsBuiltOnIt(t *testing.T) {
	refuseTwo := bolt.Map(func(n int) (int, error) {
		if n == 2 {
			return 0, errors.New("two")
		}
		return n, nil
	})
	results := sums(t, func(b *topology.Builder, in stream) stream {
		checked := topology.AddBolt(b, "check", summing("each", false)(b, in).Shuffle(), refuseTwo)
		return summing("total", true)(b, checked)
	}, []int{1, 1}, []int{1, 1, 1, 1, 1, 1})
	assert.Equal(t, []result{{Value: 0, Level: 0, Withheld: true}, {Value: 6, Level: 0.75}}, results)
}

func TestTheLevelsOfAggregatesMultiply(t *testing.T) {
	nineTenths := func(b *topology.Builder, name string, in stream) stream {
		return topology.AddBolt(b, name, in.Shuffle(), bolt.Of(func(c *bolt.Call[int], n int) error {
			c.Emit(n)
			c.Achieved(0.9)
			return nil
		}))
	}
	results := sums(t, func(b *topology.Builder, in stream) stream {
		each := summing("each", false)(b, nineTenths(b, "roots", in))
		return nineTenths(b, "after", summing("total", true)(b, nineTenths(b, "between", each)))
	}, []int{1, 2})
	require.Len(t, results, 1)
	assert.InDelta(t, 0.729, results[0].Level, 1e-9)
}

func TestAFullShadowStorePausesTheSpout(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed, tap := topotest.NewFeed[int](h), topotest.NewTap[int]()
		h.Start(func(b *topology.Builder) {
			topology.AddSink(b, "out", topology.AddSpout(b, "in", feed.Spout).Global(), tap.Sink, topology.ShadowedUpTo(3))
		})
		feed.Send(1, 2, 3)
		feed.Send(4)
		assert.Equal(t, outcome.Ledger{Emitted: 3, Complete: 3}, h.Ledger())
		h.Advance(time.Second)
		assert.Equal(t, []int{1, 2, 3}, tap.Values())
		assert.Equal(t, outcome.Ledger{Emitted: 4, Complete: 4}, h.Ledger())

		feed.Send(5, 6)
		feed.Send(7)
		began := time.Now()
		h.Drain()
		assert.Zero(t, time.Since(began), "a drain does not wait for the store")
		assert.Equal(t, []int{1, 2, 3, 4, 5, 6, 7}, tap.Values())
	})
}

func TestAnAggregateOfAggregatesSpeaksForAllTheirEpochs(t *testing.T) {
	results := sums(t, func(b *topology.Builder, in stream) stream {
		return summing("each", false)(b, summing("total", true)(b, in))
	}, []int{1, -1, -1, -1}, []int{1})
	assert.Equal(t, []result{{Value: 1, Level: 0.25, Withheld: true}, {Value: 2, Level: 0.4, Withheld: true}}, results)
}

// closer keeps a total for the last epoch, and then fails before it has called Cumulative.
type closer struct{ summer }

func (*closer) EndEpoch(_ *bolt.Call[int], e bolt.Epoch) error {
	if e.Last {
		return errors.New("no total")
	}
	return nil
}

func TestAFailedEndOfEpochMayHaveSpokenForAll(t *testing.T) {
	results := sums(t, func(b *topology.Builder, in stream) stream {
		return summing("total", true)(b, topology.AddBolt(b, "fails", in.Global(), func() *closer { return new(closer) }))
	}, []int{100}, nil)
	assert.Equal(t, result{Withheld: true}, results[1])
}

func TestOnlyAnAggregateCanBeCumulative(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed, _ := topotest.Bolt(h, bolt.Of(func(c *bolt.Call[int], _ int) error {
			c.Cumulative()
			return nil
		}), nil)
		feed.Send(numbers(20)...)
		assert.Equal(t, outcome.Ledger{Emitted: 20, Failed: 20}, h.Ledger())
	})
}

// laggard is a summer whose epochs take longer to end than to pass.
type laggard struct{ summer }

func (l *laggard) EndEpoch(c *bolt.Call[int], e bolt.Epoch) error {
	time.Sleep(1500 * ms)
	return l.summer.EndEpoch(c, e)
}

func TestSlowEndsOfEpochsAreMerged(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		in := paced{count: 60, every: time.Second}
		tap := topotest.NewTap[int]()
		began := time.Now()
		h.Start(func(b *topology.Builder) {
			ones := topology.AddBolt(b, "ones", topology.AddSpout(b, "in", in.spout).Shuffle(), bolt.Map(func(int) (int, error) { return 1, nil }))
			topology.AddSink(b, "out", topology.AddBolt(b, "sum", ones.Shuffle(), func() *laggard { return new(laggard) }).Global(), tap.Sink, topology.Shadowed())
		})
		h.Wait()
		assert.Less(t, time.Since(began), 63*time.Second)
		total := 0
		for _, sum := range tap.Values() {
			total += sum
		}
		assert.Equal(t, 60, total)
	})
}
