package history

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/observe/stats"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
)

var start = time.Unix(1e9, 0).UTC()

// counted returns the figures of a spout and a sink, whose complete roots took 1 ms and whose expired ones 1 s.
func counted(complete, expired uint64) *stats.Snapshot {
	ledger := outcome.Ledger{Emitted: complete + expired, Complete: complete, Expired: expired}
	tally := perfguard.Tally{Roots: complete + expired, Shortfall: float64(expired)}
	return &stats.Snapshot{
		Ledger: ledger, Tally: tally, Latency: stats.Histogram{{UpTo: time.Millisecond, Count: complete}, {UpTo: time.Second, Count: expired}},
		Components: []stats.Component{
			{Roots: stats.Roots{Ledger: ledger, Tally: tally}},
			{Misses: outcome.Ledger{Expired: expired}, Released: complete, Withheld: expired},
		},
	}
}

func TestMissesLeaveTheRecentFiguresAfterAMinute(t *testing.T) {
	r := NewRecorder(start)
	for second := range uint64(60) {
		r.Read(counted(second, 41), time.Second)
	}
	recent := r.Recent(nil)
	assert.Equal(t, Window, recent.Span)
	assert.InDelta(t, 0.59, recent.Components[0].Roots.Tally.Level(), 1e-9)
	assert.Equal(t, Component{Misses: outcome.Ledger{Expired: 41}, Released: 59, Withheld: 41}, recent.Components[1])
	assert.Equal(t, Quantiles{P50: time.Millisecond, P90: time.Second, P99: time.Second, Max: time.Second}, recent.Latency)

	r.Read(counted(60, 41), time.Second)
	recent = r.Recent(nil)
	assert.Equal(t, 56*time.Second, recent.Span)
	assert.Equal(t, outcome.Ledger{Emitted: 56, Complete: 56}, recent.Ledger)
	assert.Equal(t, time.Millisecond, recent.Latency.Max)
}

func TestSlowReadingsDoNotStretchTheMinute(t *testing.T) {
	r := NewRecorder(start)
	for i := range uint64(100) {
		r.Read(counted(4*i, 0), 4*time.Second)
	}
	recent := r.Recent(nil)
	assert.Equal(t, 56*time.Second, recent.Span)
	assert.EqualValues(t, 56, recent.Ledger.Complete)
}

func TestARewindTakesNothingBack(t *testing.T) {
	r := NewRecorder(start)
	for _, s := range []*stats.Snapshot{counted(10, 4), counted(6, 0), counted(9, 0)} {
		r.Read(s, time.Second)
	}
	assert.Equal(t, outcome.Ledger{Emitted: 17, Complete: 13, Expired: 4}, r.Recent(nil).Ledger)

	// One spout is rewound by 9 while another loses 5.
	r.Cut(start.Add(Step), nil)
	r.Read(counted(0, 5), time.Second)
	assert.Zero(t, r.Open(start.Add(2*Step), nil).Level)
}

func TestOnlyARecentDeathLeavesTheLevelUncounted(t *testing.T) {
	r, s := NewRecorder(start), counted(1, 0)
	s.Tally.Uncounted = true
	for range 61 {
		r.Read(s, time.Second)
	}
	assert.True(t, r.Cut(start.Add(Window), nil).Point.Uncounted)
	assert.False(t, r.Recent(nil).Tally.Uncounted)

	death := []Event{{Kind: WorkerDied, Uncounted: []int{0}}}
	recent := r.Recent(death)
	assert.True(t, recent.Tally.Uncounted && recent.Components[0].Roots.Tally.Uncounted && r.Open(start.Add(2*Window), death).Uncounted)
	assert.Equal(t, 1, recent.Restarts)
	assert.Empty(t, r.Recent(nil).Components, "the recorder is unchanged")
}

func TestPointsAddUpUnderAnyLeaders(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var log Log
		var complete, expired uint64
		r, now := NewRecorder(start), start
		cut := func() {
			if e := r.Cut(now, nil); !e.Point.Idle() {
				require.True(t, log.Append(e))
				require.False(t, log.Append(e))
			}
		}
		for range rapid.IntRange(1, 80).Draw(t, "readings") {
			after := time.Duration(rapid.IntRange(1, 20).Draw(t, "seconds")) * time.Second
			now, complete, expired = now.Add(after), complete+rapid.Uint64Max(2).Draw(t, "complete"), expired+rapid.Uint64Max(1).Draw(t, "expired")
			if rapid.IntRange(0, 9).Draw(t, "leader") == 0 {
				r = TakeOver(&log, start)
			}
			r.Read(counted(complete, expired), after)
			if r.Due(now) {
				cut()
			}
		}
		now = now.Add(time.Second)
		cut()
		var sum outcome.Ledger
		at := start
		for _, p := range log.Between(start, now) {
			require.Equal(t, at, p.At.Add(-p.Span), "the points leave a gap")
			sum, at = sum.Plus(p.Ledger), p.At
		}
		require.Equal(t, now, at)
		require.Equal(t, counted(complete, expired).Ledger, sum)
	})
}

func TestALogStaysWithinItsStatedBound(t *testing.T) {
	var log Log
	busy := outcome.Ledger{Emitted: 9_999_999, Complete: 9_000_000, Expired: 999_999}
	add := func(at time.Time) {
		log.Append(Entry{Point: Point{At: at, Span: Step, Ledger: busy, Level: 0.9000001, Latency: Quantiles{1e7, 1e8, 1e8, 1e9}, Released: 9_000_000}})
	}
	for i := range 3 * MaxPoints {
		add(start.Add(time.Duration(i) * (Step/2 + 1)))
	}
	assert.Len(t, log.Points, MaxPoints)
	assert.Less(t, int(reflect.TypeFor[Point]().Size())*cap(log.Points), 100_000)
	stored, err := json.Marshal(log)
	require.NoError(t, err)
	assert.Less(t, len(stored), 125_000)

	add(start.Add(100 * Horizon))
	assert.Len(t, log.Points, 1, "the others are beyond the horizon")
	assert.LessOrEqual(t, len(log.Between(start, start.Add(100*Horizon))), MaxPoints+1)
	add(start)
	assert.Equal(t, start, log.Points[0].At, "the clock was set back")
	assert.Len(t, log.Points, 1)
}

func TestACrashLoopPushesOutOnlyItsOwnEvents(t *testing.T) {
	var timeline Timeline
	timeline.Add(Event{Topology: "quiet", Seq: 7})
	timeline.Add(Event{Kind: NodeDown, Seq: 7})
	for range MaxEventsPerName + 5 {
		timeline.Add(Event{Topology: "loop"})
	}
	assert.Len(t, timeline, MaxEventsPerName+2)
	for i := range MaxEvents {
		timeline.Add(Event{Topology: fmt.Sprint("job", i%20)})
	}
	assert.Len(t, timeline, MaxEvents)
	assert.Equal(t, []Event{{Topology: "quiet", Seq: 7}, {Kind: NodeDown, Seq: 8}}, timeline.Select(Filter{Topology: "quiet"}))
}

func TestAFilterKeepsTheClustersEvents(t *testing.T) {
	var timeline Timeline
	for i, e := range []Event{{Topology: "a", Run: "a1"}, {}, {Topology: "b", Run: "b1"}, {Topology: "a", Run: "a2"}} {
		e.Seq, e.At = 1, start.Add(time.Duration(i)*time.Second)
		timeline.Add(e)
	}
	for f, want := range map[Filter][]uint64{
		{}: {1, 2, 3, 4}, {Topology: "a"}: {1, 2, 4}, {Topology: "a", Run: "a2"}: {2, 4}, {After: 2}: {3, 4}, {After: 4}: nil,
		{Since: start.Add(time.Second)}: {2, 3, 4},
	} {
		var chosen []uint64
		for _, e := range timeline.Select(f) {
			chosen = append(chosen, e.Seq)
		}
		assert.Equal(t, want, chosen, "%+v", f)
	}
	assert.Len(t, timeline.Latest("a1", start.Add(-1)), 1)
	assert.Empty(t, timeline.Latest("a1", start))
}

func TestAnEventsTextIsOneShortLine(t *testing.T) {
	assert.Equal(t, "red  [31m", oneLine("red \x1b[31m\nforged"))
	assert.Equal(t, strings.Repeat("é", MaxText/2)+"...", oneLine(strings.Repeat("é", MaxText)))
}

// numbers returns each number in v.
func numbers(v reflect.Value) (all []reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			all = append(all, numbers(field)...)
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			all = append(all, numbers(v.Index(i))...)
		}
	case reflect.Map:
		all = append(all, v.MapIndex(reflect.ValueOf("hits")))
	default:
		all = append(all, v)
	}
	return all
}

// It finds the fields by reflection, so that one which the meter forgets fails the test.
func TestEachTotalIsTheSumOfItsRises(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var m Meter
		var sum, last uint64
		for _, n := range rapid.SliceOfN(rapid.Uint64Max(9), 1, 8).Draw(t, "readings") {
			reading := Totals{Components: []ComponentTotals{{Custom: map[string]uint64{"hits": n}}}, Applications: make([]RootTotals, 1)}
			for _, v := range slices.DeleteFunc(numbers(reflect.ValueOf(&reading).Elem()), func(v reflect.Value) bool { return !v.CanSet() }) {
				v.Set(reflect.ValueOf(n).Convert(v.Type()))
			}
			m.Read(reading)
			require.False(t, m.Differs(&reading))
			sum, last = sum+max(n, last)-last, n
		}
		for _, v := range numbers(reflect.ValueOf(m.Totals)) {
			require.Equal(t, sum, v.Convert(reflect.TypeFor[uint64]()).Uint())
		}
	})
}

func TestTotalsKeepACounterThatAReadingLacks(t *testing.T) {
	var m Meter
	with := func(hits uint64) Totals {
		return TotalsOf(&stats.Snapshot{Components: []stats.Component{{Counters: map[string]uint64{"hits": hits}}}})
	}
	m.Read(with(5))
	earlier := m.Totals
	m.Read(Totals{})
	m.Read(with(2))
	assert.Equal(t, map[string]uint64{"hits": 7}, m.Totals.Component(0).Custom)
	assert.Equal(t, map[string]uint64{"hits": 5}, earlier.Component(0).Custom)
}
