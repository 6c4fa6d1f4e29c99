package engine_test

import (
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

var policies = []topology.PoolPolicy{topology.FIFO, topology.EDF, topology.Weighted, topology.Estimated}

// onTarget is 99% of the roots of a modest load.
const onTarget = 792

// poolOf is one worker with so many slots.
func poolOf(slots int, policy topology.PoolPolicy) cluster {
	return cluster{settings: []topology.Setting{topology.Workers(1), topology.Policy(policy)}, tune: func(c *engine.Config) { c.Slots = slots }}
}

// load is an application that offers so many slots of work for 4 s, in two calls of 2 ms for each root.
func load(slots float64, opts ...topology.SpoutOption) func(*topology.Builder) {
	return func(b *topology.Builder) {
		in := topology.AddSpout(b, "in", paced{count: int(1000 * slots), every: time.Duration(float64(4*ms) / slots)}.spout, opts...)
		first := topology.AddBolt(b, "first", in.Shuffle(), taking(2*ms), topology.Parallelism(4))
		topology.AddBolt(b, "second", first.Shuffle(), taking(2*ms), topology.Parallelism(4))
	}
}

func within(d time.Duration) []topology.SpoutOption {
	return []topology.SpoutOption{topology.Live(), topology.Deadline(d)}
}

func TestThePolicySaysWhichApplicationGoesFirst(t *testing.T) {
	// One slot is busy until 1 s. By then each application has one root, of these ages and targets.
	waiting := []struct{ age, target, length time.Duration }{{900 * ms, 4000 * ms, ms}, {10 * ms, 100 * ms, ms}, {300 * ms, 1000 * ms, ms}, {100 * ms, 1000 * ms, 350 * ms}}
	for n, policy := range slices.Concat(policies, policies) {
		want, own := n%len(policies), n >= len(policies) // a root may bring its own deadline
		onFakeClock(t, func(t *testing.T) {
			var order journal[int]
			once := func(b *topology.Builder, at time.Duration, opts ...topology.SpoutOption) stream {
				return topology.AddSpout(b, "in", paced{count: 1, before: func(int) { time.Sleep(at) }}.spout, opts...)
			}
			poolOf(1, policy).start(t, func(b *topology.Builder) {
				topology.AddApplication(b, "busy", func(b *topology.Builder) {
					topology.AddBolt(b, "work", once(b, 990*ms).Shuffle(), taking(10*ms))
				})
				for i, w := range waiting {
					topology.AddApplication(b, fmt.Sprint("app", i), func(b *topology.Builder) {
						sent, usual := false, w.target
						if own {
							usual = time.Minute
						}
						in := topology.AddSpout(b, "in", spout.Of(func(c *spout.Call[int]) error {
							if sent {
								return io.EOF
							}
							time.Sleep(995 * ms)
							c.EmitTimed(i, spout.Timing{Arrival: time.Now().Add(5*ms - w.age), Deadline: w.target})
							sent = true
							return nil
						}), within(usual)...)
						topology.AddSink(b, "work", in.Shuffle(), record(&order), topology.Length(w.length))
					})
				}
			}).finish()
			assert.Equal(t, want, order.all()[0], "%s, own deadlines: %v", policy, own)
		})
	}
}

func TestAFloodDoesNotBreakAnothersTarget(t *testing.T) {
	floods := map[string][]topology.SpoutOption{"tight": within(30 * ms), "loose": within(2 * time.Second), "waiting": nil}
	for _, policy := range policies {
		for name, flood := range floods {
			onFakeClock(t, func(t *testing.T) {
				s := poolOf(2, policy).start(t, func(b *topology.Builder) {
					topology.AddApplication(b, "modest", load(0.8, within(100*ms)...))
					topology.AddApplication(b, "flood", load(5, flood...))
				}).finish()
				assert.GreaterOrEqual(t, s.Applications[0].Ledger.Complete, uint64(onTarget), "%s under %s", name, policy)
				assert.Greater(t, s.Applications[1].Ledger.Complete, uint64(720), "%s under %s gets most of the 1,200 that are left", name, policy)
				assert.Equal(t, s.Ledger, s.Applications[0].Ledger.Plus(s.Applications[1].Ledger))
			})
		}
	}
}

func TestUrgentTuplesOutrankOnlyThoseOfTheirOwnApplication(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		s := poolOf(2, topology.EDF).start(t, func(b *topology.Builder) {
			topology.AddApplication(b, "modest", load(0.8, within(100*ms)...))
			topology.AddApplication(b, "flood", func(b *topology.Builder) {
				in := rankBy(topology.AddSpout(b, "in", paced{count: 4000, every: ms}.spout, topology.Live()), func(int) int { return 100 })
				topology.AddBolt(b, "work", in.Shuffle(), taking(4*ms), topology.Parallelism(4))
			})
		}).finish()
		assert.GreaterOrEqual(t, s.Applications[0].Ledger.Complete, uint64(onTarget))
	})
}

func TestFloodsShareTheSlotsByWeight(t *testing.T) {
	for _, policy := range policies {
		onFakeClock(t, func(t *testing.T) {
			s := poolOf(4, policy).start(t, func(b *topology.Builder) {
				topology.AddApplication(b, "light", load(6, within(50*ms)...))
				topology.AddApplication(b, "heavy", load(6, within(200*ms)...), topology.Weight(3))
			}).finish()
			assert.InEpsilon(t, 1000, s.Applications[0].Ledger.Complete, 0.3, policy)
			assert.InEpsilon(t, 3000, s.Applications[1].Ledger.Complete, 0.3, policy)
		})
	}
}

func TestAnApplicationPanicsAlone(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		s := poolOf(2, topology.EDF).start(t, func(b *topology.Builder) {
			topology.AddApplication(b, "sound", load(0.8, within(100*ms)...))
			topology.AddApplication(b, "bad-bolt", func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", paced{count: 100, every: ms}.spout)
				topology.AddSink(b, "out", in.Shuffle(), bolt.Each(func(int) error { panic("in a bolt") }))
			})
			topology.AddApplication(b, "bad-spout", func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", paced{count: 100, every: ms, before: func(i int) { _ = 1 / (i - 7) }}.spout)
				topology.AddSink(b, "out", in.Shuffle(), discard)
			})
		}).finish()
		assert.GreaterOrEqual(t, s.Applications[0].Ledger.Complete, uint64(onTarget))
		assert.EqualValues(t, 100, s.Applications[1].Ledger.Failed)
		assert.EqualValues(t, 7, s.Applications[2].Ledger.Complete)
		assert.Empty(t, s.Applications[0].Failure+s.Applications[1].Failure)
		assert.Contains(t, s.Applications[2].Failure, "bad-spout.in: panic: runtime error: integer divide by zero")
	})
}
