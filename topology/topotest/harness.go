// Package topotest tests bolts and topologies on a fake clock, with no sleeps and no ports.
//
// It runs the real engine inside a [testing/synctest] bubble. There, time stands still until everything is
// blocked: time.Sleep, timers and contexts in a bolt all follow the fake clock, and work takes no time. That
// puts three rules on a bolt:
//
//   - A loop that polls Call.Expired must sleep, or end by itself.
//   - The bolt must not use real sockets. Give it a fake client instead.
//   - No goroutine may outlive the test, so a bolt that is meant to hang must sleep, or wait on its context.
//
// A test can seed and read keyed state with [StateOf], kill a worker with [Harness.Kill], and go on from a
// checkpoint with [Harness.Restart].
//
// Every tuple is encoded and decoded on every edge, so a tuple that passes here can also travel between workers.
//
// With -race, Go 1.26 can crash when two goroutines on a fake clock run timers that are due already, such as
// time.After(0). A component under test should skip a wait that is not positive.
package topotest

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/private"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/topology"
)

// patience is how much fake time a topology has to finish in.
const patience = 10 * time.Minute

// Harness runs one topology in a test.
type Harness struct {
	t     *testing.T
	built *topology.Topology
	spec  spec.Spec
	rig   *rig.Rig
	store rig.Store
	seeds map[string]seed // by component
}

// Run calls test in a synctest bubble, and stops the topology afterwards. test must use the t that it is given.
func Run(t *testing.T, test func(t *testing.T, h *Harness)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		h := &Harness{t: t, seeds: map[string]seed{}}
		defer func() {
			if h.rig != nil {
				h.rig.Close()
			}
			time.Sleep(100 * time.Hour) // lets calls that were given up return
		}()
		test(t, h)
	})
}

// Start builds a topology and starts it, with an executor for every task. It fails the test if the
// topology is invalid or does not open.
func (h *Harness) Start(build func(*topology.Builder), settings ...topology.Setting) {
	h.t.Helper()
	if h.rig != nil {
		h.t.Fatal("topotest: a harness runs one topology; call Run again for another")
	}
	built := h.build(build, settings)
	from, err := h.seeded((*engine.Program)(built))
	if err != nil {
		h.t.Fatalf("topotest: %v", err)
	}
	h.launch(built, from)
}

func (h *Harness) build(build func(*topology.Builder), settings []topology.Setting) *topology.Topology {
	h.t.Helper()
	built, err := topology.Build("test", build, settings...)
	if err != nil {
		h.t.Fatal(err)
	}
	return built
}

func (h *Harness) launch(built *topology.Topology, from checkpoint.Record) {
	h.t.Helper()
	program := (*engine.Program)(built)
	h.built, h.spec = built, program.Spec()
	var err error
	h.rig, err = rig.Start(program, rig.Memory(h.spec.Workers, nil), func(cfg *engine.Config) {
		cfg.Slots, cfg.EncodeAll, cfg.Store, cfg.From = len(cfg.Placement), true, &h.store, from
	})
	if err != nil {
		h.t.Fatal(err)
	}
	synctest.Wait()
}

// Bolt starts a topology of one bolt, named "bolt", between a feed named "feed" and a tap named "tap". source
// holds the feed's options, and opts holds the bolt's options.
func Bolt[In, Out any, B bolt.Bolt[In, Out]](h *Harness, newBolt func() B, source []topology.SpoutOption, opts ...topology.BoltOption) (*Feed[In], *Tap[Out]) {
	h.t.Helper()
	feed, tap := NewFeed[In](h), NewTap[Out]()
	h.Start(func(b *topology.Builder) {
		in := topology.AddSpout(b, "feed", feed.Spout, source...)
		topology.AddSink(b, "tap", topology.AddBolt(b, "bolt", in.Shuffle(), newBolt, opts...).Global(), tap.Sink)
	})
	return feed, tap
}

func (h *Harness) running() *rig.Rig {
	h.t.Helper()
	if h.rig == nil {
		h.t.Fatal("topotest: call Start first")
	}
	return h.rig
}

// index returns the place of a component in the running topology.
func (h *Harness) index(component string) int {
	h.t.Helper()
	h.running()
	i := h.spec.Index(component)
	if i < 0 {
		h.t.Fatalf("topotest: there is no component %q", component)
	}
	return i
}

// settle returns when nothing more can happen without time passing.
func (h *Harness) settle() {
	h.t.Helper()
	synctest.Wait()
	if err := h.running().Err(); err != nil {
		h.t.Fatalf("the topology failed: %v", err)
	}
}

// Advance moves the clock forward by d, and returns when everything that falls due by then has happened.
func (h *Harness) Advance(d time.Duration) {
	h.t.Helper()
	time.Sleep(d)
	h.settle()
}

// Drain stops the spouts, as Ctrl-C does, and then calls [Harness.Wait].
func (h *Harness) Drain() {
	h.t.Helper()
	h.running().Drain()
	h.Wait()
}

// Wait moves the clock forward until the input has ended and the topology has finished. It fails the test if the
// topology fails, or is still running after ten minutes on the fake clock.
func (h *Harness) Wait() {
	h.t.Helper()
	ctx, cancel := context.WithTimeoutCause(context.Background(), patience, errors.New("it is still running; does its input end?"))
	defer cancel()
	if err := h.running().Wait(ctx); err != nil {
		h.t.Fatalf("the topology did not finish: %v", err)
	}
	synctest.Wait() // for hung calls, which the topology cancels but does not wait for
}

// Ledger returns the outcomes of all roots so far.
func (h *Harness) Ledger() outcome.Ledger {
	h.t.Helper()
	return h.running().Snapshot().Ledger
}

// Level returns the mean level of the roots that have ended.
func (h *Harness) Level() float64 {
	h.t.Helper()
	return h.running().Snapshot().Tally.Level()
}

// Misses returns the outcomes of the roots that missed because of a component.
func (h *Harness) Misses(component string) outcome.Ledger {
	h.t.Helper()
	return h.running().Snapshot().Components[h.index(component)].Misses
}

// Errors returns the first few errors of each component's calls, by component.
func (h *Harness) Errors() map[string][]string {
	h.t.Helper()
	byName := map[string][]string{}
	for i, c := range h.running().Snapshot().Components {
		for _, text := range c.Errors {
			name := h.spec.Components[i].Name
			byName[name] = append(byName[name], private.Reveal(text))
		}
	}
	return byName
}
