package window

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

type tuple struct {
	ID, Key int
	At      int64
	Epoch   uint64
}

// seen is a result in a form that is easy to compare.
type seen struct {
	Key        int
	Start, End int64
	IDs        []int
	Flushed    bool
}

func seenOf(r Result[int, []int]) seen {
	s := seen{Key: r.Key, IDs: slices.Sorted(slices.Values(r.Value)), Flushed: r.Flushed}
	if !r.End.IsZero() {
		s.Start, s.End = r.Start.UnixNano(), r.End.UnixNano()
	}
	return s
}

// model is the definition of each shape, with no panes and no index: a window is a list of tuples.
type model struct {
	Shape
	closed  int64
	windows []*seen
	history map[int][]int // of count windows, by key
}

func newModel(s Shape) *model { return &model{Shape: s, closed: never, history: map[int][]int{}} }

func (m *model) put(v tuple) (taken bool) {
	switch m.kind {
	case byCount:
		m.history[v.Key] = append(m.history[v.Key], v.ID)
		if int64(len(m.history[v.Key]))%m.slide == 0 {
			m.windows = append(m.windows, m.latest(v.Key))
		}
		return true
	case bySession:
		return m.putInSession(v)
	}
	for start := v.At - m.size + 1; start <= v.At; start++ {
		if (start-m.offset)%m.slide != 0 || start+m.size <= m.closed {
			continue
		}
		i := slices.IndexFunc(m.windows, func(w *seen) bool { return w.Key == v.Key && w.Start == start })
		if i < 0 {
			i, m.windows = len(m.windows), append(m.windows, &seen{Key: v.Key, Start: start, End: start + m.size})
		}
		m.windows[i].IDs, taken = append(m.windows[i].IDs, v.ID), true
	}
	return taken
}

// latest returns the count window that holds a key's latest tuple and ends first.
func (m *model) latest(key int) *seen {
	ids := m.history[key]
	end := (int64(len(ids)) + m.slide - 1) / m.slide * m.slide
	return &seen{Key: key, IDs: slices.Clone(ids[max(0, end-m.size):]), Flushed: end > int64(len(ids))}
}

func (m *model) putInSession(v tuple) bool {
	spans := func(w *seen) bool { return w.Key == v.Key && w.Start <= v.At && v.At < w.End }
	if v.At < m.closed && !slices.ContainsFunc(m.windows, spans) {
		return false
	}
	session := &seen{Key: v.Key, Start: v.At, End: v.At + m.size, IDs: []int{v.ID}}
	m.windows = slices.DeleteFunc(m.windows, func(w *seen) bool {
		if w.Key != v.Key || w.End <= v.At || w.Start >= v.At+m.size {
			return false
		}
		session.Start, session.End = min(session.Start, w.Start), max(session.End, w.End)
		session.IDs = append(session.IDs, w.IDs...)
		return true
	})
	m.windows = append(m.windows, session)
	return true
}

func (m *model) close(watermark int64, flush bool) (results []seen) {
	m.closed = max(m.closed, watermark-m.grace)
	for key := range m.history {
		if w := m.latest(key); flush && w.Flushed {
			m.windows = append(m.windows, w)
		}
	}
	m.windows = slices.DeleteFunc(m.windows, func(w *seen) bool {
		if m.kind != byCount && w.End > m.closed {
			if w.Flushed = flush; !flush {
				return false
			}
		}
		slices.Sort(w.IDs)
		results = append(results, *w)
		return true
	})
	return results
}

// memory is a store that counts how often it is read.
type memory[V any] struct {
	values map[int]V
	reads  int
}

func (m *memory[V]) Lookup(k int) (V, bool) { return m.Peek(k) }
func (m *memory[V]) Set(k int, v V)         { m.values[k] = v }
func (m *memory[V]) Delete(k int)           { delete(m.values, k) }

func (m *memory[V]) Peek(k int) (V, bool) {
	m.reads++
	v, ok := m.values[k]
	return v, ok
}

func (m *memory[V]) All() iter.Seq2[int, V] {
	m.reads += len(m.values)
	return maps.All(m.values)
}

func newKeeper(s Shape) (*keeper[int, int, []int], *memory[open[[]int]]) {
	state := &memory[open[[]int]]{values: map[int]open[[]int]{}}
	return &keeper[int, int, []int]{Shape: s, fold: collecting[int](), state: state, closed: never}, state
}

// shapes draws small ones, so that most tuples are on a boundary or next to one.
var shapes = map[string]func(*rapid.T) Shape{
	"tumbling": func(t *rapid.T) Shape {
		return Tumbling(span(t, "size", 1, 9)).Offset(span(t, "offset", -9, 9)).Grace(span(t, "grace", 0, 4))
	},
	"sliding": func(t *rapid.T) Shape {
		size := span(t, "size", 2, 12)
		return Sliding(size, span(t, "slide", 1, size-1)).Offset(span(t, "offset", -9, 9)).Grace(span(t, "grace", 0, 4))
	},
	"session":        func(t *rapid.T) Shape { return Session(span(t, "gap", 1, 6)).Grace(span(t, "grace", 0, 4)) },
	"tumbling count": func(t *rapid.T) Shape { return TumblingCount(int(span(t, "n", 1, 5))) },
	"sliding count": func(t *rapid.T) Shape {
		n := span(t, "n", 2, 24)
		return SlidingCount(int(n), int(span(t, "slide", 1, n-1)))
	},
}

func span(t *rapid.T, name string, least, most time.Duration) time.Duration {
	return time.Duration(rapid.Int64Range(int64(least), int64(most)).Draw(t, name))
}

// trial runs a keeper beside the model.
type trial struct {
	*rapid.T
	keeper *keeper[int, int, []int]
	state  *memory[open[[]int]]
	model  *model

	now, lag, horizon int64
	held              int64 // the watermark that the keeper has let pass
	epoch             uint64
	sent              []tuple // with those that were lost on the way
	emitted           []Result[int, []int]
	expected          []seen
}

func (r *trial) send() {
	r.now += rapid.Int64Range(0, 4).Draw(r.T, "step")
	behind := rapid.OneOf(rapid.Int64Range(0, 8), rapid.Int64Range(0, 80)).Draw(r.T, "behind")
	v := tuple{ID: len(r.sent), Key: rapid.IntRange(0, 1).Draw(r.T, "key"), At: r.now - behind, Epoch: r.epoch}
	r.sent, r.horizon = append(r.sent, v), max(r.horizon, v.At)
	switch rapid.IntRange(0, 9).Draw(r.T, "fate") {
	case 8: // lost on the way
	case 9: // its call fails, and the engine undoes the write
		before := maps.Clone(r.state.values)
		r.keeper.put(v.Key, v.ID, v.At, v.Epoch)
		r.state.values = before
	default:
		require.Equal(r, r.model.put(v), r.keeper.put(v.Key, v.ID, v.At, v.Epoch), "whether %+v is taken", v)
	}
}

func (r *trial) endEpoch(flush bool) {
	watermark := max(never, r.horizon-r.lag)
	r.keeper.advance(watermark)
	r.keeper.timeline.note(bound{r.horizon + 1, r.epoch + 1})
	results := r.keeper.close(flush)
	var got []seen
	for _, c := range results {
		s := seenOf(c.Result)
		got, r.emitted = append(got, s), append(r.emitted, c.Result)
		require.Len(r, c.Value, int(c.Tuples))
		for _, v := range r.sent {
			if slices.Contains(s.IDs, v.ID) && r.keeper.kind != byCount {
				require.GreaterOrEqual(r, v.At, r.held, "%+v would be a straggler downstream", v)
			}
			if slices.Contains(s.IDs, v.ID) || v.Key == s.Key && v.At >= s.Start && v.At < s.End {
				require.LessOrEqual(r, c.first, v.Epoch, "%+v must speak for the epoch of %+v", s, v)
			}
		}
	}
	require.ElementsMatch(r, r.model.close(watermark, flush), got)
	require.True(r, slices.IsSortedFunc(got, func(a, b seen) int { return cmp.Compare(a.End, b.End) }))
	if r.keeper.kind != byCount {
		r.held = max(r.held, r.keeper.earliest())
		if len(r.state.values) == 0 && r.keeper.kind == bySession {
			require.Equal(r, r.keeper.closed, r.held, "nothing is left to hold it")
		}
	}
	r.expected = append(r.expected, got...)
	r.epoch++
}

func (r *trial) restart() {
	old := r.keeper
	r.keeper = &keeper[int, int, []int]{Shape: old.Shape, fold: old.fold, state: r.state, closed: old.closed}
	r.keeper.load()
}

func TestEveryShapeAgreesWithANaiveModel(t *testing.T) {
	for name, draw := range shapes {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			shape := draw(t)
			r := &trial{T: t, model: newModel(shape), now: -40, horizon: never, held: math.MinInt64, epoch: 1}
			r.lag = rapid.SampledFrom([]int64{0, 1, 5, 150}).Draw(t, "lag")
			r.keeper, r.state = newKeeper(shape)
			for range rapid.IntRange(1, 12).Draw(t, "epochs") {
				for range rapid.IntRange(0, 40).Draw(t, "tuples") {
					r.send()
				}
				if r.endEpoch(false); rapid.Bool().Draw(t, "restart") {
					r.restart()
				}
			}
			r.send()
			r.endEpoch(true)
			require.Empty(t, r.state.values, "nothing stays behind")
			for i, result := range r.emitted {
				require.Equal(t, r.expected[i], seenOf(result), "a result does not change once it is emitted")
			}
		}))
	}
}

func TestClosingLooksOnlyAtKeysThatAreDue(t *testing.T) {
	for _, shape := range []Shape{Tumbling(100), Sliding(100, 50), Session(100), TumblingCount(2)} {
		k, state := newKeeper(shape)
		k.put(0, 0, 0, 1)
		k.put(0, 0, 0, 1)
		for key := 1; key < 1000; key++ {
			k.put(key, 0, 1000, 1)
		}
		state.reads = 0
		k.advance(500)
		assert.NotEmpty(t, k.close(false))
		assert.Empty(t, k.close(false))
		assert.Equal(t, 1, state.reads)
	}
}

func TestATupleForTheNewestPaneAllocatesNothing(t *testing.T) {
	for _, shape := range []Shape{Tumbling(100), Sliding(100, 10), Session(100), TumblingCount(1000)} {
		state := &memory[open[int64]]{values: map[int]open[int64]{}}
		k := &keeper[int, int, int64]{Shape: shape, fold: counting[int](), state: state, closed: never}
		k.put(0, 0, 0, 1)
		assert.Zero(t, testing.AllocsPerRun(100, func() { k.put(0, 0, 500, 1) }))
	}
}

func TestAFullTimelineWidensItsAnswers(t *testing.T) {
	var l timeline
	for i := range int64(3 * maxBounds) {
		l.note(bound{i, uint64(i + 1)})
	}
	assert.LessOrEqual(t, len(l), maxBounds)
	for i := range int64(3 * maxBounds) {
		if l.first(i) > uint64(i+1) {
			t.Fatalf("time %d was in an epoch before %d", i, l.first(i))
		}
	}
	assert.EqualValues(t, 3*maxBounds, l.first(forever))
}

func TestClosedSessionsAreForgottenBehindOneThatNeverEnds(t *testing.T) {
	k, _ := newKeeper(Session(10))
	for at := range int64(5000) {
		k.put(0, 0, at, 1)
		k.put(int(1+at), 0, at, 1)
		k.advance(at + 1)
		k.close(false)
		require.Zero(t, k.earliest())
	}
	assert.Less(t, k.starts.times.Len(), 200)
}
