package batch

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/base/heap"
	"github.com/gale-stream/gale/internal/sim"
)

var errTooLong = errors.New("the run would pass the limit of 20 simulated years; choose fewer batches")

// batch is one that has been started.
type batch struct {
	number      int
	empty       bool
	made, began time.Duration
	// waiting counts, for each job, its predecessors that have not finished.
	waiting []int
	left    int
}

// step is one job of one batch. The zero step stands for the end of an interval.
type step struct {
	batch *batch
	job   int
}

type job struct {
	cost, emptyCost sim.Sampler
	before          []int // the jobs that come after it
}

type run struct {
	*Scenario
	jobs         []job
	predecessors []int
	arrivals     *sim.Flow
	dice         *rand.Rand

	now    time.Duration
	agenda heap.Heap[time.Duration, step]
	// ready holds the jobs of started batches that could run, by batch and then by job.
	ready heap.Heap[int64, step]
	// Batches that wait to start are only counted, so an unstable run needs no memory for them.
	made, started int
	free          int
	tally
}

// Run simulates a scenario that has been checked, until its last batch has finished.
func (s *Scenario) Run(ctx context.Context) (*Result, error) {
	r := &run{
		Scenario: s, jobs: make([]job, len(s.Jobs)), predecessors: make([]int, len(s.Jobs)),
		arrivals: s.Arrivals.Flow(sim.Dice(s.Seed, 0), 1, 0, 1), dice: sim.Dice(s.Seed, 1),
		free: s.lanes(), tally: newTally(s.Batches),
	}
	for i, j := range s.Jobs {
		r.jobs[i] = job{cost: j.Cost.Sampler(), emptyCost: cmp.Or(j.EmptyCost, &j.Cost).Sampler()}
	}
	for _, e := range s.workflow().Edges {
		r.jobs[e.From].before = append(r.jobs[e.From].before, e.To)
		r.predecessors[e.To]++
	}
	for r.agenda.Push(s.Interval, step{}); r.agenda.Len() > 0; r.events++ {
		if r.events%(1<<16) == 0 && ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		var ended step
		if r.now, ended = r.agenda.Pop(); r.now > maxSpan {
			return nil, errTooLong
		}
		if ended.batch != nil {
			r.finish(ended)
		} else if r.made++; r.made < s.Batches {
			r.agenda.Push(r.now+s.Interval, step{})
		}
		r.dispatch()
	}
	return r.result(s), nil
}

// lanes returns how many jobs can run at once.
func (s *Scenario) lanes() int { return min(s.ConcurrentJobs, s.granted()) }

func (r *run) dispatch() {
	for ; r.free > 0 && (r.ready.Len() > 0 || r.started < r.made); r.free-- {
		if r.ready.Len() == 0 {
			r.start()
		}
		_, next := r.ready.Pop()
		cost := &r.jobs[next.job].cost
		if next.batch.empty {
			cost = &r.jobs[next.job].emptyCost
		}
		took := time.Duration(min(float64(cost.Draw(r.dice))/r.Containers.Speed, float64(maxSpan)))
		r.work += took.Seconds()
		r.agenda.Push(r.now+took, next)
	}
}

func (r *run) start() {
	b := &batch{
		number: r.started, made: time.Duration(r.started+1) * r.Interval, began: r.now,
		waiting: slices.Clone(r.predecessors), left: len(r.jobs),
	}
	r.started++
	b.empty = r.arrivals.At > b.made
	r.arrivals.Pass(b.made)
	for j, n := range b.waiting {
		if n == 0 {
			r.release(b, j)
		}
	}
}

func (r *run) release(b *batch, job int) {
	r.ready.Push(int64(b.number)*maxJobs+int64(job), step{b, job})
}

func (r *run) finish(s step) {
	r.free++
	b := s.batch
	for _, j := range r.jobs[s.job].before {
		if b.waiting[j]--; b.waiting[j] == 0 {
			r.release(b, j)
		}
	}
	if b.left--; b.left == 0 {
		r.count(b, r.now)
	}
}
