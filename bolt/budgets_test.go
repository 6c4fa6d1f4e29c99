package bolt_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

// style works on something that needs the given time, and returns how much of that it spent.
type style func(c *bolt.Call[int], need time.Duration) time.Duration

func ignoring(_ *bolt.Call[int], need time.Duration) time.Duration {
	time.Sleep(need)
	return need
}

func byBudget(c *bolt.Call[int], need time.Duration) time.Duration {
	return ignoring(c, min(need, c.Budget()))
}

func byEnough(c *bolt.Call[int], need time.Duration) (spent time.Duration) {
	for spent < need && !c.Enough(float64(spent)/float64(need)) {
		spent += ignoring(c, min(need-spent, need/8))
	}
	return spent
}

// outcomes sends roots one at a time through three bolts with no hints, whose times have a heavy tail. Half of
// the roots need more than about 22 ms.
func outcomes(t *testing.T, work style, promise ...topology.SpoutOption) (got []outcome.Outcome) {
	topotest.Run(t, func(_ *testing.T, h *topotest.Harness) {
		feed := topotest.NewFeed[int](h)
		h.Start(func(b *topology.Builder) {
			s := topology.AddSpout(b, "in", feed.Spout, append(promise, topology.Deadline(20*ms))...)
			for i, median := range []time.Duration{12 * ms, 2 * ms, 6 * ms} {
				s = topology.AddBolt(b, fmt.Sprint("bolt", i), s.Shuffle(), bolt.Of(func(c *bolt.Call[int], root int) error {
					need := time.Duration(float64(median) * math.Exp(0.6*rand.New(rand.NewPCG(uint64(i), uint64(root))).NormFloat64()))
					c.Achieved(float64(work(c, need)) / float64(need))
					c.Emit(root)
					return nil
				}))
			}
		}, topology.Workers(1))
		for root := range 150 {
			feed.Send(root)
			h.Advance(150 * ms)
		}
		h.Drain()
		got = feed.Outcomes()
	})
	return got
}

func TestEnoughGivesUpNoLevelWhileTheRootHasTimeToSpare(t *testing.T) {
	for need, want := range map[time.Duration]outcome.Outcome{400 * ms: outcome.Complete, 800 * ms: outcome.Partial} {
		topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
			feed := topotest.NewFeed[int](h)
			h.Start(func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", feed.Spout, topology.Deadline(time.Second), topology.Guarantee(0.1))
				quick := topology.AddBolt(b, "quick", in.Shuffle(), bolt.Of(func(c *bolt.Call[int], _ int) error {
					c.Achieved(float64(byEnough(c, need)) / float64(need))
					return nil
				}), topology.Length(ms))
				topology.AddSink(b, "slow", quick.Shuffle(), topotest.NewTap[int]().Sink, topology.Length(99*ms))
			})
			feed.Send(0)
			h.Drain()
			assert.Equal(t, []outcome.Outcome{want}, feed.Outcomes())
		})
	}
}

func TestABudgetNeverHurts(t *testing.T) {
	for source, kind := range map[string][]topology.SpoutOption{"waiting": nil, "live": {topology.Live()}} {
		without := outcomes(t, ignoring, kind...)
		for name, work := range map[string]style{"Budget": byBudget, "Enough": byEnough} {
			for _, guarantee := range []float64{0.5, 0.95, 1} {
				what, saved := fmt.Sprint(source, ", ", name, ", ", guarantee), 0
				for root, with := range outcomes(t, work, append(kind, topology.Guarantee(guarantee))...) {
					assert.True(t, with.OnTime() || !without[root].OnTime(), "%s: root %d is %v", what, root, with)
					assert.True(t, with.Finished() || !without[root].Finished(), "%s: root %d is %v", what, root, with)
					if with.OnTime() && !without[root].OnTime() {
						saved++
					}
				}
				if guarantee == 0.5 && (source == "live" || name == "Enough") {
					assert.Greater(t, saved, 15, what)
				}
			}
		}
	}
}

func TestStaticBudgetsGoByATuplesOwnDeadline(t *testing.T) {
	for _, byDefault := range []time.Duration{0, ms} {
		topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
			feed, tap := topotest.NewFeed[int](h), topotest.NewTap[time.Duration]()
			h.Start(func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", feed.Spout, topology.Deadline(byDefault))
				asked := topology.AddBolt(b, "asks", in.Shuffle(), bolt.Of(func(c *bolt.Call[time.Duration], _ int) error {
					c.Emit(c.Budget())
					return nil
				}))
				topology.AddSink(b, "out", asked.Shuffle(), tap.Sink)
			}, topology.Budgets(topology.Static))
			feed.SendTimed(spout.Timing{Deadline: 80 * ms}, 0)
			assert.Equal(t, []time.Duration{40 * ms}, tap.Values())
		})
	}
}

func TestACallThatFailsAtItsBudgetKeepsAllItsTime(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed, _ := topotest.Bolt(h, bolt.Of(func(c *bolt.Call[int], need time.Duration) error {
			select {
			case <-time.After(need):
				return nil
			case <-c.BudgetContext().Done():
				return c.BudgetContext().Err()
			}
		}), []topology.SpoutOption{topology.Live(), topology.Deadline(100 * ms)})
		for _, need := range []time.Duration{time.Second, 99 * ms} {
			feed.Send(need)
			h.Advance(3 * time.Second)
		}
		assert.Equal(t, []outcome.Outcome{outcome.Expired, outcome.Complete}, feed.Outcomes())
	})
}
