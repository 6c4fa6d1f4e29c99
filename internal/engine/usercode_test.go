package engine_test

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/window"
	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/priority"
	"github.com/gale-stream/gale/topology"
)

// A scene has so many roots, and user code misbehaves for one in the middle of a batch.
const sceneRoots, sceneCulprit = 3000, 2500

// scene is a topology under construction, with one place at which user code misbehaves.
type scene struct {
	*topology.Builder
	misbehave func()
	out       journal[int]
}

// trip misbehaves if n is the culprit.
func (s *scene) trip(n int) int {
	if n == sceneCulprit {
		s.misbehave()
	}
	return n
}

// once returns a function that misbehaves the first time.
func (s *scene) once() func() {
	var done atomic.Bool
	return func() {
		if !done.Swap(true) {
			s.misbehave()
		}
	}
}

func (s *scene) in() stream {
	return topology.AddSpout(s.Builder, "in", spout.Values(numbers(sceneRoots)...))
}

func (s *scene) bolt(opts ...topology.BoltOption) stream {
	return topology.AddBolt(s.Builder, "bolt", s.in().Shuffle(), pass[int](), opts...)
}

func (s *scene) sink(in topology.Input[int]) {
	topology.AddSink(s.Builder, "out", in, keep(&s.out), topology.Parallelism(2))
}

// hooked adds a bolt that misbehaves once, in the named method.
func (s *scene) hooked(method string, opts ...topology.BoltOption) {
	h := hooks{method, s.once()}
	s.sink(topology.AddBolt(s.Builder, "bolt", s.in().Shuffle(), func() hookedBolt { h.at("New"); return hookedBolt{h} }, opts...).Shuffle())
}

// hookedIn is hooked for a spout.
func (s *scene) hookedIn(method string) {
	h := hooks{method, s.once()}
	s.sink(topology.AddSpout(s.Builder, "in", func() *hookedSpout { h.at("New"); return &hookedSpout{hooks: h} }).Shuffle())
}

// moody sends the numbers through a type that misbehaves in the named method.
func (s *scene) moody(method string, through func(topology.Stream[moody]) topology.Stream[moody], opts ...topology.SpoutOption) {
	moodyScene.Store(&moodyHook{method, s.trip})
	values := make([]moody, sceneRoots)
	for i := range values {
		values[i] = moody(i)
	}
	in := through(topology.AddSpout(s.Builder, "in", spout.Values(values...), opts...))
	topology.AddSink(s.Builder, "out", in.RoundRobin(), bolt.Each(func(m moody) error { s.out.add(int(m)); return nil }), topology.Parallelism(2))
}

func keep[T any](j *journal[T]) func() bolt.Func[T, bolt.None] {
	return bolt.Each(func(v T) error { j.add(v); return nil })
}

type hooks struct {
	method    string
	misbehave func()
}

func (h hooks) at(method string) {
	if method == h.method {
		h.misbehave()
	}
}

func (h hooks) Open(context.Context, bolt.Task) error { h.at("Open"); return nil }
func (h hooks) Close() error                          { h.at("Close"); return nil }

type hookedBolt struct{ hooks }

func (hookedBolt) Execute(c *bolt.Call[int], n int) error       { c.Emit(n); return nil }
func (h hookedBolt) Tick(*bolt.Call[int]) error                 { h.at("Tick"); return nil }
func (h hookedBolt) EndEpoch(*bolt.Call[int], bolt.Epoch) error { h.at("EndEpoch"); return nil }

type hookedSpout struct {
	hooks
	next int
}

func (h *hookedSpout) Resume(context.Context, spout.Positions) error { h.at("Resume"); return nil }
func (h *hookedSpout) Observe(spout.Root[int])                       { h.at("Observe") }

func (h *hookedSpout) Next(c *spout.Call[int]) error {
	for h.at("Next"); h.next < sceneRoots; h.next++ {
		c.Emit(h.next)
	}
	return io.EOF
}

type withholder struct{ misbehave func() }

func (withholder) Execute(*bolt.SinkCall, int) error    { return nil }
func (w withholder) Withheld(*bolt.SinkCall, int) error { w.misbehave(); return nil }

// flusher emits all its tuples at the end of the epoch.
type flusher struct{ held []int }

func (f *flusher) Execute(_ *bolt.Call[int], n int) error { f.held = append(f.held, n); return nil }

func (f *flusher) EndEpoch(c *bolt.Call[int], _ bolt.Epoch) error {
	for _, n := range f.held {
		c.Emit(n)
	}
	f.held = nil
	return nil
}

// moody's methods have no other way to their scene than moodyScene.
type (
	moody     int
	moodyHook struct {
		method string
		trip   func(int) int
	}
)

var moodyScene atomic.Pointer[moodyHook]

func (m moody) at(method string) {
	if h := moodyScene.Load(); h.method == method {
		h.trip(int(m))
	}
}

func (m moody) MarshalBinary() ([]byte, error) {
	m.at("Marshal")
	return binary.AppendUvarint(nil, uint64(m)), nil
}

func (m *moody) UnmarshalBinary(data []byte) error {
	n, _ := binary.Uvarint(data)
	*m = moody(n)
	m.at("Unmarshal")
	return nil
}

func (m moody) String() string { m.at("String"); return "moody" }

type moodyError struct{ misbehave func() }

func (e moodyError) Error() string { e.misbehave(); return "moody" }

// target is a built-in sink's, whose Prepare stands for the user's Encode.
type target struct {
	prepare func(int) (int, error)
	out     *journal[int]
}

func (t target) instance() connector.Target[int, int] { return t }

func (target) Open(context.Context, bolt.Task) error   { return nil }
func (target) Close() error                            { return nil }
func (target) Timeout() time.Duration                  { return 0 }
func (t target) Prepare(n int, _ float64) (int, error) { return t.prepare(n) }

func (t target) Write(_ context.Context, _ connector.Key, items []connector.Item[int]) error {
	for _, item := range items {
		t.out.add(item.Data)
	}
	connector.AllWritten(items)
	return nil
}

func (s *scene) decoding(format connector.Format[int, int]) {
	format.Locate = func(n int) string { return fmt.Sprint(n) }
	s.sink(topology.AddSpout(s.Builder, "in", func() *decodingSpout { return &decodingSpout{format: format} }).Shuffle())
}

type decodingSpout struct {
	format  connector.Format[int, int]
	decoder *connector.Decoder[int, int]
}

func (d *decodingSpout) Open(_ context.Context, t spout.Task) error {
	d.decoder = d.format.Open(t)
	return nil
}

func (d *decodingSpout) Next(c *spout.Call[int]) error {
	for record := range sceneRoots {
		if n, ok := d.decoder.Decode(c, record, spout.Position{}); ok {
			c.Emit(n)
		}
	}
	return io.EOF
}

func refuseCulprit(n int) (int, error) {
	if n == sceneCulprit {
		return 0, errors.New("refused")
	}
	return n, nil
}

// entry is a place where user code is entered, with the cost of a panic there.
type entry struct {
	build func(s *scene)
	// fails is the component that one root fails in, and notes one that only shows the panic.
	fails, notes string
	// stops begins the topology's error, for code that is about no tuple.
	stops string
	// arrives says that the culprit reaches the sink all the same.
	arrives bool
}

func same[T any](v T) T { return v }

func viaBolt(s *scene) func(topology.Stream[moody]) topology.Stream[moody] {
	return func(in topology.Stream[moody]) topology.Stream[moody] {
		return topology.AddBolt(s.Builder, "bolt", in.Shuffle(), pass[moody]())
	}
}

// tapped sends a stream to the scene's sink, as well as to what the entry adds.
func (s *scene) tapped(in stream) stream { s.sink(in.Shuffle()); return in }

var entries = map[string]entry{
	"Execute": {fails: "bolt", build: func(s *scene) {
		s.sink(topology.AddBolt(s.Builder, "bolt", s.in().Shuffle(), bolt.Map(func(n int) (int, error) { return s.trip(n), nil })).Shuffle())
	}},
	"a key after a spout":     {fails: "in", build: func(s *scene) { s.sink(topology.ByKey(s.in(), s.trip)) }},
	"a key after a bolt":      {fails: "bolt", build: func(s *scene) { s.sink(topology.ByKey(s.bolt(), s.trip)) }},
	"a key after an I/O bolt": {fails: "bolt", build: func(s *scene) { s.sink(topology.ByKey(s.bolt(topology.WaitsOnIO(4)), s.trip)) }},
	"a partial key":           {fails: "bolt", build: func(s *scene) { s.sink(topology.PartialKey(s.bolt(), s.trip)) }},
	"a custom pick":           {fails: "bolt", build: func(s *scene) { s.sink(s.bolt().Custom(func(n, tasks int) int { return s.trip(n) % tasks })) }},
	"the key of a spout's other reader": {fails: "in", build: func(s *scene) {
		topology.AddSink(s.Builder, "other", topology.ByKey(s.tapped(s.in()), s.trip), discard)
	}},
	"the key of a bolt's other reader": {fails: "bolt", build: func(s *scene) {
		topology.AddSink(s.Builder, "other", topology.ByKey(s.tapped(s.bolt()), s.trip), discard)
	}},
	"a key after EndEpoch": {notes: "bolt", build: func(s *scene) {
		s.sink(topology.ByKey(topology.AddBolt(s.Builder, "bolt", s.in().Shuffle(), func() *flusher { return new(flusher) }), s.trip))
	}},
	"a key in a branch": {fails: "join", build: func(s *scene) {
		joined := topology.Join(s.Builder, "join", s.in(),
			func(in stream) stream {
				return topology.AddBolt(s.Builder, "left", topology.ByKey(in, s.trip), pass[int]())
			},
			func(in stream) stream { return topology.AddBolt(s.Builder, "right", in.Shuffle(), pass[int]()) })
		s.sink(topology.AddBolt(s.Builder, "bolt", joined.Shuffle(), bolt.Map(func(j topology.Joined[int, int, int]) (int, error) { return j.Forked, nil })).Shuffle())
	}},
	"a key after a race": {fails: "race", build: func(s *scene) {
		branch := func(name string) func(stream) stream {
			return func(in stream) stream { return topology.AddBolt(s.Builder, name, in.Shuffle(), pass[int]()) }
		}
		s.sink(topology.ByKey(topology.Race(s.Builder, "race", s.in(), branch("a"), branch("b")), s.trip))
	}},
	"a key of missed roots": {fails: "bolt", notes: "in", build: func(s *scene) {
		in := s.in()
		s.sink(topology.AddBolt(s.Builder, "bolt", in.Shuffle(), bolt.Map(refuseCulprit)).Shuffle())
		missed := topology.ByKey(topology.Missed(in), func(r spout.Root[int]) int { return s.trip(r.Value) })
		topology.AddSink(s.Builder, "missed", missed, keep(new(journal[spout.Root[int]])))
	}},
	"an event time": {fails: "in", build: func(s *scene) {
		s.sink(topology.EventTime(s.in(), func(n int) time.Time { return time.Unix(int64(s.trip(n)), 0) }, topology.Watermarks{}).Shuffle())
	}},
	"a priority": {notes: "in", arrives: true, build: func(s *scene) {
		topology.Prioritize(s.tapped(s.in()), priority.Func("odd", func(n int) int { return s.trip(n) % 2 }))
	}},
	"MarshalBinary":   {fails: "in", build: func(s *scene) { s.moody("Marshal", same) }},
	"UnmarshalBinary": {fails: "bolt", build: func(s *scene) { s.moody("Unmarshal", viaBolt(s)) }},
	"MarshalBinary after a bolt": {fails: "bolt", build: func(s *scene) {
		moodyScene.Store(&moodyHook{"Marshal", s.trip})
		out := topology.AddBolt(s.Builder, "bolt", s.in().Shuffle(), bolt.Map(func(n int) (moody, error) { return moody(n), nil }))
		topology.AddSink(s.Builder, "out", out.Shuffle(), bolt.Each(func(m moody) error { s.out.add(int(m)); return nil }), topology.Parallelism(2))
	}},
	"UnmarshalBinary of a branch's result": {fails: "join", build: func(s *scene) {
		moodyScene.Store(&moodyHook{"Unmarshal", s.trip})
		joined := topology.Join(s.Builder, "join", s.in(),
			func(in stream) topology.Stream[moody] {
				return topology.AddBolt(s.Builder, "left", in.Shuffle(), bolt.Map(func(n int) (moody, error) { return moody(n), nil }))
			},
			func(in stream) stream { return topology.AddBolt(s.Builder, "right", in.Shuffle(), pass[int]()) })
		topology.AddSink(s.Builder, "out", joined.Shuffle(), bolt.Each(func(j topology.Joined[int, moody, int]) error { s.out.add(int(j.Left[0])); return nil }))
	}},
	"String of a shown tuple": {arrives: true, build: func(s *scene) {
		s.moody("String", same, topology.ShowTuples())
		once := s.once()
		moodyScene.Store(&moodyHook{"String", func(n int) int { once(); return n }})
	}},
	"Error of a call's error": {fails: "bolt", build: func(s *scene) {
		s.sink(topology.AddBolt(s.Builder, "bolt", s.in().Shuffle(), bolt.Map(func(n int) (int, error) {
			if n == sceneCulprit {
				return 0, moodyError{s.misbehave}
			}
			return n, nil
		})).Shuffle())
	}},
	"a window's add": {fails: "window", arrives: true, build: func(s *scene) {
		window.Aggregate(s.Builder, "window", window.Global(s.tapped(s.in())), window.TumblingCount(100), func(sum, n int) int { return sum + s.trip(n) }, nil)
	}},
	"a window's merge": {notes: "window", arrives: true, build: func(s *scene) {
		once := s.once()
		window.Aggregate(s.Builder, "window", window.Global(s.tapped(s.in())), window.SlidingCount(100, 50),
			func(sum, n int) int { return sum + n }, func(a, b int) int { once(); return a + b })
	}},
	"an outbox's function": {fails: "out", build: func(s *scene) {
		box := topology.AddOutbox(s.Builder, "box", func(n int) { s.out.add(s.trip(n)) })
		topology.AddSink(s.Builder, "out", s.in().Shuffle(), bolt.Of(func(c *bolt.SinkCall, n int) error { return box.Send(c.Context(), n) }), topology.WaitsOnIO(2))
	}},
	"Withheld": {fails: "bolt", notes: "shadowed", build: func(s *scene) {
		out, w := s.tapped(topology.AddBolt(s.Builder, "bolt", s.in().Shuffle(), bolt.Map(refuseCulprit))), withholder{s.once()}
		topology.AddSink(s.Builder, "shadowed", out.Shuffle(), func() withholder { return w }, topology.Shadowed())
	}},
	"a connector's Decode": {fails: "in", build: func(s *scene) {
		s.decoding(connector.Format[int, int]{Decode: func(n int) (int, error) { return s.trip(n), nil }})
	}},
	"a spout's DeadLetter": {fails: "in", build: func(s *scene) {
		s.decoding(connector.Format[int, int]{Decode: refuseCulprit, DeadLetter: func(n int, _ error) { s.trip(n) }})
	}},
	"a connector's Encode": {notes: "out", build: func(s *scene) {
		to := target{func(n int) (int, error) { return s.trip(n), nil }, &s.out}
		topology.AddSink(s.Builder, "out", s.in().Shuffle(), connector.NewSink(to.instance, nil))
	}},
	"a sink's DeadLetter": {notes: "out", build: func(s *scene) {
		topology.AddSink(s.Builder, "out", s.in().Shuffle(), connector.NewSink(target{refuseCulprit, &s.out}.instance, func(n int, _ error) error {
			s.trip(n)
			return nil
		}))
	}},
	"Observe":               {notes: "in", arrives: true, build: func(s *scene) { s.hookedIn("Observe") }},
	"Tick":                  {notes: "bolt", arrives: true, build: func(s *scene) { s.hooked("Tick", topology.TickEvery(time.Second)) }},
	"EndEpoch":              {notes: "bolt", arrives: true, build: func(s *scene) { s.hooked("EndEpoch", topology.TickEvery(time.Second)) }},
	"a bolt's constructor":  {stops: "opening bolt", build: func(s *scene) { s.hooked("New", topology.TickEvery(time.Second)) }},
	"a bolt's Open":         {stops: "opening bolt", build: func(s *scene) { s.hooked("Open", topology.TickEvery(time.Second)) }},
	"a bolt's Close":        {stops: "closing bolt", build: func(s *scene) { s.hooked("Close", topology.TickEvery(time.Second)) }},
	"a spout's constructor": {stops: "opening in", build: func(s *scene) { s.hookedIn("New") }},
	"a spout's Open":        {stops: "opening in", build: func(s *scene) { s.hookedIn("Open") }},
	"a spout's Close":       {stops: "closing in", build: func(s *scene) { s.hookedIn("Close") }},
	"Resume":                {stops: "in", build: func(s *scene) { s.hookedIn("Resume") }},
	"Next":                  {stops: "in", build: func(s *scene) { s.hookedIn("Next") }},
}

// play starts a scene in one worker with one executor, which encodes every tuple.
func play(t *testing.T, s *scene, build func(*scene)) (*run, error) {
	c := cluster{settings: []topology.Setting{topology.Workers(1)}, tune: func(c *engine.Config) { c.EncodeAll = true }}
	return c.open(t, func(b *topology.Builder) { s.Builder = b; build(s) })
}

func TestAPanicInUserCodeCostsAtMostItsTuple(t *testing.T) {
	const withFrames = `(?s)panic: boom\n.*usercode_test.go:\d+\)|PANIC=Error method: boom`
	for name, e := range entries {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				s := &scene{misbehave: func() { panic("boom") }}
				r, err := play(t, s, e.build)
				if e.stops != "" {
					if err == nil {
						defer r.Close()
						err = r.Wait(t.Context())
					}
					require.ErrorContains(t, err, e.stops+": panic: boom\n")
					return
				}
				require.NoError(t, err)
				ledger, want := r.finish().Ledger, numbers(sceneRoots)
				if !e.arrives {
					want = slices.Delete(want, sceneCulprit, sceneCulprit+1)
				}
				assert.True(t, slices.Equal(want, slices.Sorted(slices.Values(s.out.all()))), "%d arrived", len(s.out.all()))
				if e.fails != "" {
					assert.Equal(t, outcome.Ledger{Failed: 1}, r.component(e.fails).Misses)
					ledger.Complete++
				}
				assert.Equal(t, ledger.Emitted, ledger.Complete)
				if shows := cmp.Or(e.notes, e.fails); shows != "" {
					assert.Regexp(t, withFrames, fmt.Sprint(r.component(shows).Errors))
				}
			})
		})
	}
}

// Beside each scene runs a live spout whose roots must go on, and whose first expires in a slow call.
func TestSlowUserCodeHoldsUpNoOtherTask(t *testing.T) {
	const slow, probes = 5 * time.Second, 3
	for name, e := range entries {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				var roots journal[string]
				var slept atomic.Bool
				s := &scene{misbehave: func() { slept.Store(true); time.Sleep(slow) }}
				r, err := play(t, s, func(s *scene) {
					e.build(s)
					probe := topology.AddSpout(s.Builder, "probe", paced{count: probes + 1, every: 1200 * ms, observe: func(r spout.Root[int]) {
						if r.Value > 0 { // the first comes before a stalled executor is replaced
							roots.add(fmt.Sprint(r.Outcome, " ", r.Component))
						}
					}}.spout, topology.Live(), topology.Deadline(50*ms))
					topology.AddSink(s.Builder, "probed", probe.Shuffle(), bolt.Each(func(n int) error {
						time.Sleep(time.Duration(n%2) * 100 * ms)
						return nil
					}))
				})
				require.NoError(t, err)
				time.Sleep(4 * time.Second)
				began := time.Now()
				r.Snapshot()
				assert.Zero(t, time.Since(began), "figures can be read meanwhile")
				assert.Equal(t, []string{"expired probed", "complete ", "expired probed"}, roots.all())
				r.finish()
				assert.True(t, slept.Load())
			})
		})
	}
}

func TestAKeyThatPanicsTakesBackItsCallsState(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		s := &scene{misbehave: func() { panic("boom") }}
		var counts journal[[2]int]
		r, err := play(t, s, func(s *scene) {
			counted := topology.AddStateful(s.Builder, "count", s.in().Global(), func(count *bolt.State[int, int]) bolt.Func[int, [2]int] {
				return func(c *bolt.Call[[2]int], n int) error {
					count.Set(0, count.Get(0)+1)
					c.Emit([2]int{0, count.Get(0)})
					c.Emit([2]int{n, count.Get(0)})
					return nil
				}
			})
			topology.AddSink(s.Builder, "out", topology.ByKey(counted, func(v [2]int) int { return s.trip(v[0]) }), keep(&counts))
		})
		require.NoError(t, err)
		assert.EqualValues(t, 1, r.finish().Ledger.Failed)
		require.Len(t, counts.all(), 2*(sceneRoots-1))
		assert.Equal(t, [2]int{sceneRoots - 1, sceneRoots - 1}, counts.all()[2*(sceneRoots-1)-1])
	})
}

func TestAKeyThatPanicsNowAndThenFailsOneRootEachTime(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var calls atomic.Uint64 // which include those that look for hot keys
		r, err := play(t, new(scene), func(s *scene) {
			s.sink(topology.ByKey(s.in(), func(n int) int { return n / int(min(calls.Add(1)%3, 1)) }))
		})
		require.NoError(t, err)
		failed := r.finish().Ledger.Failed
		assert.Equal(t, calls.Load()/3, failed)
	})
}

// gated emits so many numbers, and its Observe waits for open.
type gated struct {
	count, next int
	open        chan struct{}
	seen        *journal[int]
}

func (w *gated) Next(c *spout.Call[int]) error {
	if w.next == w.count {
		return io.EOF
	}
	for end := w.next + 1000; w.next < end; w.next++ {
		c.Emit(w.next)
	}
	return nil
}

func (w *gated) Observe(r spout.Root[int]) { <-w.open; w.seen.add(r.Value) }

func TestObserveIsToldInOrderThroughABoundedQueue(t *testing.T) {
	const count, bound = 210_000, 1 << 17
	for _, opts := range [][]topology.SpoutOption{nil, {topology.Live()}} {
		onFakeClock(t, func(t *testing.T) {
			w := &gated{count: count, open: make(chan struct{}), seen: new(journal[int])}
			r := cluster{settings: []topology.Setting{topology.Workers(1)}}.start(t, func(b *topology.Builder) {
				topology.AddSink(b, "out", topology.AddSpout(b, "in", func() *gated { return w }, opts...).Global(), discard)
			})
			time.Sleep(10 * time.Second)
			complete, told := r.Snapshot().Ledger.Complete, count
			if opts == nil {
				assert.Less(t, complete, uint64(count), "a waiting spout waits")
				assert.Equal(t, stats.TaskProgress{Epoch: 1, Wait: stats.WaitObserve}, r.Workers()[0].Progress().Tasks[0])
			} else {
				assert.EqualValues(t, count, complete, "a live spout does not")
				told = bound
			}
			close(w.open)
			assert.EqualValues(t, count, r.finish().Ledger.Complete)
			assert.True(t, slices.Equal(numbers(told), w.seen.all()))
			assert.EqualValues(t, count-told, r.component("in").Counters["unobserved"])
		})
	}
}

func TestAnObserveThatNeverReturnsStopsTheTopologyAtItsEnd(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r, err := play(t, &scene{misbehave: func() { time.Sleep(10 * time.Minute) }}, entries["Observe"].build)
		require.NoError(t, err)
		defer r.Close()
		assert.EqualError(t, r.Wait(t.Context()), "closing in: its Observe had not returned after 30s")
	})
}

func TestADrainGivesUpOnAnObserveWhoseQueueIsFull(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		w := &gated{count: 210_000, open: make(chan struct{}), seen: new(journal[int])}
		r, err := play(t, new(scene), func(s *scene) {
			topology.AddSink(s.Builder, "out", topology.AddSpout(s.Builder, "in", func() *gated { return w }).Global(), discard)
		})
		require.NoError(t, err)
		defer r.Close()
		defer close(w.open)
		time.Sleep(time.Second)
		r.Drain()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		assert.EqualError(t, r.Wait(ctx), "closing in: its Observe had not returned after 30s")
	})
}

// Each key is too quick to count as stalled, but a join passes many tuples on in one turn.
func TestARunOfSlowKeysHoldsUpNoOtherTask(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var roots journal[outcome.Outcome]
		r, err := play(t, new(scene), func(s *scene) {
			branch := func(name string) func(stream) stream {
				return func(in stream) stream { return topology.AddBolt(s.Builder, name, in.Shuffle(), pass[int]()) }
			}
			joined := topology.Join(s.Builder, "join", s.in(), branch("a"), branch("b"))
			slowly := topology.ByKey(joined, func(j topology.Joined[int, int, int]) int { time.Sleep(2 * ms); return j.Forked })
			topology.AddSink(s.Builder, "out", slowly, keep(new(journal[topology.Joined[int, int, int]])))

			probes := paced{count: 20, every: 200 * ms, observe: func(r spout.Root[int]) { roots.add(r.Outcome) }}
			topology.AddSink(s.Builder, "probed", topology.AddSpout(s.Builder, "probe", probes.spout, topology.Live(), topology.Deadline(100*ms)).Shuffle(), discard)
		})
		require.NoError(t, err)
		r.finish()
		assert.Equal(t, slices.Repeat([]outcome.Outcome{outcome.Complete}, 20), roots.all())
	})
}

func TestProgressNamesUserCodeThatHangsOutsideACall(t *testing.T) {
	for name, component := range map[string]int{"a key after a spout": 0, "UnmarshalBinary": 1, "a key after a race": 1} {
		runOnFakeClock(t, name, func(t *testing.T) {
			r, err := play(t, &scene{misbehave: func() { time.Sleep(5 * time.Second) }}, entries[name].build)
			require.NoError(t, err)
			time.Sleep(3 * time.Second)
			var inCall []int
			for _, p := range r.Workers()[0].Progress().Tasks {
				if p.Wait == stats.WaitCall {
					inCall = append(inCall, p.Component)
				}
			}
			assert.Equal(t, []int{component}, inCall)
			r.finish()
		})
	}
}
