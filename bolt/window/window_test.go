package window

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

func (v tuple) key() int        { return v.Key }
func (v tuple) time() time.Time { return time.Unix(0, v.At) }

func byID(a, b tuple) int { return a.ID - b.ID }

// bench is a topology of one window bolt that collects ids, between a feed and two taps. Tuples with a
// negative id fail on the way.
type bench struct {
	*topotest.Harness
	feed       *topotest.Feed[tuple]
	results    *topotest.Tap[Result[int, []int]]
	stragglers *topotest.Tap[tuple]
}

// newBench returns in the middle of an epoch, so that each second holds one end. lag is negative for
// windows that are not of event time.
func newBench(h *topotest.Harness, shape Shape, lag time.Duration) *bench {
	s := &bench{h, topotest.NewFeed[tuple](h), topotest.NewTap[Result[int, []int]](), topotest.NewTap[tuple]()}
	h.Start(func(b *topology.Builder) {
		tuples := topology.AddSpout(b, "feed", s.feed.Spout, topology.Guarantee(0), topology.Deadline(10*time.Millisecond), topology.Live())
		if lag >= 0 {
			topology.EventTime(tuples, tuple.time, topology.Watermarks{Lag: lag})
		}
		in := ByKey(topology.AddBolt(b, "check", tuples.Global(), bolt.Map(func(v tuple) (tuple, error) {
			if v.ID < 0 {
				return v, errors.New("it is bad")
			}
			return v, nil
		})), tuple.key)
		if lag >= 0 {
			in = in.EventTime(tuple.time)
		}
		add := func(ids []int, v tuple) []int { return append(ids, v.ID) }
		results, stragglers := Aggregate(b, "window", in, shape, add, listOf[int]().concat, topology.Parallelism(2))
		topology.AddSink(b, "results", results.Global(), s.results.Sink, topology.Shadowed())
		topology.AddSink(b, "stragglers", stragglers.Global(), s.stragglers.Sink)
	})
	h.Advance(time.Second / 2)
	return s
}

// epoch sends tuples, and ends their epoch.
func (s *bench) epoch(tuples ...tuple) {
	s.feed.Send(tuples...)
	s.Advance(time.Second)
}

func (s *bench) seen() (all []seen) {
	for _, r := range s.results.Values() {
		all = append(all, seenOf(r))
	}
	return all
}

func TestEventTimeAndCountsAgreeWithTheModel(t *testing.T) {
	for _, shape := range []Shape{Tumbling(5), Sliding(7, 3).Grace(2), Session(3).Grace(1), TumblingCount(3), SlidingCount(5, 2)} {
		topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
			lag := time.Duration(2)
			if shape.kind == byCount {
				lag = -1
			}
			s, m, random := newBench(h, shape, lag), newModel(shape), rand.New(rand.NewPCG(1, 2))
			var want []seen
			var stragglers []tuple
			var now, horizon int64
			for id := range 300 {
				now += random.Int64N(3)
				v := tuple{ID: id, Key: random.IntN(4), At: now - random.Int64N(2)*random.Int64N(25)}
				if horizon = max(horizon, v.At); !m.put(v) {
					stragglers = append(stragglers, v)
				}
				if s.feed.Send(v); id%10 == 5 {
					s.Advance(time.Second)
					want = append(want, m.close(horizon-int64(lag), false)...)
					require.ElementsMatch(t, want, s.seen(), "%+v", shape)
				}
			}
			s.Drain()
			assert.ElementsMatch(t, append(want, m.close(horizon-int64(lag), true)...), s.seen(), "%+v", shape)
			assert.ElementsMatch(t, stragglers, s.stragglers.Values())
			assert.Equal(t, shape.kind != byCount, len(stragglers) > 0)
			assert.Equal(t, outcome.Ledger{Emitted: 300, Complete: 300}, s.Ledger(), "a window may be longer than the deadline")
		})
	}
}

func TestProcessingTimeAgreesWithTheModel(t *testing.T) {
	// The model goes through a window a nanosecond at a time, so it is given a unit of its own.
	const unit = 100 * time.Millisecond
	for coarse, shape := range map[Shape]Shape{
		Tumbling(15): Tumbling(15 * unit), Sliding(20, 7): Sliding(20*unit, 7*unit), Session(6): Session(6 * unit),
	} {
		topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
			s, m, random := newBench(h, shape, -1), newModel(coarse), rand.New(rand.NewPCG(3, 4))
			for id := range 100 {
				v := tuple{ID: id, Key: random.IntN(3), At: time.Now().UnixNano() / int64(unit)}
				m.put(v)
				s.feed.Send(v)
				s.Advance(time.Duration(random.IntN(5)) * unit)
			}
			s.Advance(3 * time.Second)
			want := m.close(forever, false)
			for i := range want {
				want[i].Start, want[i].End = want[i].Start*int64(unit), want[i].End*int64(unit)
			}
			assert.ElementsMatch(t, want, s.seen(), "they close with no further tuple")
		})
	}
}

func TestALevelCoversTuplesThatWereLostBeforeAnyArrived(t *testing.T) {
	for _, shape := range []Shape{Tumbling(10), Sliding(10, 5), Session(5)} {
		topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
			s := newBench(h, shape, 50)
			s.epoch(tuple{ID: 1, At: 0}, tuple{ID: 1, At: 0}) // a first time counts once it is borne out
			s.epoch(tuple{ID: -1, At: 101}, tuple{ID: -2, At: 102}, tuple{ID: -3, At: 103})
			s.epoch(tuple{ID: 2, At: 104})
			s.epoch(tuple{ID: 3, At: 200})
			s.epoch(tuple{ID: 4, At: 300})
			s.Drain()
			levels := map[int]float64{}
			for _, r := range s.results.Results() {
				levels[r.Value.Value[0]] = r.Level
			}
			assert.InDelta(t, 2.0/5, levels[2], 1e-9, "the epochs from that of the lost tuples to that of the close")
			assert.Equal(t, 1.0, levels[4], "a later window is not marked down")
		})
	}
}

func TestALevelCoversTuplesThatWereShed(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		s := newBench(h, Tumbling(10), 0)
		s.epoch(tuple{At: 0}, tuple{At: 0})
		s.feed.SendTimed(spout.Timing{Arrival: time.Now().Add(-time.Second)}, tuple{ID: 1, At: 11})
		s.epoch(tuple{At: 1})
		s.epoch(tuple{ID: 2, At: 12})
		s.Drain()
		require.EqualValues(t, 1, s.Ledger().Shed)
		last := s.results.Results()[1]
		assert.Equal(t, []int{2}, last.Value.Value)
		assert.InDelta(t, 2.0/3, last.Level, 1e-9)
	})
}

func TestChainedWindowsMissNothingAndKeepTheLevel(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		type count = Result[int, int64]
		feed, sums, stragglers := topotest.NewFeed[tuple](h), topotest.NewTap[Result[struct{}, int64]](), topotest.NewTap[count]()
		h.Start(func(b *topology.Builder) {
			tuples := topology.EventTime(topology.AddSpout(b, "feed", feed.Spout, topology.Guarantee(0)), tuple.time, topology.Watermarks{})
			key := func(v tuple) int { return v.Key }
			at := func(v tuple) time.Time {
				if v.ID == 0 {
					return time.Time{}
				}
				return v.time()
			}
			counts, _ := Count(b, "tens", ByKey(tuples, key).EventTime(at), Tumbling(10), topology.Parallelism(3))
			add := func(sum int64, c count) int64 { return sum + c.Value }
			hundreds, missed := Aggregate(b, "hundreds", Global(counts).EventTime(count.Time), Tumbling(100), add, nil)
			topology.AddSink(b, "sums", hundreds.Global(), sums.Sink, topology.Shadowed())
			topology.AddSink(b, "stragglers", missed.Global(), stragglers.Sink)
		})
		for id := range 150 {
			if feed.Send(tuple{ID: id, Key: id % 7, At: int64(id)}); id%20 == 0 {
				h.Advance(time.Second)
			}
		}
		h.Drain()
		got := sums.Results()
		require.Len(t, got, 2)
		assert.Equal(t, []int64{99, 50}, []int64{got[0].Value.Value, got[1].Value.Value})
		assert.InDelta(t, 100.0/101, got[0].Level, 1e-9)
		assert.Empty(t, stragglers.Values())
		assert.Contains(t, h.Errors()["tens"][0], "the event time \"0001-01-01T00:00:00Z\" is not in the years 1800 to 2199")
	})
}

func TestAnAddThatFailsLeavesItsWindowAsItWas(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		type set = map[string]bool
		feed, tap := topotest.NewFeed[string](h), topotest.NewTap[Result[struct{}, set]]()
		add := func(words set, word string) set {
			if words == nil {
				words = set{}
			}
			if words[word] = true; word == "bad" {
				panic("halfway")
			}
			return words
		}
		h.Start(func(b *topology.Builder) {
			sets, _ := Aggregate(b, "distinct", Global(topology.AddSpout(b, "feed", feed.Spout)), TumblingCount(3), add, nil)
			topology.AddSink(b, "tap", sets.Global(), tap.Sink)
		})
		feed.Send("a", "bad", "b", "a")
		h.Drain()
		require.Len(t, tap.Values(), 1)
		assert.Equal(t, []string{"a", "b"}, slices.Sorted(maps.Keys(tap.Values()[0].Value)))
	})
}

func TestAMergeThatPanicsCostsOnlyItsWindow(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed, tap := topotest.NewFeed[tuple](h), topotest.NewTap[Result[int, int]]()
		add := func(sum int, v tuple) int { return sum + v.ID }
		merge := func(a, b int) int {
			if b < 0 {
				panic("negative")
			}
			return a + b
		}
		h.Start(func(b *topology.Builder) {
			in := ByKey(topology.AddSpout(b, "feed", feed.Spout, topology.Guarantee(0)), tuple.key)
			sums, _ := Aggregate(b, "sum", in, SlidingCount(2, 1), add, merge)
			topology.AddSink(b, "tap", sums.Global(), tap.Sink, topology.Shadowed())
		})
		feed.Send(tuple{Key: 1, ID: 1}, tuple{Key: 2, ID: -1}, tuple{Key: 3, ID: 3})
		h.Advance(2500 * time.Millisecond)
		feed.Send(tuple{Key: 1, ID: 10})
		h.Advance(2500 * time.Millisecond)
		var sums []int
		for _, r := range tap.Values() {
			sums = append(sums, r.Value)
		}
		assert.ElementsMatch(t, []int{1, 3, 11}, sums)
		for _, got := range tap.Results() {
			assert.Less(t, got.Level, 1.0)
		}
	})
}

func TestAJoinAgreesWithNestedLoops(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feeds := [2]*topotest.Feed[tuple]{topotest.NewFeed[tuple](h), topotest.NewFeed[tuple](h)}
		tap, stragglers := topotest.NewTap[Result[int, Joined[tuple, tuple]]](), topotest.NewTap[Either[tuple, tuple]]()
		h.Start(func(b *topology.Builder) {
			input := func(name string, feed *topotest.Feed[tuple]) Input[int, tuple] {
				tuples := topology.EventTime(topology.AddSpout(b, name, feed.Spout), tuple.time, topology.Watermarks{IdleAfter: time.Hour})
				return ByKey(tuples, tuple.key).EventTime(tuple.time)
			}
			joined, missed := Join(b, "join", input("left", feeds[0]), input("right", feeds[1]), Sliding(20, 10), topology.Parallelism(2))
			topology.AddSink(b, "tap", joined.Global(), tap.Sink, topology.Shadowed())
			topology.AddSink(b, "stragglers", missed.Global(), stragglers.Sink)
		})
		// All of the left comes first, so its windows must wait for the right's watermark.
		var sent [2][]tuple
		random := rand.New(rand.NewPCG(5, 6))
		for side, feed := range feeds {
			for id := range 100 {
				sent[side] = append(sent[side], tuple{ID: id, Key: random.IntN(9), At: int64(id)})
				if feed.Send(sent[side][id]); id%10 == 9 {
					h.Advance(time.Second)
				}
			}
		}
		feeds[1].Send(tuple{At: 5})
		h.Drain()

		var want, got [][2]tuple
		for _, l := range sent[0] {
			for _, r := range sent[1] {
				for start := int64(-10); start < 100; start += 10 {
					if l.Key == r.Key && min(l.At, r.At) >= start && max(l.At, r.At) < start+20 {
						want = append(want, [2]tuple{l, r})
					}
				}
			}
		}
		for _, result := range tap.Values() {
			for l, r := range result.Value.Pairs() {
				got = append(got, [2]tuple{l, r})
			}
		}
		assert.ElementsMatch(t, want, got)
		assert.Equal(t, []Either[tuple, tuple]{{Right: &tuple{At: 5}}}, stragglers.Values())
	})
}

func TestWhatIsWrongIsRefusedAtBuildTime(t *testing.T) {
	type builder = *topology.Builder
	type input = Input[int, tuple]
	count := func(shape Shape) func(builder, input, input) {
		return func(b builder, timed, _ input) { Count(b, "w", timed, shape) }
	}
	untimed := func(shape Shape) func(builder, input, input) {
		return func(b builder, _, plain input) { Count(b, "w", plain, shape) }
	}
	for problem, add := range map[string]func(b builder, timed, plain input){
		"have no shape":              count(Shape{}),
		"size is 0s":                 count(Tumbling(0)),
		"size is -1s":                count(Sliding(-time.Second, time.Second)),
		"at most ten years":          count(Tumbling(1 << 62)),
		"gap is 0s":                  count(Session(0)),
		"slide by 0s":                count(Sliding(time.Second, 0)),
		"slide by 2s":                count(Sliding(time.Second, 2*time.Second)),
		"in more than 16384 windows": count(Sliding(time.Hour, time.Millisecond)),
		"grace period is -1s":        count(Tumbling(1).Grace(-time.Second)),
		"offset is":                  count(Tumbling(1).Offset(-1 << 63)),
		"have an offset":             count(Session(1).Offset(1)),
		"go by arrival":              count(TumblingCount(1)),
		"size is 0 tuples":           untimed(TumblingCount(0)),
		"slide by 3 tuples":          untimed(SlidingCount(2, 3)),
		"but no event time":          untimed(Tumbling(1).Grace(1)),
		"late by -1s":                count(Tumbling(1).Late(-time.Second)),
		"remove Late":                untimed(Tumbling(1).Late(1)),
		"come every 1µs":             count(Tumbling(1).Early(time.Microsecond)),
		"have no early results":      untimed(TumblingCount(1).Early(time.Second)),
		"has no time zone":           count(Calendar(Day, nil)),
		"may differ between hosts":   count(Calendar(Day, time.Local)),
		"unit is Unit(0)":            count(Calendar(0, time.UTC)),
		"keeps the top 0":            func(b builder, timed, _ input) { Top(b, "w", timed, Tumbling(1), 0, byID) },
		"compare function is nil":    func(b builder, timed, _ input) { Top(b, "w", timed, Tumbling(1), 1, nil) },
		"value function is nil":      func(b builder, timed, _ input) { Distinct[int, tuple, int](b, "w", timed, Tumbling(1), nil) },
		"and then count again": func(b builder, _, plain input) {
			Distinct(b, "w", plain, TumblingCount(9), tuple.key, topology.ExpireAfter(time.Hour))
		},
		`twice, since "early" emits`: func(b builder, timed, _ input) {
			counts, _ := Count(b, "early", timed, Tumbling(1).Early(time.Second))
			mapped := topology.AddBolt(b, "map", counts.Global(), bolt.Map(func(Result[int, int64]) (int, error) { return 1, nil }))
			Count(b, "w", Global(mapped), Tumbling(1))
		},
		"no watermark would close": func(b builder, _, plain input) { Count(b, "w", plain.EventTime(tuple.time), Tumbling(1)) },
		"time function is nil":     func(b builder, timed, _ input) { Count(b, "w", timed.EventTime(nil), Tumbling(1)) },
		"only one of its inputs":   func(b builder, timed, plain input) { Join(b, "w", timed, plain, Tumbling(1)) },
		"need a merge function": func(b builder, timed, _ input) {
			Aggregate(b, "w", timed, Session(1), func(n int, _ tuple) int { return n + 1 }, nil)
		},
		"add function is nil": func(b builder, timed, _ input) {
			Aggregate(b, "w", timed, Tumbling(1), nil, func(a, b int) int { return a + b })
		},
	} {
		_, err := topology.Build("test", func(b builder) {
			source := topotest.NewFeed[tuple](nil).Spout
			timed := topology.EventTime(topology.AddSpout(b, "timed", source), tuple.time, topology.Watermarks{})
			add(b, ByKey(timed, tuple.key).EventTime(tuple.time), ByKey(topology.AddSpout(b, "plain", source), tuple.key))
		})
		assert.ErrorContains(t, err, `"w": `)
		assert.ErrorContains(t, err, problem)
	}
}
