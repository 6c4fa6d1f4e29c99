package engine_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/ingest/partition"
	"github.com/gale-stream/gale/internal/observe/explain"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/observe/story"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// burst emits the numbers below count at once, each with its own timing.
type burst struct {
	count   int
	timing  func(int) spout.Timing
	observe func(spout.Root[int])
}

func (b burst) Next(c *spout.Call[int]) error {
	for i := range b.count {
		c.EmitTimed(i, b.timing(i))
	}
	return io.EOF
}

func (b burst) spout() burst { return b }

type observedBurst struct{ burst }

func (b observedBurst) Observe(r spout.Root[int]) { b.observe(r) }

func named(i int) spout.Timing { return spout.Timing{ID: fmt.Sprint("order-", i)} }

// stories returns a function that explains the roots with an id, of those that have ended so far.
func (r *run) stories() func(id string) []explain.NamedRoot {
	var archive story.Archive
	for i, w := range r.Workers() {
		for b := w.Stories().Take(strings.Clone); b != nil; b = w.Stories().Take(strings.Clone) {
			archive.Add("run", fmt.Sprint(i), b)
		}
	}
	built := (*engine.Program)(r.built).Spec()
	return func(id string) []explain.NamedRoot {
		records, _ := archive.Find("run", story.KeyOf(id), explain.MaxNamed)
		return explain.Named(&built, &stats.Snapshot{}, "run", records)
	}
}

func componentsOf(steps []explain.Step) (names []string) {
	for _, s := range steps {
		names = append(names, s.Component)
	}
	return names
}

func TestEveryMissWithAnIdAndEveryFollowedRootHasOneStory(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		const count = 2000
		fails, followed := func(i int) bool { return i%7 == 0 }, func(i int) bool { return i%3 == 0 }
		source := burst{count: count, timing: func(i int) spout.Timing { return spout.Timing{ID: named(i).ID, Follow: followed(i)} }}
		r := cluster{}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", source.spout)
			checked := topology.AddBolt(b, "check", in.Shuffle(), bolt.Map(func(i int) (int, error) {
				if fails(i) {
					return 0, fmt.Errorf("%d is unlucky", i)
				}
				return i, nil
			}))
			topology.AddSink(b, "out", checked.Shuffle(), discard)
		})
		r.finish()
		find, without := r.stories(), 0
		for i := range count {
			roots := find(named(i).ID)
			if !fails(i) && !followed(i) {
				require.Empty(t, roots, i)
				continue
			}
			require.Len(t, roots, 1, i)
			root, way := roots[0], []string{"in", "check", "out"}
			if fails(i) {
				way = way[:2]
				require.Equal(t, fmt.Sprint(i, " is unlucky"), root.Error)
			}
			require.Equal(t, fails(i), root.Outcome == outcome.Failed, i)
			require.Equal(t, followed(i), root.Followed, i)
			if followed(i) || i < 50 || len(root.Steps) > 0 {
				require.Equal(t, way, componentsOf(root.Steps), i)
			} else {
				without++
				require.Contains(t, root.Note, "no waterfall")
			}
		}
		assert.Greater(t, without, 100, "ids alone must not have all roots traced")
	})
}

func TestLateAndShedRootsHaveStoriesThatAddUpToTheLedger(t *testing.T) {
	for name, options := range map[string][]topology.SpoutOption{"waiting": nil, "live": {topology.Live()}} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				const count = 600
				r := cluster{}.start(t, func(b *topology.Builder) {
					in := topology.AddSpout(b, "in", burst{count: count, timing: named}.spout, append(options, topology.Deadline(5*ms))...)
					topology.AddSink(b, "out", topology.AddBolt(b, "slow", in.Shuffle(), taking(3*ms)).Shuffle(), discard)
				})
				ledger := r.finish().Ledger
				require.Positive(t, ledger.Late+ledger.Shed)
				find, told := r.stories(), outcome.Ledger{Emitted: count, Complete: ledger.Complete}
				for i := range count {
					for _, root := range find(named(i).ID) {
						told.Add(root.Outcome, 1)
					}
				}
				assert.Equal(t, ledger, told)
			})
		})
	}
}

func TestObserveIsToldEachIdButOneThatIsNotAllowed(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		ids := []string{"a", "", strings.Repeat("x", spout.MaxID), strings.Repeat("x", spout.MaxID+1), "\xff", "a", ""}
		seen := make([]string, len(ids))
		source := burst{
			count: len(ids), timing: func(i int) spout.Timing { return spout.Timing{ID: ids[i]} },
			observe: func(r spout.Root[int]) { seen[r.Value] = r.ID },
		}
		r := cluster{}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", func() observedBurst { return observedBurst{source} })
			topology.AddSink(b, "out", in.Shuffle(), bolt.Each(func(int) error { return errors.New("no") }))
		})
		r.finish()
		assert.Equal(t, []string{"a", "", ids[2], "", "", "a", ""}, seen)
		assert.Len(t, r.stories()("a"), 2)
	})
}

func TestARootInFlightWhenItsWorkerStopsIsLost(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := cluster{}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", burst{count: 1, timing: named}.spout)
			topology.AddSink(b, "out", in.Shuffle(), bolt.Of(func(c *bolt.SinkCall, _ int) error { <-c.Context().Done(); return nil }))
		})
		time.Sleep(time.Second)
		assert.Empty(t, r.stories()("order-0"))
		r.Close()
		roots := r.stories()("order-0")
		require.Len(t, roots, 1)
		assert.Equal(t, outcome.Lost, roots[0].Outcome)
		assert.Contains(t, roots[0].Note, "its waterfall ends there")
	})
}

func TestARequestThatAFullPortHasTurnedAwayHasAStory(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := cluster{}.start(t, func(b *topology.Builder) {
			topology.AddSink(b, "out", topology.AddSpout(b, "in", spout.Of(func(c *spout.Call[int]) error {
				full := partition.Notice{Outcome: outcome.Shed, Records: 2, Cause: errors.New("full"), Labels: []trace.Label{{ID: "last"}}}
				(*call.Source[int])(c).Notify(full)
				return io.EOF
			}), topology.Live()).Shuffle(), discard)
		})
		r.finish()
		roots := r.stories()("last")
		require.Len(t, roots, 1)
		assert.Equal(t, outcome.Shed, roots[0].Outcome)
		assert.Equal(t, "full", roots[0].Error)
	})
}
