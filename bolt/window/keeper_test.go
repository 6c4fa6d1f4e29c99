package window

import (
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/bolt"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

// rig is a keeper of ids, with its state and its results.
type rig[S, A any] struct {
	keeper[int, int, S, A]
	memory  *memory[open[S]]
	wall    int64
	results []covering[A]
}

type covering[A any] struct {
	Result[int, A]
	first uint64
}

// aggregate is a fold, with its definition.
type aggregate[S, A any] struct {
	fold func(entries *map[mapKey]any) fold[int, int, S, A]
	// want returns the value of the sorted ids, and tidy puts a value in that order.
	want func(ids []int) A
	tidy func(A) A
}

func same[A any](a A) A      { return a }
func sorted(ids []int) []int { return slices.Sorted(slices.Values(ids)) }
func byRest(a, b int) int    { return a%7 - b%7 }

var (
	counts = aggregate[int64, int64]{
		func(*map[mapKey]any) fold[int, int, int64, int64] { return counting[int, int]{} },
		func(ids []int) int64 { return int64(len(ids)) }, same[int64],
	}
	lists = aggregate[[]int, []int]{
		func(all *map[mapKey]any) fold[int, int, []int, []int] {
			return &gathering[int, int, []int]{bag: listOf[int](), chunks: memoryMaps[chunk, []int]{all}, most: 2}
		}, same[[]int], sorted,
	}
	sets = aggregate[map[int]int, map[int]int]{
		func(*map[mapKey]any) fold[int, int, map[int]int, map[int]int] {
			return newFolding[int](func(set map[int]int, id int) map[int]int { return sum(set, map[int]int{id: 1}) }, sum)
		},
		func(ids []int) (set map[int]int) {
			for _, id := range ids {
				set = sum(set, map[int]int{id: 1})
			}
			return set
		}, maps.Clone[map[int]int],
	}
	distincts = aggregate[set[int], int64]{
		func(all *map[mapKey]any) fold[int, int, set[int], int64] {
			return &distinguishing[int, int, int]{value: func(id int) int { return id % 7 }, members: memoryMaps[member[int], int]{all}}
		},
		func(ids []int) int64 {
			return int64(len(slices.CompactFunc(slices.SortedFunc(slices.Values(ids), byRest), func(a, b int) bool { return a%7 == b%7 })))
		}, same[int64],
	}
	tops = aggregate[[]int, []int]{
		func(*map[mapKey]any) fold[int, int, []int, []int] {
			return &ranking[int, int]{n: 2, compare: byRest, ties: true}
		},
		func(ids []int) []int {
			return slices.DeleteFunc(slices.Clone(ids), func(id int) bool {
				return len(slices.DeleteFunc(slices.Clone(ids), func(other int) bool { return byRest(other, id) <= 0 })) >= 2
			})
		}, sorted,
	}
)

func sum(a, b map[int]int) map[int]int {
	if a == nil {
		a = map[int]int{}
	}
	for id, n := range b {
		a[id] += n
	}
	return a
}

func newRig[S, A any](s Shape, a aggregate[S, A]) *rig[S, A] {
	r := &rig[S, A]{memory: newMemory[open[S]]()}
	r.fold = a.fold(&r.memory.maps)
	r.restart(s, never)
	return r
}

func (r *rig[S, A]) restart(s Shape, watermark int64) {
	closed := never
	if watermark > never {
		closed = r.closed
	}
	r.keeper = newKeeper(s, s.kind != byCount, r.fold, r.memory, memoryMaps[int64, struct{}]{&r.memory.maps})
	r.now = func() int64 { return r.wall }
	r.load(watermark, closed)
}

// put does what Execute does, and returns false for a straggler.
func (r *rig[S, A]) put(key, id int, at int64, first uint64) bool {
	o, _ := r.memory.Peek(key)
	did := r.keeper.put(key, &o, &id, at, first)
	if did == folded {
		r.memory.Set(key, o)
	}
	return did != straggled
}

func (r *rig[S, A]) emit(result Result[int, A], first uint64) {
	r.results = append(r.results, covering[A]{result, first})
}

func (r *rig[S, A]) omit(why error, _ uint64) { panic(why) }

// fireUntil fires at most so many timers of a clock, and returns their results. Those after until are flushed.
func (r *rig[S, A]) fireUntil(clock bolt.Clock, until int64, most int, flush bool) []covering[A] {
	r.results = nil
	for range most {
		t, ok := r.memory.next(clock, map[bool]int64{false: until, true: math.MaxInt64}[flush])
		if !ok {
			break
		}
		delete(r.memory.timers, t)
		t.Flushed = t.At.After(time.Unix(0, until))
		r.fire(t, r)
	}
	return r.results
}

// reach ends an epoch at a watermark, and returns the results.
func (r *rig[S, A]) reach(watermark int64) []covering[A] {
	r.advance(watermark)
	return r.fireUntil(bolt.EventTime, watermark, math.MaxInt, false)
}

// shapes draws small ones, so that most tuples are on a boundary or next to one.
var shapes = map[string]func(*rapid.T) Shape{
	"tumbling": func(t *rapid.T) Shape {
		return triggered(t, Tumbling(span(t, "size", 1, 9)).Offset(span(t, "offset", -9, 9)), 1)
	},
	"sliding": func(t *rapid.T) Shape {
		size := span(t, "size", 2, 12)
		return triggered(t, Sliding(size, span(t, "slide", 1, size-1)).Offset(span(t, "offset", -9, 9)), 1)
	},
	"calendar":       func(t *rapid.T) Shape { return triggered(t, Calendar(Day, rome), time.Hour) },
	"session":        func(t *rapid.T) Shape { return triggered(t, Session(span(t, "gap", 1, 6)), 1) },
	"tumbling count": func(t *rapid.T) Shape { return TumblingCount(int(span(t, "n", 1, 5))) },
	"sliding count": func(t *rapid.T) Shape {
		n := span(t, "n", 2, 24)
		return SlidingCount(int(n), int(span(t, "slide", 1, n-1)))
	},
}

func triggered(t *rapid.T, s Shape, unit time.Duration) Shape {
	late := rapid.SampledFrom([]time.Duration{0, 0, 1, 6, 30}).Draw(t, "late")
	return s.Grace(span(t, "grace", 0, 4) * unit).Late(late * unit).Early(span(t, "early", 0, 1) * time.Second)
}

func span(t *rapid.T, name string, least, most time.Duration) time.Duration {
	return time.Duration(rapid.Int64Range(int64(least), int64(most)).Draw(t, name))
}

// trial runs a keeper beside the model.
type trial[S, A any] struct {
	*rapid.T
	aggregate[S, A]
	rig   *rig[S, A]
	model *model
	// lazy is set if epochs may end with due timers left. Results are then compared only at the end.
	lazy bool

	unit, now, lag, horizon int64
	watermark, held         int64 // held is the watermark that the keeper has let pass
	epoch                   uint64
	sent, taken             []tuple // sent has those that were lost on the way too
	got                     []covering[A]
	values                  []A // of got, as they were emitted
	expected                []seen
}

func (r *trial[S, A]) send() {
	r.now += rapid.Int64Range(0, 4).Draw(r.T, "step") * r.unit
	behind := rapid.OneOf(rapid.Int64Range(0, 8), rapid.Int64Range(0, 80)).Draw(r.T, "behind") * r.unit
	v := tuple{ID: len(r.sent), Key: rapid.IntRange(0, 1).Draw(r.T, "key"), At: r.now - behind, Epoch: r.epoch}
	r.sent, r.horizon = append(r.sent, v), max(r.horizon, v.At)
	switch rapid.IntRange(0, 9).Draw(r.T, "fate") {
	case 8: // lost on the way
	case 9:
		r.rig.memory.undone(func() { r.rig.put(v.Key, v.ID, v.At, v.Epoch) })
	default:
		taken := r.model.put(v)
		require.Equal(r, taken, r.rig.put(v.Key, v.ID, v.At, v.Epoch), "whether %+v is taken", v)
		if taken {
			r.taken = append(r.taken, v)
		}
	}
}

// compare checks the results of some timers.
func (r *trial[S, A]) compare(want []seen, got []covering[A]) {
	for _, c := range got {
		s := boundsOf(c.Result)
		r.got, r.values = append(r.got, c), append(r.values, r.tidy(c.Value))
		for _, v := range r.sent {
			if v.Key == s.Key && v.At >= s.Start && v.At < s.End && r.rig.kind != byCount {
				require.LessOrEqual(r, c.first, v.Epoch, "%+v must speak for the epoch of %+v", s, v)
			}
		}
		if c.Kind == Final && r.rig.kind != byCount {
			require.GreaterOrEqual(r, s.End-1, r.held, "%+v would be a straggler downstream", s)
			if r.rig.keeps && r.rig.late == 0 {
				require.GreaterOrEqual(r, s.Start, r.held, "a tuple of %+v would be a straggler downstream", s)
			}
		}
	}
	if r.expected = append(r.expected, want...); !r.lazy {
		r.match(want, got)
	}
}

func (r *trial[S, A]) match(want []seen, got []covering[A]) {
	for _, w := range want {
		i := slices.IndexFunc(got, func(c covering[A]) bool {
			s := boundsOf(c.Result)
			s.IDs = w.IDs
			return assert.ObjectsAreEqual(w, s) && int(c.Tuples) == len(w.IDs) && assert.ObjectsAreEqual(r.want(w.IDs), r.tidy(c.Value))
		})
		require.GreaterOrEqual(r, i, 0, "%+v is not among %+v", w, got)
		require.LessOrEqual(r, got[i].first, r.sent[w.IDs[0]].Epoch)
		got = slices.Concat(got[:i], got[i+1:])
	}
	require.Empty(r, got)
}

func (r *trial[S, A]) endEpoch(flush bool) {
	k, most := r.rig, math.MaxInt
	if r.watermark = max(never, r.horizon-r.lag); r.lazy && !flush {
		most = rapid.IntRange(0, 12).Draw(r.T, "timers")
	}
	if k.kind != byCount {
		k.advance(r.watermark)
	}
	got := k.fireUntil(bolt.EventTime, r.watermark, most, flush)
	finals := slices.DeleteFunc(slices.Clone(got), func(c covering[A]) bool { return c.Kind != Final })
	require.True(r, slices.IsSortedFunc(finals, func(a, b covering[A]) int { return a.End.Compare(b.End) }))
	if flush {
		got = append(got, k.fireUntil(bolt.ProcessingTime, k.wall, most, true)...)
	}
	r.compare(r.model.close(r.watermark, flush), got)
	r.epoch++
	if k.kind == byCount {
		return
	}
	k.timeline.Note(r.horizon+1, r.epoch)
	earliest := k.endEpoch()
	if _, left := k.memory.next(bolt.EventTime, r.watermark); !left {
		r.held = max(r.held, earliest)
	}
	if k.watchesStarts() && !r.lazy && !flush && k.late == 0 {
		want := k.closed
		for _, w := range r.model.windows {
			want = min(want, w.Start)
		}
		require.LessOrEqual(r, earliest, want)
		require.True(r, len(r.model.windows) > 0 || earliest == want, "nothing is left to hold it")
	}
}

func (r *trial[S, A]) tick() {
	r.rig.wall += int64(time.Second)
	r.compare(r.model.tick(), r.rig.fireUntil(bolt.ProcessingTime, r.rig.wall, math.MaxInt, false))
}

// matchOutcomes compares each window's last result. One whose timer was late may have gained tuples of the windows
// that it overlaps.
func (r *trial[S, A]) matchOutcomes() {
	type id [3]int64
	got, finals := map[id]covering[A]{}, map[id]bool{}
	for _, c := range r.got {
		if s := boundsOf(c.Result); c.Kind != Early {
			at := id{int64(s.Key), s.Start, s.End}
			require.False(r, c.Kind == Final && finals[at], "%+v is not the first result of a closed window", s)
			got[at], finals[at] = c, true
		}
	}
	want := map[id]seen{}
	for _, s := range r.expected {
		if s.Kind != Early {
			want[id{int64(s.Key), s.Start, s.End}] = s
		}
	}
	for at, s := range want {
		require.GreaterOrEqual(r, int(got[at].Tuples), len(s.IDs), "%+v", s)
	}
	for at, c := range got {
		if inside := func(v tuple) bool { return int64(v.Key) == at[0] && v.At >= at[1] && v.At < at[2] }; r.rig.overlaps() {
			require.LessOrEqual(r, int(c.Tuples), len(slices.DeleteFunc(slices.Clone(r.taken), func(v tuple) bool { return !inside(v) })))
		} else {
			require.Equal(r, r.want(want[at].IDs), r.tidy(c.Value))
		}
	}
}

func (a aggregate[S, A]) try(t *rapid.T, shape Shape) {
	r := &trial[S, A]{T: t, aggregate: a, rig: newRig(shape, a), model: newModel(shape), unit: 1, now: -40, horizon: never, held: never, epoch: 1}
	if shape.kind == byCalendar {
		r.unit, r.now = int64(time.Hour), time.Date(2026, time.October, 22, 0, 0, 0, 0, time.UTC).UnixNano()
	}
	r.lag, r.lazy = rapid.SampledFrom([]int64{0, 1, 5, 150}).Draw(t, "lag")*r.unit, rapid.Bool().Draw(t, "lazy")
	for range rapid.IntRange(1, 12).Draw(t, "epochs") {
		for range rapid.IntRange(0, 40).Draw(t, "tuples") {
			if r.send(); rapid.IntRange(0, 15).Draw(t, "tick") == 15 {
				r.tick()
			}
		}
		// With no key left, a restart cannot tell that closed windows were kept.
		if r.endEpoch(false); rapid.Bool().Draw(t, "restart") && (shape.late == 0 || len(r.rig.memory.values) > 0) {
			r.rig.restart(shape, r.watermark)
		}
	}
	r.send()
	r.endEpoch(true)
	require.Empty(t, r.rig.memory.values, "nothing stays behind")
	require.Empty(t, r.rig.memory.maps)
	require.Empty(t, r.rig.memory.timers)
	for i, c := range r.got {
		require.Equal(t, r.values[i], r.tidy(c.Value), "a result does not change once it is emitted")
	}
	switch {
	case r.lazy && shape.kind == byCount:
		r.match(r.expected, r.got)
	case r.lazy:
		r.matchOutcomes()
	}
}

func TestEveryShapeAgreesWithANaiveModel(t *testing.T) {
	for name, draw := range shapes {
		for aggregate, try := range map[string]func(*rapid.T, Shape){
			"Count": counts.try, "Collect": lists.try, "Aggregate": sets.try, "Distinct": distincts.try, "Top": tops.try,
		} {
			t.Run(name+"/"+aggregate, rapid.MakeCheck(func(t *rapid.T) { try(t, draw(t)) }))
		}
	}
}

func TestTopKeepsNoMoreThanItsResult(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := &ranking[int, int]{n: rapid.IntRange(1, 5).Draw(t, "n"), compare: byRest}
		var top, all []int
		for _, id := range rapid.SliceOf(rapid.IntRange(0, 99)).Draw(t, "ids") {
			before, old := slices.Clone(top), top
			top, all = r.add(0, 0, 0, top, id), append(all, id)
			slices.SortStableFunc(all, func(a, b int) int { return byRest(b, a) })
			require.Equal(t, all[:min(r.n, len(all))], top)
			require.Equal(t, before, old, "a failed call can go back to it")
		}
	})
}

func TestClosingLooksOnlyAtKeysThatAreDue(t *testing.T) {
	for _, shape := range []Shape{Tumbling(100), Sliding(100, 50), Session(100), TumblingCount(2)} {
		r := newRig(shape, lists)
		r.put(0, 0, 0, 1)
		r.put(0, 0, 0, 1)
		for key := 1; key < 1000; key++ {
			r.put(key, 0, 1000, 1)
		}
		r.memory.reads = 0
		assert.NotEmpty(t, r.reach(500))
		r.endEpoch()
		assert.LessOrEqual(t, r.memory.reads, 2, "one for each of the key's timers")
	}
}

func TestATupleForTheNewestPaneAllocatesNothingAndSetsNoTimer(t *testing.T) {
	for _, shape := range []Shape{Tumbling(200), Sliding(400, 200), Session(100), TumblingCount(1000), Calendar(Day, rome), Tumbling(200).Early(time.Second)} {
		r, at := newRig(shape, counts), int64(0)
		r.put(0, 0, at, 1)
		clear(r.memory.timers)
		assert.Zero(t, testing.AllocsPerRun(100, func() { at++; r.put(0, 0, at, 1) }))
		assert.Empty(t, r.memory.timers)
	}
}

func TestManySessionsShareFewHolds(t *testing.T) {
	const gap = 2 * holdsPerGap
	r := newRig(Session(gap), lists)
	for at := range int64(4 * gap) {
		r.put(0, 0, at, 1) // This session never ends.
		r.put(int(1+at), 0, at, 1)
		r.reach(at + 1)
		require.Zero(t, r.endEpoch())
		require.LessOrEqual(t, len(r.holds), holdsPerGap+1)
	}
}

func TestSessionsBeyondTheSampleHoldTheWatermarkAfterARestart(t *testing.T) {
	r := newRig(Session(100), lists)
	for key := range 2 * sampleSize {
		r.put(key, 0, 5000, 1)
	}
	const last = 2 * sampleSize
	r.put(last, 0, 0, 1)
	r.put(last, 0, 90, 1)
	r.reach(50)
	r.memory.reads = 0
	r.restart(r.Shape, 50)
	assert.LessOrEqual(t, r.memory.reads, sampleSize+1)
	for _, step := range [][2]int64{{60, never}, {150, 0}, {190, 190}} {
		r.reach(step[0])
		assert.Equal(t, step[1], r.endEpoch(), "at %d", step[0])
	}
}

func TestAWindowThatWasForgottenIsNeverCorrected(t *testing.T) {
	plain := Tumbling(10)
	for name, before := range map[string][]Shape{"added": {plain}, "raised": {plain.Late(1)}, "removed and added": {plain.Late(100), plain}} {
		r := newRig(before[0], counts)
		r.put(1, 0, 1000, 1)
		r.restart(before[len(before)-1], never)
		r.endEpoch()
		r.put(0, 0, 5, 1)
		r.put(0, 0, 25, 1)
		require.Len(t, r.reach(20), 1)

		for range 2 {
			r.restart(plain.Late(100), 20)
			assert.False(t, r.put(0, 0, 6, 2), name)
			r.endEpoch()
		}
		require.Len(t, r.reach(30), 1)
		assert.True(t, r.put(0, 0, 26, 2), name)
		got := r.reach(30)
		require.Len(t, got, 1)
		assert.Equal(t, []any{Correction, int64(2)}, []any{got[0].Kind, got[0].Value}, name)
	}
}

func TestAnotherGraceAppliesToOpenWindows(t *testing.T) {
	r := newRig(Tumbling(10).Grace(100), counts)
	r.put(0, 0, 5, 1)
	r.put(0, 0, 55, 1)
	require.Empty(t, r.reach(50))

	r.restart(Tumbling(10).Grace(1), 50)
	assert.Less(t, r.endEpoch(), int64(9), "its result is still to come")
	assert.Len(t, r.reach(50), 1)

	r.restart(Tumbling(10).Grace(100), 50)
	assert.False(t, r.put(0, 0, 5, 2), "a closed window stays closed")
	r.endEpoch()
	assert.Empty(t, r.reach(159))
	assert.Len(t, r.reach(160), 1)
}
