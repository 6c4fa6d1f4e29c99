package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/running"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/topology"
)

// pile is what a key has gathered since it last emitted.
type pile struct{ Count, Round int }

// piler counts tuples, and has the count emitted when the tuple 22 comes, or else when the input ends. The tuple 0 has
// a key of its own.
type piler struct {
	*bolt.State[bool, pile]
	// at22 emits the count, or arranges for that. clear follows the emit.
	at22  func(piler, *bolt.Call[int])
	clear func(piler)
}

var (
	someday = time.Unix(1<<32, 0)
	soon    = time.Unix(1, 0)
)

func isFirst(n int) bool { return n == 0 }

func (p piler) Execute(c *bolt.Call[int], n int) error {
	p.Update(isFirst(n), func(kept *pile) { kept.Count++ })
	if p.SetTimer(isFirst(n), bolt.ProcessingTime, someday); n == 22 {
		p.at22(p, c)
	}
	return nil
}

func (p piler) emit(c *bolt.Call[int]) {
	c.Emit(p.Get(false).Count)
	p.clear(p)
}

func (p piler) OnTimer(c *bolt.Call[int], t bolt.Timer[bool]) error {
	if t.Key {
		c.Emit(p.Get(true).Count)
	} else {
		p.emit(c)
	}
	return nil
}

func (p piler) bringForward(*bolt.Call[int]) {
	p.CancelTimer(false, bolt.ProcessingTime, someday)
	p.SetTimer(false, bolt.ProcessingTime, soon)
}

func (p piler) delete() { p.Delete(false) }
func (p piler) reset()  { p.Set(false, pile{Round: 1}) }

// afterADeath plays 60 records, ten a second. Its second worker, which has only the first bolt, dies at 3.5 s with a
// checkpoint of 2 s. That costs the 15 records in between.
func afterADeath(t *testing.T, tasks int, add func(*topology.Builder, topology.Stream[int]) topology.Stream[int]) (values []int, level float64) {
	var results journal[result]
	var plain journal[int]
	c := storing(new(rig.Store), checkpoint.Record{}, topology.Recovery(topology.Continue))
	tune := c.tune
	c.tune = func(cfg *engine.Config) { tune(cfg); cfg.Placement = make([]int, tasks); cfg.Placement[1] = 1 }
	r := c.start(t, func(b *topology.Builder) {
		out := add(b, topology.AddSpout(b, "in", playlist{records: numbers(60)}.spout, topology.Guarantee(0)))
		passed := topology.AddBolt(b, "note", out.Global(), bolt.Filter(func(n int) bool { plain.add(n); return true }))
		addResults(b, addSum(b, passed.Global()), &results)
	})
	time.Sleep(2500 * ms)
	r.Hold(true)
	time.Sleep(time.Second)
	require.NoError(t, r.Kill(1))
	r.Hold(false)
	r.finish()
	return plain.all(), last(&results).Level
}

func TestUnderContinueWhatATupleHadEmittedIsNotEmittedAgain(t *testing.T) {
	for name, p := range map[string]piler{
		"Execute deletes":            {at22: piler.emit, clear: piler.delete},
		"Execute resets a field":     {at22: piler.emit, clear: piler.reset},
		"an earlier timer deletes":   {at22: piler.bringForward, clear: piler.delete},
		"an earlier timer resets it": {at22: piler.bringForward, clear: piler.reset},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			counts, level := afterADeath(t, 5, func(b *topology.Builder, in topology.Stream[int]) topology.Stream[int] {
				return topology.AddStateful(b, "pile", topology.ByKey(in, isFirst), func(s *bolt.State[bool, pile]) piler { return piler{s, p.at22, p.clear} })
			})
			assert.ElementsMatch(t, []int{22, 26, 1}, counts, "the records 1 to 22, those after the death, and the other key's")
			assert.LessOrEqual(t, level, (22+26+1)/60.0)
		})
	}
}

func TestUnderContinueARunningTotalGoesOnFromItsCheckpoint(t *testing.T) {
	runOnFakeClock(t, "by hand", func(t *testing.T) {
		totals, _ := afterADeath(t, 5, func(b *topology.Builder, in topology.Stream[int]) topology.Stream[int] {
			return topology.AddStateful(b, "count", in.Global(), func(s *bolt.State[int, int]) bolt.Func[int, int] {
				return func(c *bolt.Call[int], _ int) error {
					s.Set(0, s.Get(0)+1)
					c.Emit(s.Get(0))
					return nil
				}
			})
		})
		assert.Equal(t, 19+26, slices.Max(totals))
	})
	runOnFakeClock(t, "that had been 0 since", func(t *testing.T) {
		var totals journal[int]
		add := func(b *topology.Builder, in topology.Stream[int]) topology.Stream[int] {
			changes := running.Aggregate(b, "count", running.Global(in).EachTuple(), func(total, n int) int {
				if n == 22 {
					return 0
				}
				return total + 1
			})
			topology.AddSink(b, "totals", changes.Global(), bolt.Each(func(c running.Change[struct{}, int]) error { totals.add(c.Value); return nil }))
			return in
		}
		afterADeath(t, 6, add)
		assert.Equal(t, 19+26, slices.Max(totals.all()))
	})
}
