package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/topology"
)

// This file holds the stages that hedge their calls, or take their events in batches.

// Capped is the rule for hedges.
const Capped Rule = "hedges stay within their cap"

// In a stage that hedges, the first call on one event in five takes tailCall more. That asks for more than the cap.
const (
	hedgeCap = 0.125
	tailCall = 100 * ms
)

// Hedging says how a stage's delay for hedges is set.
type Hedging string

// The kinds of hedging. A stage may also have none.
const (
	LearntDelay Hedging = "learnt"
	FixedDelay  Hedging = "fixed"
)

// drawCalls has some of a scenario's stages hedge, and others take batches.
func (s *Scenario) drawCalls() {
	d := dice{rand.New(rand.NewPCG(s.Seed, 23))}
	draw := func(stage *Stage) {
		switch {
		case stage.IO > 0 && d.oneIn(2):
			stage.Hedge = pick(d, LearntDelay, FixedDelay)
		case d.oneIn(3):
			stage.Batch = 4
		}
	}
	for i := range s.Job.Pipelines {
		p := &s.Job.Pipelines[i]
		for k := range p.Stages {
			draw(&p.Stages[k])
		}
		draw(&p.Port.Stage)
	}
}

// addRelay adds a relay in the form that its stage asks for.
func addRelay[E event](b *topology.Builder, name string, s Stage, in topology.Input[E], newRelay func() *relay[E], opts []topology.BoltOption) topology.Stream[E] {
	switch {
	case s.Batch > 0:
		return topology.AddBatchBolt(b, name, in, s.Batch, func() batchRelay[E] { return batchRelay[E]{newRelay()} }, append(opts, topology.BatchWait(200*ms))...)
	case s.Hedge == "":
		return topology.AddBolt(b, name, in, newRelay, opts...)
	case s.Hedge == FixedDelay:
		opts = append(opts, topology.HedgeAfter(s.Cost+tailCall/10))
	}
	return topology.AddBolt(b, name, in, func() hedgedRelay[E] { return hedgedRelay[E]{newRelay()} }, append(opts, topology.HedgeAtMost(hedgeCap))...)
}

// hedgedRelay emits in every call, even one that has lost, so the oracle sees it if more than one counts.
type hedgedRelay[E event] struct{ *relay[E] }

func (r hedgedRelay[E]) Execute(c *bolt.Call[E], e E) error {
	if c.IsHedge() {
		r.with(func(r *Record) { r.Hedges++ })
		return r.relay.Execute(c, e)
	}
	r.with(func(r *Record) { r.FirstCalls++ })
	if offset := e.id().Offset; offset%5 == 2 && (r.Hedge == FixedDelay || offset >= 50) { // a delay is learnt from quick calls
		wait.For(c.Context(), tailCall)
	}
	return r.relay.Execute(c, e)
}

func (o *oracle) hedges() string {
	if float64(o.Hedges) > hedgeCap*float64(o.FirstCalls) {
		return fmt.Sprintf("%d first calls had %d hedges", o.FirstCalls, o.Hedges)
	}
	return ""
}

// batchRelay works on its items side by side. A panic fails one item, so the oracle sees it if others fail with that.
type batchRelay[E event] struct{ *relay[E] }

func (r batchRelay[E]) ExecuteBatch(_ context.Context, items []bolt.Item[E, E]) error {
	if len(items) == 0 || len(items) > r.Batch {
		r.wrong("%s got a batch of %d", r.task.Component, len(items))
	}
	var working sync.WaitGroup
	for _, item := range items {
		id := item.Value.id()
		if errors.Is(item.Context().Err(), context.DeadlineExceeded) {
			r.wrong("%s got %v after its deadline", r.task.Component, id)
		}
		defer time.AfterFunc(hangAfter-100*ms, func() { r.excuse(id) }).Stop() // one that hangs takes the others with it
		working.Go(func() { item.Fail(guard.Call(func() error { return r.Execute(item.Call, item.Value) })) })
	}
	working.Wait()
	return nil
}
