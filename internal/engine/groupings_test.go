package engine_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

type stream = topology.Stream[int]

// deal sends 0 to 299 to three tasks, and returns what each task got.
func deal(t *testing.T, grouping func(stream) topology.Input[int]) (got [3][]int) {
	topotest.Run(t, func(_ *testing.T, h *topotest.Harness) {
		tap := topotest.NewTap[int]()
		h.Start(func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", spout.Values(numbers(300)...))
			aimed := topology.AddBolt(b, "aim", in.Global(), bolt.Of(func(c *bolt.Call[int], n int) error {
				c.EmitTo(n/100, n)
				return nil
			}))
			topology.AddSink(b, "out", grouping(aimed), tap.Sink, topology.Parallelism(3))
		})
		h.Wait()
		for _, r := range tap.Results() {
			got[r.Task] = append(got[r.Task], r.Value)
		}
	})
	for _, values := range got {
		if len(values) > 0 {
			assert.IsIncreasing(t, values, "tuples between two tasks keep their order")
		}
	}
	return got
}

// spread returns, for each key, how many tasks got a number with that remainder.
func spread(got [3][]int, keys int) []int {
	tasks := make([]int, keys)
	for _, values := range got {
		seen := map[int]bool{}
		for _, n := range values {
			if !seen[n%keys] {
				seen[n%keys] = true
				tasks[n%keys]++
			}
		}
	}
	return tasks
}

func TestGroupings(t *testing.T) {
	all := numbers(300)
	assert.Equal(t, [3][]int{all, all, all}, deal(t, stream.All))
	assert.Equal(t, [3][]int{all}, deal(t, stream.Global))
	assert.Equal(t, [3][]int{all[:100], all[100:200], all[200:]}, deal(t, stream.Direct))
	assert.Equal(t, [3][]int{all[200:], all[100:200], all[:100]}, deal(t, func(s stream) topology.Input[int] {
		return s.Custom(func(n, tasks int) int { return tasks - 1 - n/100 })
	}))

	inTurn := deal(t, stream.RoundRobin)
	assert.Equal(t, []int{1, 1, 1}, spread(inTurn, 3))
	assert.Len(t, inTurn[0], 100)

	shuffled := deal(t, stream.Shuffle)
	assert.ElementsMatch(t, all, append(append(shuffled[0], shuffled[1]...), shuffled[2]...))

	byKey := deal(t, func(s stream) topology.Input[int] { return topology.ByKey(s, func(n int) int { return n % 10 }) })
	assert.Equal(t, []int{1, 1, 1, 1, 1, 1, 1, 1, 1, 1}, spread(byKey, 10))
	assert.Less(t, len(byKey[0]), 300)

	hot := deal(t, func(s stream) topology.Input[int] { return topology.PartialKey(s, func(int) string { return "hot" }) })
	assert.Equal(t, []int{2}, spread(hot, 1))
}

func TestAGroupingThatGoesWrongFailsOneRoot(t *testing.T) {
	for want, grouping := range map[string]func(stream) topology.Input[int]{
		"task 7 of out, which has tasks 0 to 1": func(s stream) topology.Input[int] {
			return s.Custom(func(n, _ int) int { return 7 * (1 - n) })
		},
		"divide by zero": func(s stream) topology.Input[int] {
			return topology.ByKey(s, func(n int) int { return 1 / n })
		},
		"need EmitTo": stream.Direct,
	} {
		topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
			feed := topotest.NewFeed[int](h)
			h.Start(func(b *topology.Builder) {
				out := topology.AddBolt(b, "bolt", topology.AddSpout(b, "in", feed.Spout).Shuffle(), bolt.Of(func(c *bolt.Call[int], n int) error {
					if n == 0 {
						c.Emit(n)
					} else {
						c.EmitTo(1, n)
					}
					return nil
				}))
				topology.AddSink(b, "before", out.Shuffle(), discard)
				topology.AddSink(b, "out", grouping(out), discard, topology.Parallelism(2))
			})
			feed.Send(0)
			feed.Send(1)
			require.Equal(t, []outcome.Outcome{outcome.Failed, outcome.Complete}, feed.Outcomes())
			assert.Contains(t, feed.Roots()[0].Error, want)
		})
	}
}

func TestShuffleMovesAwayFromASlowTask(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var tasks journal[int]
		cluster{tune: func(c *engine.Config) { c.Slots = 4 }}.start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", paced{count: 5000, every: ms / 2}.spout, topology.Live(), topology.Deadline(time.Second))
			topology.AddSink(b, "work", in.Shuffle(), func() *uneven { return &uneven{tasks: &tasks} }, topology.Parallelism(4))
		}).finish()

		var got [4]int
		for _, task := range tasks.all() {
			got[task]++
		}
		assert.Len(t, tasks.all(), 5000, "a fair quarter would be five times what the slow task can do")
		assert.Less(t, got[1], 300, "%v", got)
	})
}

// uneven takes 1 ms, and ten times that in task 1, which shares the spout's worker.
type uneven struct {
	index int
	tasks *journal[int]
}

func (u *uneven) Open(_ context.Context, t bolt.Task) error {
	u.index = t.Index
	return nil
}

func (u *uneven) Execute(*bolt.SinkCall, int) error {
	if time.Sleep(ms); u.index == 1 {
		time.Sleep(9 * ms)
	}
	u.tasks.add(u.index)
	return nil
}

func TestSeveralOutputsAndSpouts(t *testing.T) {
	const (
		negative bolt.Output[string] = "negative"
		unread   bolt.Output[bool]   = "unread"
	)
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		main, side := topotest.NewTap[int](), topotest.NewTap[string]()
		h.Start(func(b *topology.Builder) {
			one, other := topology.AddSpout(b, "one", spout.Values(1, -2, 0)), topology.AddSpout(b, "other", spout.Values(3))
			signs := topology.AddBolt(b, "sign", topology.Merge(one.Shuffle(), other.Shuffle()), bolt.Of(func(c *bolt.Call[int], n int) error {
				unread.Emit(c, true)
				if n > 0 {
					c.Emit(n)
					return nil
				}
				negative.Emit(c, "minus")
				if n == 0 {
					return errors.New("zero has no sign")
				}
				return nil
			}))
			topology.Output(signs, unread)
			topology.AddSink(b, "main", signs.Shuffle(), main.Sink)
			topology.AddSink(b, "side", topology.Output(signs, negative).Shuffle(), side.Sink)
		})
		h.Wait()
		assert.ElementsMatch(t, []int{1, 3}, main.Values())
		assert.Equal(t, []string{"minus"}, side.Values(), "a failed call's emits are discarded")
		assert.Equal(t, outcome.Ledger{Emitted: 4, Complete: 3, Failed: 1}, h.Ledger())
	})
}

func TestATupleOverTheSizeLimitFailsAlone(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed, tap := topotest.Bolt(h, bolt.Map(func(n int) ([]byte, error) { return make([]byte, n), nil }), nil)
		feed.Send(10, 4<<20+1, 3<<20)
		assert.Equal(t, outcome.Ledger{Emitted: 3, Complete: 2, Failed: 1}, h.Ledger())
		require.Len(t, tap.Values(), 2)
		assert.Len(t, tap.Values()[1], 3<<20)
		require.Len(t, h.Errors()["bolt"], 1)
		assert.Contains(t, h.Errors()["bolt"][0], "4 MiB")
	})
}

// picky does not decode when it is negative.
type picky struct{ n int8 }

func (p picky) MarshalBinary() ([]byte, error) { return []byte{byte(p.n)}, nil }

func (p *picky) UnmarshalBinary(data []byte) error {
	if p.n = int8(data[0]); p.n < 0 {
		return errors.New("too negative")
	}
	return nil
}

func TestATupleThatDoesNotDecodeFailsAlone(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed, tap := topotest.Bolt(h, pass[picky](), nil)
		feed.Send(picky{1}, picky{-1}, picky{2})
		assert.Equal(t, []picky{{1}, {2}}, tap.Values())
		assert.Equal(t, outcome.Ledger{Emitted: 3, Complete: 2, Failed: 1}, h.Ledger())
		assert.Contains(t, h.Errors()["bolt"][0], "too negative")
	})
}

func TestALevelOutOfRangeFailsTheCall(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed, _ := topotest.Bolt(h, bolt.Of(func(c *bolt.Call[int], level float64) error {
			c.Achieved(level)
			return nil
		}), nil)
		feed.Send(95, -0.1, math.NaN())
		assert.Equal(t, outcome.Ledger{Emitted: 3, Failed: 3}, h.Ledger())
	})
}

func TestAPanicShowsTheUsersFrames(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed, tap := topotest.Bolt(h, bolt.Map(func(n int) (int, error) { return 6 / n, nil }), nil)
		feed.Send(0)
		feed.Send(2)
		failed := feed.Roots()[0]
		assert.Equal(t, "bolt", failed.Component)
		assert.Regexp(t, `^panic: .*divide by zero\n.*TestAPanicShowsTheUsersFrames.*groupings_test.go:\d+\)$`, failed.Error)
		assert.Equal(t, []int{3}, tap.Values())
	})
}
