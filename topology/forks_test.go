package topology_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

func ExampleGather() {
	t, err := topology.Build("auction", func(b *topology.Builder) {
		bidder := func(name string, cents int, err error) func(topology.Stream[string]) topology.Stream[int] {
			return func(slots topology.Stream[string]) topology.Stream[int] {
				return topology.AddBolt(b, name, slots.Shuffle(), bolt.Map(func(string) (int, error) { return cents, err }))
			}
		}
		slots := topology.AddSpout(b, "slots", spout.Values("banner"), topology.Guarantee(0.5))
		bids := topology.Gather(b, "bids", slots, 1, bidder("ann", 30, nil), bidder("bob", 0, errors.New("down")), bidder("cat", 45, nil))
		topology.AddSink(b, "sell", bids.Shuffle(), bolt.Of(func(c *bolt.SinkCall, a topology.Answers[string, int]) error {
			fmt.Printf("%s sold for %d; answered %v, level %.2f\n", a.Forked, slices.Max(slices.Concat(a.Values...)), a.Answered, c.Level())
			return nil
		}))
	})
	if err != nil {
		panic(err)
	}
	report, err := gale.Run(context.Background(), t)
	fmt.Println(report.Component("bids").Counters, err)
	// Output:
	// banner sold for 45; answered [true false true], level 0.67
	// map[asked:3 left_out:ann:0 left_out:bob:1 left_out:cat:0] <nil>
}

func ExampleGatherEach() {
	stock := map[string]int{"tea": 3, "jam": 0}
	run(func(b *topology.Builder) {
		baskets := topology.AddSpout(b, "baskets", spout.Values([]string{"tea", "ice", "jam"}), topology.Guarantee(0.5))
		counts := topology.GatherEach(b, "counts", baskets, 1, func(basket []string) []string { return basket },
			func(goods topology.Stream[string]) topology.Stream[int] {
				return topology.AddBolt(b, "count", goods.Shuffle(), bolt.Map(func(good string) (int, error) {
					if n, known := stock[good]; known {
						return n, nil
					}
					return 0, errors.New("unknown")
				}))
			})
		topology.AddSink(b, "print", counts.Shuffle(), printer[topology.ItemAnswers[[]string, string, int]])
	})
	// Output: {[tea ice jam] [tea ice jam] [[3] [] [0]] [true false true]}
}

func ExampleJoinEach() {
	run(func(b *topology.Builder) {
		sizes := topology.AddSpout(b, "sizes", spout.Values(3))
		squares := topology.JoinEach(b, "squares", sizes, func(n int) []int { return []int{1, 2, 3, 4}[:n] },
			func(items topology.Stream[int]) topology.Stream[int] {
				return topology.AddBolt(b, "square", items.Shuffle(), bolt.Map(func(n int) (int, error) { return n * n, nil }))
			})
		topology.AddSink(b, "print", squares.Shuffle(), printer[topology.ItemAnswers[int, int, int]])
	})
	// Output: {3 [1 2 3] [[1] [4] [9]] [true true true]}
}

// gatherOfFour builds a gather whose branches take 10, 20, 30 and 40 ms.
func gatherOfFour(atLeast int, source ...topology.SpoutOption) (*topology.Topology, error) {
	return topology.Build("test", func(b *topology.Builder) {
		var branches []func(topology.Stream[int]) topology.Stream[int]
		for _, ms := range []time.Duration{30, 10, 40, 20} {
			branches = append(branches, func(in topology.Stream[int]) topology.Stream[int] {
				same := bolt.Map(func(n int) (int, error) { return n, nil })
				return topology.AddBolt(b, fmt.Sprintf("takes%d", ms), in.Shuffle(), same, topology.Length(ms*time.Millisecond))
			})
		}
		topology.Gather(b, "gather", topology.AddSpout(b, "in", spout.Values(1), source...), atLeast, branches...)
	})
}

func TestAGatherThatCouldLeaveNothingOutIsRefused(t *testing.T) {
	_, err := gatherOfFour(2)
	assert.ErrorContains(t, err, `it could never leave out one of its 4 branches, because "in" has the guarantee 1; give the spout Guarantee(2.0/4)`)
	_, err = gatherOfFour(2, topology.Guarantee(0.8))
	assert.ErrorContains(t, err, "has the guarantee 0.8")
	_, err = gatherOfFour(5, topology.Guarantee(0))
	assert.ErrorContains(t, err, "the number that must answer is 5; choose from 0 to 4")
	_, err = gatherOfFour(4)
	assert.NoError(t, err)

	_, err = topology.Build("test", func(b *topology.Builder) {
		in := topology.AddSpout(b, "in", spout.Values(1))
		topology.GatherEach(b, "gather", in, 1, nil, func(items topology.Stream[int]) topology.Stream[int] { return items })
	})
	assert.ErrorContains(t, err, "or use JoinEach")
	assert.ErrorContains(t, err, "the function that lists its items is nil")
}

func TestAGatherTakesAsLongAsTheLastBranchThatItNeeds(t *testing.T) {
	for _, c := range []struct {
		atLeast   int
		guarantee float64
		path      string // empty if the deadline can be met
	}{{0, 0, ""}, {2, 0.5, ""}, {3, 0.5, "takes30"}, {1, 0.6, "takes30"}, {4, 0, "takes40"}} {
		built, err := gatherOfFour(c.atLeast, topology.Guarantee(c.guarantee), topology.Deadline(25*time.Millisecond))
		require.NoError(t, err)
		if err := built.CheckDeadlines(topology.Estimate{}); c.path == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, "gather -> "+c.path)
		}
	}
}
