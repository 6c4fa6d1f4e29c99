package engine_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/wire/broker"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// The property test draws a graph and a fate for every (bolt, root), runs it, and compares each
// root with what a naive walk of the same graph says.

const guarantee = 0.8

// fate is what a bolt does with each tuple of one root.
type fate struct {
	emits  int
	level  float64
	fails  bool
	panics bool
	slow   bool
}

// vertex is a spout, a bolt, or a gate whose branches are chains of vertices.
type vertex struct {
	// hurried is set if tuples have so little time that they may overtake an epoch.
	hurried     bool
	name        string
	parallelism int
	inputs      []int
	groupings   []int
	waits       int
	aggregates  bool
	seed        uint64
	race        bool
	branches    [][]*vertex
}

func (v *vertex) fate(root int) fate {
	x := (v.seed + uint64(root)) * 0x9e3779b97f4a7c15
	x ^= x >> 29
	x *= 0xbf58476d1ce4e5b9
	x >>= 20
	f := fate{emits: []int{1, 1, 1, 1, 1, 0, 2, 3}[x%8], level: 1, slow: x/8%64 == 0}
	switch x / 512 % 40 {
	case 0:
		f.fails = true
	case 1:
		f.panics = true
	case 2, 3, 4, 5:
		f.level = 0.9
	case 6:
		f.level = 0.5
	}
	return f
}

type fated struct{ *vertex }

func (b fated) Execute(c *bolt.Call[int], root int) error {
	f := b.fate(root)
	for range f.emits {
		c.Emit(root)
	}
	c.Achieved(f.level)
	if f.slow {
		time.Sleep(300 * time.Microsecond)
	}
	if f.panics {
		panic("as fated")
	}
	if f.fails {
		return errors.New("as fated")
	}
	return nil
}

// aligned also checks that it sees epochs whole, and in order unless its tuples are hurried.
type aligned struct {
	fated
	ended, latest uint64
	faults        *journal[string]
}

func (b *aligned) Execute(c *bolt.Call[int], root int) error {
	if !b.hurried {
		b.latest = max(b.latest, c.Epoch())
	}
	if c.Epoch() <= b.ended || c.Epoch() < b.latest {
		b.faults.add(fmt.Sprintf("%s got a tuple of epoch %d after the end of %d", b.name, c.Epoch(), b.ended))
	}
	return b.fated.Execute(c, root)
}

func (b *aligned) EndEpoch(_ *bolt.Call[int], e bolt.Epoch) error {
	if e.Number <= b.ended || e.Number < b.latest {
		b.faults.add(fmt.Sprintf("%s ended epoch %d after the end of %d and a tuple of %d", b.name, e.Number, b.ended, b.latest))
	}
	b.ended = e.Number
	return nil
}

type scenario struct {
	spouts, roots int // roots for each spout
	vertices      []*vertex
	live          bool
	within, epoch time.Duration
	workers       int
	credit, slots int
	timing        topology.TimingMode
	named         int
}

func drawScenario(t *rapid.T) *scenario {
	s := &scenario{
		epoch:  2 * ms,
		spouts: rapid.IntRange(1, 2).Draw(t, "spouts"), roots: rapid.IntRange(0, 120).Draw(t, "roots"),
		live: rapid.IntRange(0, 3).Draw(t, "live") == 0, within: rapid.SampledFrom([]time.Duration{0, 3 * ms, time.Minute}).Draw(t, "deadline"),
		workers: rapid.IntRange(1, 3).Draw(t, "workers"), credit: rapid.IntRange(1, 4).Draw(t, "credit"), slots: rapid.IntRange(1, 2).Draw(t, "slots"),
		timing: rapid.SampledFrom([]topology.TimingMode{topology.Leased, topology.Leased, topology.PerTuple}).Draw(t, "timing"),
	}
	for range s.spouts {
		s.vertices = append(s.vertices, s.drawVertex(t, 2))
	}
	for range rapid.IntRange(1, 6).Draw(t, "bolts") {
		v := s.drawVertex(t, 0)
		v.inputs = rapid.SliceOfNDistinct(rapid.IntRange(0, len(s.vertices)-1), 1, 2, rapid.ID).Draw(t, "inputs")
		if v.branches != nil {
			v.inputs = v.inputs[:1]
		}
		v.aggregates = v.waits == 0 && rapid.Bool().Draw(t, "aggregates")
		s.vertices = append(s.vertices, v)
	}
	return s
}

func (s *scenario) drawVertex(t *rapid.T, depth int) *vertex {
	s.named++
	v := &vertex{
		name: fmt.Sprint("v", s.named), parallelism: rapid.IntRange(1, 3).Draw(t, "parallelism"),
		groupings: rapid.SliceOfN(rapid.IntRange(0, 6), 2, 2).Draw(t, "groupings"),
		waits:     rapid.SampledFrom([]int{0, 0, 0, 3}).Draw(t, "waits"), seed: rapid.Uint64().Draw(t, "seed") + uint64(s.named)<<32,
	}
	if depth < 2 && rapid.IntRange(0, 4).Draw(t, "gate") == 4 {
		v.race, v.branches = rapid.Bool().Draw(t, "race"), make([][]*vertex, 2)
		for i := range v.branches {
			for range rapid.IntRange(0, 2).Draw(t, "length") {
				v.branches[i] = append(v.branches[i], s.drawVertex(t, depth+1))
			}
		}
	}
	return v
}

const groupAll = 6

func group(in topology.Stream[int], kind int) topology.Input[int] {
	key := func(n int) int { return n % 7 }
	return []topology.Input[int]{
		in.Shuffle(), in.RoundRobin(), in.Global(), topology.ByKey(in, key), topology.PartialKey(in, key),
		in.Custom(func(n, tasks int) int { return n % tasks }), groupAll: in.All(),
	}[kind]
}

func (v *vertex) add(b *topology.Builder, faults *journal[string], inputs ...topology.Stream[int]) topology.Stream[int] {
	if v.branches != nil {
		chain := func(i int) func(topology.Stream[int]) topology.Stream[int] {
			return func(in topology.Stream[int]) topology.Stream[int] {
				for _, inner := range v.branches[i] {
					in = inner.add(b, faults, in)
				}
				return in
			}
		}
		if v.race {
			return topology.Race(b, v.name, inputs[0], chain(0), chain(1))
		}
		joined := topology.Join(b, v.name, inputs[0], chain(0), chain(1))
		return topology.AddBolt(b, v.name+"-flat", joined.Shuffle(), bolt.Map(func(j topology.Joined[int, int, int]) (int, error) {
			for _, root := range append(j.Left, j.Right...) {
				if root != j.Forked {
					faults.add(fmt.Sprintf("%s joined %d with %d", v.name, root, j.Forked))
				}
			}
			return j.Forked, nil
		}))
	}
	var merged topology.Input[int]
	for i, in := range inputs {
		merged = topology.Merge(merged, group(in, v.groupings[i]))
	}
	opts := []topology.BoltOption{topology.Parallelism(v.parallelism)}
	if v.waits > 0 {
		opts = append(opts, topology.WaitsOnIO(v.waits))
	}
	return topology.AddBolt(b, v.name, merged, func() bolt.Bolt[int, int] {
		if v.aggregates {
			return &aligned{fated: fated{v}, faults: faults}
		}
		return fated{v}
	}, opts...)
}

// truth is one way that a stretch of the graph can go for a root: the lowest level of any tuple in
// it (0 for a miss), and the lowest of the tuples that it emits, if any. A race allows several.
type truth struct {
	lowest, emitted float64
	emits           bool
}

func (v *vertex) walk(root int, level float64) []truth {
	if v.branches == nil {
		f := v.fate(root)
		if level *= f.level; f.fails || f.panics || level < guarantee {
			return []truth{{}}
		}
		return []truth{{lowest: level, emitted: level, emits: f.emits > 0}}
	}
	var all []truth
	for _, left := range walkChain(v.branches[0], root, level) {
		for _, right := range walkChain(v.branches[1], root, level) {
			both := min(left.lowest, right.lowest)
			if !v.race {
				all = append(all, truth{lowest: both, emitted: both, emits: both > 0})
				continue
			}
			for _, winner := range []truth{left, right} {
				if winner.lowest > 0 || left.lowest+right.lowest == 0 {
					all = append(all, truth{lowest: winner.lowest, emitted: winner.lowest, emits: winner.emits})
				}
			}
		}
	}
	return all
}

func walkChain(chain []*vertex, root int, level float64) []truth {
	if len(chain) == 0 {
		return []truth{{lowest: level, emitted: level, emits: true}}
	}
	var all []truth
	for _, first := range chain[0].walk(root, level) {
		if !first.emits {
			all = append(all, first)
			continue
		}
		all = append(all, walkChain(chain[1:], root, first.emitted)...)
	}
	return all
}

// levels returns the least and the greatest level that the root can truly have.
func (s *scenario) levels(root int) (least, most float64) {
	least, _ = s.explore(root, true)
	_, most = s.explore(root, false)
	return least, most
}

// explore follows the lowest tuple into each vertex. A higher one can end lower in a race, where it lets a
// weaker branch win. With those, it follows them too.
func (s *scenario) explore(root int, higher bool) (least, most float64) {
	least, most = 1, 0
	var visit func(i int, emitted map[int]float64, lowest float64)
	visit = func(i int, emitted map[int]float64, lowest float64) {
		if i == len(s.vertices) {
			least, most = min(least, lowest), max(most, lowest)
			return
		}
		level := 2.0
		for _, in := range s.vertices[i].inputs {
			if l, ok := emitted[in]; ok {
				level = min(level, l)
			}
		}
		if level > 1 {
			visit(i+1, emitted, lowest)
			return
		}
		truths := s.vertices[i].walk(root, level)
		for above := 1.0; higher && s.vertices[i].branches != nil && above > level; above *= 0.9 {
			truths = append(truths, s.vertices[i].walk(root, above)...)
		}
		for _, t := range truths {
			if t.emits {
				emitted[i] = t.emitted
			}
			visit(i+1, emitted, min(lowest, t.lowest))
			delete(emitted, i)
		}
	}
	visit(s.spouts, map[int]float64{root / s.roots: 1}, 1)
	return least, most
}

// watched emits some numbers and records their outcomes.
type watched struct {
	spout.Spout[int]
	roots *journal[spout.Root[int]]
}

func (w watched) Open(ctx context.Context, t spout.Task) error {
	if opener, ok := w.Spout.(spout.Opener); ok {
		return opener.Open(ctx, t)
	}
	return nil
}

func (w watched) Observe(r spout.Root[int]) { w.roots.add(r) }

func (s *scenario) check(t *rapid.T, networks func(int) []rig.Network) {
	var roots journal[spout.Root[int]]
	var faults journal[string]
	var mu sync.Mutex
	released := map[uint64]float64{} // the level of each epoch, as the shadowed sink saw it
	epochs := map[int]uint64{}

	settings := []topology.Setting{topology.Workers(s.workers), topology.Timing(s.timing), topology.EpochLength(s.epoch)}
	r := cluster{settings: settings, networks: networks, tune: func(c *engine.Config) { c.Credit, c.Slots = s.credit, s.slots }}.
		start(t, func(b *topology.Builder) {
			var streams []topology.Stream[int]
			var all topology.Input[int]
			for i, v := range s.vertices[:s.spouts] {
				opts := []topology.SpoutOption{topology.Parallelism(v.parallelism), topology.Deadline(s.within), topology.Guarantee(guarantee)}
				if s.live {
					opts = append(opts, topology.Live())
				}
				values := spout.Values(numbers((i + 1) * s.roots)[i*s.roots:]...)
				streams = append(streams, topology.AddSpout(b, v.name, func() watched { return watched{values(), &roots} }, opts...))
				all = topology.Merge(all, streams[i].Shuffle())
			}
			for _, v := range s.vertices[s.spouts:] {
				var inputs []topology.Stream[int]
				for _, in := range v.inputs {
					inputs = append(inputs, streams[in])
				}
				v.hurried = s.live && s.within == 3*ms
				streams = append(streams, v.add(b, &faults, inputs...))
			}
			note := func(c *bolt.SinkCall, root int) error {
				mu.Lock()
				defer mu.Unlock()
				released[c.Epoch()], epochs[root] = c.Level(), c.Epoch()
				return nil
			}
			topology.AddSink(b, "shadowed", all, func() either { return note }, topology.ShadowedUpTo(20), topology.Parallelism(2))
		})
	ledger := r.finish().Ledger

	require.Empty(t, faults.all())
	require.EqualValues(t, s.spouts*s.roots, ledger.Emitted)
	timeless := !s.live || s.within != 3*ms
	seen, observed := map[int]bool{}, outcome.Ledger{Emitted: ledger.Emitted}
	truths := map[[2]uint64]perfguard.Tally{} // by epoch and spout
	for _, root := range roots.all() {
		require.False(t, seen[root.Value], "root %d has two outcomes", root.Value)
		seen[root.Value] = true
		observed.Add(root.Outcome, 1)
		least, most := s.levels(root.Value)
		require.LessOrEqual(t, root.Level, most+1e-9, "%+v is above the truth", root)
		if timeless {
			require.GreaterOrEqual(t, root.Level, least-1e-9, "%+v is below the truth", root)
		}
		require.Equal(t, root.Outcome.Finished(), root.Level >= guarantee, "%+v", root)
		require.Equal(t, root.Outcome.OnTime(), root.Component == "", "%+v", root)
		require.False(t, root.Outcome.OnTime() && s.within > 0 && root.Latency > s.within, "%+v is not on time", root)
		key := [2]uint64{epochs[root.Value], uint64(root.Value / s.roots)}
		tally := truths[key]
		tally.Add(root.Level, 1)
		truths[key] = tally
	}
	require.Equal(t, ledger, observed)
	if timeless {
		require.Len(t, epochs, s.spouts*s.roots, "every root reaches the shadowed sink")
		for epoch, level := range released {
			lowest := 1.0
			for spout := range uint64(s.spouts) {
				lowest = min(lowest, truths[[2]uint64{epoch, spout}].Level())
			}
			require.InDelta(t, lowest, level, 1e-9, "the level of epoch %d", epoch)
		}
	}
}

// either is a shadowed sink that treats released and withheld results alike.
type either func(c *bolt.SinkCall, n int) error

func (f either) Execute(c *bolt.SinkCall, n int) error  { return f(c, n) }
func (f either) Withheld(c *bolt.SinkCall, n int) error { return f(c, n) }

func TestRandomGraphsOverNATS(t *testing.T) {
	defer goleak.VerifyNone(t)
	server, err := broker.Start(broker.Options{})
	require.NoError(t, err)
	defer server.Close()
	networks := overNATS(t, server)
	rapid.Check(t, func(t *rapid.T) {
		s := drawScenario(t)
		s.epoch = 20 * ms // on a slow machine, a large graph's markers alone take longer than the usual epoch
		s.check(t, networks)
	})
}

// On the fake clock, each lane of the network has its own delay, so acks, credits and cancellations
// overtake tuples and are overtaken by them.
func TestRandomGraphsWithDelays(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawScenario(t)
		delays := rapid.SliceOfN(rapid.IntRange(0, 400), 18, 18).Draw(t, "delays")
		rapid.SyncTest(t, func(t *rapid.T) {
			s.check(t, func(workers int) []rig.Network {
				return rig.Memory(workers, func(from, to int, urgent bool) time.Duration {
					if urgent {
						from += 3
					}
					return time.Duration(delays[3*from+to]) * time.Microsecond
				})
			})
		})
	})
}
