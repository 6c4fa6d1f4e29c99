package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

const (
	// A tenant offers calmSlots of work, and burstSlots in one burst for every cycle of time.
	calmSlots, burstSlots = 0.8, 4.0
	burstLength           = 2 * time.Second
	burstCycle            = 5 * burstLength
	// tenantTasks is how many slots one tenant can use at once.
	tenantTasks = 6
	// onTarget is the share of its roots that must end in time.
	onTarget = 0.99
)

// tenant is one application of the pools benchmark.
type tenant struct {
	name         string
	target, call time.Duration
	// leadIn comes before the first item, while the trials beside this one start.
	leadIn time.Duration
	due    []time.Duration
}

// newTenants returns three for each target, with bursts that are independent of each other's.
func newTenants(seed uint64, cycles int, call time.Duration) (tenants []tenant) {
	for i := range 9 {
		t := tenant{target: []time.Duration{100 * time.Millisecond, 500 * time.Millisecond, 2 * time.Second}[i/3], call: call, leadIn: time.Second}
		t.name = fmt.Sprintf("%v-%d", t.target, i%3+1)
		t.due = arrivalsWith(burstStarts(rand.New(rand.NewPCG(seed, uint64(i))), cycles), time.Duration(cycles)*burstCycle, call)
		tenants = append(tenants, t)
	}
	return tenants
}

// burstStarts puts a burst anywhere in each cycle.
func burstStarts(random *rand.Rand, cycles int) (starts []time.Duration) {
	for i := range time.Duration(cycles) {
		starts = append(starts, i*burstCycle+time.Duration(random.Int64N(int64(burstCycle-burstLength))))
	}
	return starts
}

// arrivalsWith spaces calls evenly, at the rate of a burst or of the calm between.
func arrivalsWith(bursts []time.Duration, length, call time.Duration) (due []time.Duration) {
	for at := time.Duration(0); at < length; {
		due = append(due, at)
		slots := calmSlots
		if slices.ContainsFunc(bursts, func(start time.Duration) bool { return at >= start && at < start+burstLength }) {
			slots = burstSlots
		}
		at += time.Duration(float64(call) / slots)
	}
	return due
}

// errOffTarget ends a trial that can no longer succeed.
var errOffTarget = errors.New("an application has missed its target")

// add adds the tenant's components. It calls stop once too many of its roots have missed.
func (t tenant) add(b *topology.Builder, stop context.CancelCauseFunc) {
	source := &tenantSpout{tenant: t, stop: stop, worked: make([]atomic.Bool, len(t.due))}
	items := topology.AddSpout(b, "items", func() *tenantSpout { return source }, topology.Live(), topology.Deadline(t.target))
	topology.AddSink(b, "work", items.Shuffle(), func() *waiter { return &waiter{tenantSpout: source} },
		topology.Parallelism(tenantTasks), topology.Length(t.call))
}

// tenantSpout sends a tenant's items on schedule, and judges their outcomes.
type tenantSpout struct {
	tenant
	stop context.CancelCauseFunc
	// worked is set for the items whose call ended within the target of their scheduled time.
	worked []atomic.Bool

	pacer        spout.Pacer
	sent, missed int
}

func (s *tenantSpout) Next(c *spout.Call[int]) error {
	if s.sent == len(s.due) {
		return io.EOF
	}
	if arrival, ok := s.pacer.Wait(c.Context(), s.leadIn+s.due[s.sent]); ok {
		c.EmitTimed(s.sent, spout.Timing{Arrival: arrival})
		s.sent++
	}
	return nil
}

func (s *tenantSpout) Observe(r spout.Root[int]) {
	if !r.Outcome.OnTime() {
		s.missed++
	} else if !s.worked[r.Value].Load() {
		s.stop(fmt.Errorf("item %d of %s was reported on time, and was not", r.Value, s.name))
	}
	if float64(s.missed) > (1-onTarget)*float64(len(s.due)) {
		s.stop(errOffTarget)
	}
}

// waiter emulates work by a wait that holds its slot. Timers overshoot, so it takes the excess off
// its next wait, and the mean is exact.
type waiter struct {
	tenantSpout *tenantSpout
	excess      time.Duration
}

var _ bolt.Sink[int] = (*waiter)(nil)

func (w *waiter) Execute(_ *bolt.SinkCall, seq int) error {
	s, began := w.tenantSpout, time.Now()
	time.Sleep(s.call - w.excess)
	w.excess = min(w.excess+time.Since(began)-s.call, s.call/2)
	s.worked[seq].Store(time.Since(s.pacer.Start)-s.leadIn-s.due[seq] <= s.target+clockTolerance)
	return nil
}
