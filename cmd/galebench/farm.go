package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// The farm has a supervisor of each class, with farmSlots. On request, one class becomes slower.
var farmClasses = [...]string{"fast-cpu", "slow-cpu", "high-memory", "gpu"}

const farmSlots, driftingClass, driftFactor = 2, 0, 3

// stage is a component of the application of Rychlý, Škoda and Smrž. Its rates are invented.
type stage struct {
	name, input string
	tasks       int
	// It gets so many tuples for every two roots.
	perTwoRoots int
	rates       [4]float64 // by class
}

var stages = []stage{
	{"urls", "roots", 1, 2, [4]float64{4000, 3000, 3500, 3500}},
	{"download", "urls", 2, 2, [4]float64{260, 240, 250, 250}},
	{"analyse", "download", 2, 2, [4]float64{200, 70, 120, 120}},
	{"features", "analyse", 2, 4, [4]float64{120, 50, 80, 400}},
	{"keywords", "analyse", 1, 6, [4]float64{700, 450, 1600, 600}},
	{"pictures", "features", 1, 4, [4]float64{450, 300, 1100, 400}},
	{"stories", "analyse", 1, 1, [4]float64{900, 600, 2000, 800}},
}

// tuples returns how many the stage gets for a root.
func (s *stage) tuples(root int) int { return (s.perTwoRoots + 1 - root%2) / 2 }

// farm is one run of the stages, whose calls wait in their slots for as long as their rates say.
type farm struct {
	pins                   map[string][]string
	drifted, stop, settled atomic.Bool
	moves                  atomic.Int64

	mu sync.Mutex
	// missing holds how many calls each root still needs, and finished counts the roots that need none.
	missing  []int
	finished int
}

func newFarm(pins map[string][]string) *farm { return &farm{pins: pins} }

// run runs the topology for as long as observe takes, and checks that each call was made exactly once.
func (f *farm) run(ctx context.Context, observe func(context.Context, *farm), opts ...gale.Option) error {
	observing, cancel := context.WithCancel(ctx)
	var observer sync.WaitGroup
	observer.Go(func() {
		observe(observing, f)
		f.stop.Store(true)
	})
	r, err := run(ctx, f.build, append(opts, gale.Classes(farmClasses[:]...), gale.Slots(farmSlots),
		gale.Progress(func(r *gale.Report) {
			f.settled.Store(r.Placement.Settled)
			f.moves.Store(int64(r.Placement.Moves))
		}))...)
	cancel()
	observer.Wait()
	if err != nil {
		return err
	}
	if root := slices.IndexFunc(f.missing[:r.Outcomes.Emitted], func(calls int) bool { return calls != 0 }); root >= 0 {
		return fmt.Errorf("root %d is %d calls short", root, f.missing[root])
	}
	return nil
}

// throughput lets the queues fill, and then counts the roots that finish in a second.
func (f *farm) throughput(ctx context.Context, window time.Duration) float64 {
	count := func() (int, time.Time) {
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.finished, time.Now()
	}
	connector.Sleep(ctx, window/3)
	before, start := count()
	connector.Sleep(ctx, window)
	after, end := count()
	return float64(after-before) / end.Sub(start).Seconds()
}

func (f *farm) build(b *topology.Builder) {
	b.Set(topology.Workers(len(farmClasses)))
	streams := map[string]topology.Stream[int]{"roots": topology.AddSpout(b, "roots", func() *sower { return &sower{farm: f} })}
	for i := range stages {
		s := &stages[i]
		in := streams[s.input]
		if i > 0 {
			in = topology.Output(in, bolt.Output[int](s.name))
		}
		streams[s.name] = topology.AddBolt(b, s.name, in.Shuffle(), func() *hand { return &hand{farm: f, stage: s} },
			topology.Parallelism(s.tasks), topology.PinTo(f.pins[s.name]...), topology.Movable())
	}
}

// sower is the spout. Its roots are their own numbers.
type sower struct {
	*farm
	next int
}

var _ spout.Resumer = (*sower)(nil)

func (s *sower) Resume(_ context.Context, from spout.Positions) error {
	s.next = int(from["roots"])
	return nil
}

func (s *sower) Next(c *spout.Call[int]) error {
	if s.stop.Load() {
		return io.EOF
	}
	s.mu.Lock()
	if s.next == len(s.missing) {
		s.missing = append(s.missing, 0)
		for i := range stages {
			s.missing[s.next] += stages[i].tuples(s.next)
		}
	}
	s.mu.Unlock()
	c.EmitAt(s.next, spout.Position{Partition: "roots", Offset: int64(s.next)}, spout.Timing{})
	s.next++
	return nil
}

// hand is a task of a stage.
type hand struct {
	*farm
	*stage
	class int
}

var _ bolt.Opener = (*hand)(nil)

func (h *hand) Open(_ context.Context, t bolt.Task) error {
	h.class = slices.Index(farmClasses[:], t.Class)
	return nil
}

func (h *hand) Execute(c *bolt.Call[int], root int) error {
	length := time.Duration(float64(time.Second) / h.rates[h.class])
	if h.class == driftingClass && h.drifted.Load() {
		length *= driftFactor
	}
	waitUntil(time.Now().Add(length), func() bool { return false })
	for i := range stages {
		if next := &stages[i]; next.input == h.name {
			for range next.tuples(root) / h.tuples(root) {
				bolt.Output[int](next.name).Emit(c, root)
			}
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.missing[root]--; h.missing[root] == 0 {
		h.finished++
	}
	return nil
}
