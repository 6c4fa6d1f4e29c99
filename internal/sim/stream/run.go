package stream

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/heap"
	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/engine/sched"
	"github.com/gale-stream/gale/internal/engine/timing"
	"github.com/gale-stream/gale/internal/sim"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

const (
	// maxTuples bounds the tuples that exist at once, and so the memory of a run.
	maxTuples = 4_000_000
	// maxSpan keeps the clock from overflowing while a run drains.
	maxSpan = deadline.Instant(1000 * sim.MaxTime)
)

// event is something that happens at a simulated time.
type event interface {
	happen(r *run)
}

// errand is an event that is too rare to need a type of its own.
type errand func()

func (e errand) happen(*run) { e() }

// run is the state of one simulation.
type run struct {
	*Scenario
	topology *spec.Spec
	now      deadline.Instant
	agenda   heap.Heap[deadline.Instant, event]
	events   uint64
	// Figures cover what happens from start to end.
	start, end deadline.Instant
	dice       *rand.Rand

	stages        []*stage
	edges         []*edge
	job           scheduler.Job
	placement     scheduler.Placement
	workers       []*worker
	hosts         []*host
	local, remote sim.Sampler
	// summoned lists the workers that may have a turn to give.
	summoned []*worker
	graph    *graph.Graph
	// ranked is set if some tuples go ahead of others.
	ranked bool
	bids   []sched.Bid // scratch

	deadlineBolt *deadline.Bolt
	leases       []deadline.Lease
	version      uint64
	renewing     bool

	spare  *tuple // a list of those that can be used again
	tuples int    // how many were ever made
	tally
}

// stage is a component in a run.
type stage struct {
	*Component
	id      uint16
	tasks   []*task
	outputs []*edge
	placed  *graph.Component
	// returns is set if it ends a branch.
	returns bool
	classes []*class
	cost    sim.Sampler
	meter   deadline.Meter
	stageTally
}

// Run simulates a scenario that has been checked, until all its roots have ended.
func (s *Scenario) Run(ctx context.Context) (*Result, error) {
	r, err := s.newRun()
	if err != nil {
		return nil, err
	}
	for ; r.agenda.Len() > 0; r.events++ {
		switch {
		case r.events%(1<<14) == 0 && ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case r.tuples > maxTuples:
			return nil, r.errCrowded()
		case r.events > 2*sim.MaxEvents || r.now > maxSpan:
			return nil, fmt.Errorf("the run had not ended after %d events and %v; choose a shorter duration", r.events, time.Duration(r.now))
		}
		var e event
		r.now, e = r.agenda.Pop()
		e.happen(r)
		if err := r.dispatch(); err != nil {
			return nil, err
		}
	}
	for _, st := range r.stages {
		for _, t := range st.tasks {
			if t.source != nil {
				t.source.close(r)
			}
		}
	}
	return r.result(), nil
}

func (s *Scenario) newRun() (*run, error) {
	t := s.spec()
	job, placement, err := s.place(t)
	if err != nil {
		return nil, err
	}
	g, err := graph.New(t, placement.Tasks, 0)
	if err != nil {
		return nil, err
	}
	r := &run{
		Scenario: s, topology: t, graph: g, ranked: g.Ranked, start: deadline.Instant(s.Warmup), end: deadline.Instant(s.duration()), dice: sim.Dice(s.Seed, 0),
		local: s.Links.Local.Sampler(), remote: s.Links.Remote.Sampler(), deadlineBolt: t.NewDeadlineBolt(),
	}
	r.leases = r.deadlineBolt.Leases()
	r.job, r.placement = job, placement
	r.seat(placement.Workers)
	for i, placed := range g.Components {
		c := &s.Components[i]
		r.stages = append(r.stages, &stage{Component: c, id: placed.ID, placed: placed, cost: c.Cost.Sampler(), classes: r.addClasses(c)})
	}
	for id, place := range t.Tasks() {
		st := r.stages[place.Component]
		k := &task{stage: st, index: place.Index, worker: r.workers[placement.Tasks[id]], sendBy: deadline.Never, inspectAt: deadline.Never}
		k.adapt()
		k.inbox.ageing.After = t.AgeingAfter()
		st.tasks, k.worker.tasks = append(st.tasks, k), append(k.worker.tasks, k)
		if st.Kind == spec.Spout {
			k.source = r.newSource(k, st.placed)
			r.agenda.Push(0, k.source)
		}
	}
	inputs := s.inputs()
	for id, e := range t.Edges() {
		r.connect(id, e, &inputs[id])
	}
	return r, nil
}

func (r *run) errCrowded() error {
	return fmt.Errorf("after %v, more than the limit of %d tuples were waiting; lower the load or the fan-out", time.Duration(r.now), maxTuples)
}

// observe shows the deadline bolt a call, with the next renewal of the leases.
func (r *run) observe(st *stage, s deadline.Sample) {
	st.meter.Observe(s)
	if !r.renewing {
		r.renewing = true
		r.agenda.Push(r.now.Add(min(max(time.Duration(r.now), timing.FirstRenewal), timing.RenewEvery)), errand(r.renew))
	}
}

func (r *run) renew() {
	request := deadline.TTupleRequest{Version: r.version}
	for _, st := range r.stages {
		if samples := st.meter.Take(); samples != nil {
			request.Measurements = append(request.Measurements, deadline.Measurement{Node: int(st.id), Samples: samples})
		}
	}
	for _, e := range r.edges {
		if e.transit > 0 {
			request.Transits, e.transit = append(request.Transits, deadline.Transit{Edge: e.id, Time: e.transit}), 0
		}
	}
	if answer := r.deadlineBolt.Answer(r.now, request); answer.Leases != nil {
		r.leases, r.version = answer.Leases, answer.Version
	}
	r.renewing = false
}
