package engine_test

import (
	"context"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/wire/broker"
	"github.com/gale-stream/gale/internal/wire/link"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(600) // which saves a third of the time
	goleak.VerifyTestMain(m)
}

const ms = time.Millisecond

// run is a topology on the rig, for the tests that need more control than topotest gives.
type run struct {
	*rig.Rig
	t     require.TestingT
	built *topology.Topology
}

// cluster says what a run's workers are like. Its zero value is two workers in memory.
type cluster struct {
	settings []topology.Setting
	networks func(workers int) []rig.Network
	tune     func(*engine.Config)
}

func (c cluster) start(t require.TestingT, build func(*topology.Builder)) *run {
	r, err := c.open(t, build)
	require.NoError(t, err)
	return r
}

// open is start for a valid topology whose workers may fail to open.
func (c cluster) open(t require.TestingT, build func(*topology.Builder)) (*run, error) {
	built, err := topology.Build("test", build, c.settings...)
	require.NoError(t, err)
	if c.networks == nil {
		c.networks = func(workers int) []rig.Network { return rig.Memory(workers, nil) }
	}
	if c.tune == nil {
		c.tune = func(*engine.Config) {}
	}
	r, err := rig.Start((*engine.Program)(built), c.networks((*engine.Program)(built).Spec().Workers), c.tune)
	return &run{Rig: r, t: t, built: built}, err
}

// finish waits for the end of the input, and stops the workers.
func (r *run) finish() stats.Snapshot {
	defer r.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	require.NoError(r.t, r.Wait(ctx), "so far: %+v", r.Snapshot().Ledger)
	s := r.Snapshot()
	require.Zero(r.t, s.Ledger.InFlight(), "the ledger must balance: %+v", s.Ledger)
	return s
}

func (r *run) component(name string) stats.Component {
	s := (*engine.Program)(r.built).Spec()
	return r.Snapshot().Components[s.Index(name)]
}

// overNATS returns networks on a real server. Each call makes a separate mesh.
func overNATS(t *testing.T, server *broker.Server) func(workers int) []rig.Network {
	meshes := 0
	return func(workers int) []rig.Network {
		meshes++
		var networks []rig.Network
		for i := range workers {
			data, err := server.Connect("data")
			require.NoError(t, err)
			control, err := server.Connect("control")
			require.NoError(t, err)
			mesh, err := link.Open(link.Config{Data: data, Control: control, Subject: fmt.Sprint("test", meshes), Self: i, Peers: workers})
			require.NoError(t, err)
			networks = append(networks, closing{mesh, func() { data.Close(); control.Close() }})
		}
		return networks
	}
}

type closing struct {
	*link.Mesh
	after func()
}

func (c closing) Close() {
	c.Mesh.Close()
	c.after()
}

func numbers(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

func pass[T any]() func() bolt.Func[T, T] {
	return bolt.Filter(func(T) bool { return true })
}

// sleeper passes each number on after the time that f gives for it.
func sleeper(f func(int) time.Duration) func() bolt.Func[int, int] {
	return bolt.Map(func(n int) (int, error) {
		time.Sleep(f(n))
		return n, nil
	})
}

func taking(d time.Duration) func() bolt.Func[int, int] {
	return sleeper(func(int) time.Duration { return d })
}

var discard = bolt.Each(func(int) error { return nil })

// paced is a source at a fixed rate. Number i arrives at i times every.
type paced struct {
	count   int
	every   time.Duration
	before  func(i int) // if not nil, runs before i is emitted
	observe func(spout.Root[int])

	next, step int
	began      time.Time
}

func (p paced) spout() *paced { return &p }

func (p *paced) Open(_ context.Context, t spout.Task) error {
	p.next, p.step = t.Index, t.Count
	return nil
}

func (p *paced) Next(c *spout.Call[int]) error {
	if p.began.IsZero() {
		p.began = time.Now()
	}
	if p.next >= p.count {
		return io.EOF
	}
	arrival := p.began.Add(time.Duration(p.next) * p.every)
	time.Sleep(time.Until(arrival))
	if p.before != nil {
		p.before(p.next)
	}
	c.EmitTimed(p.next, spout.Timing{Arrival: arrival})
	p.next += p.step
	return nil
}

func (p *paced) Observe(r spout.Root[int]) {
	if p.observe != nil {
		p.observe(r)
	}
}

// journal is a list that any goroutine may add to.
type journal[T any] struct {
	mu    sync.Mutex
	items []T
}

func (j *journal[T]) add(v T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.items = append(j.items, v)
}

func (j *journal[T]) all() []T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.items)
}

// onFakeClock runs a test in a bubble, and lets the calls that it left sleeping return.
func onFakeClock(t *testing.T, test func(t *testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		defer time.Sleep(time.Hour)
		test(t)
	})
}
