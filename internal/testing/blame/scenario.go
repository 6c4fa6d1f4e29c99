// Package blame scores gale explain in the cluster's simulation. A seed draws a topology that keeps its deadline
// and one cause of misses. The cause is put in while the topology runs, and the headline has to name it.
package blame

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/topology"
)

const ms = time.Millisecond

// Causes are the kinds that are put in. Seeds take them in turn.
var Causes = []trace.CauseKind{
	trace.Slow, trace.Flooded, trace.HotKey, trace.Link, trace.Source, trace.Paused, trace.Dead, trace.Frozen, trace.Failed, trace.Rejected,
}

// Scenario is a topology, its load, and what goes wrong with it.
type Scenario struct {
	Seed    uint64
	Workers int
	// Latency is the time between any two machines.
	Latency  time.Duration
	Recovery topology.RecoveryMode

	Live     bool
	Deadline time.Duration
	// Spouts is the number of the spout's tasks, and Rate the roots a second of all together. They arrive at random.
	Spouts int
	Rate   float64
	// Stages run in a row, and the last is the sink.
	Stages []Stage

	Fault Fault
}

// Stage is a bolt.
type Stage struct {
	Name  string
	Tasks int
	// Length is the mean time of a call. Declared has the topology say so.
	Length   time.Duration
	Declared bool
	Keyed    bool
	// Waits is how many calls of a task overlap, or 0 if it is not an I/O bolt.
	Waits int
	// Joined puts it in a branch of a join, beside a quicker bolt.
	Joined bool
	// Flaky is the fraction of its calls that fail all along.
	Flaky float64
}

// Fault is the cause that is put in.
type Fault struct {
	Kind trace.CauseKind
	// Stage is the victim, or runs on the worker that is.
	Stage int
	// Share is the fraction of the calls that are slow, fail or fall short, or of the tuples that have the hot key.
	Share float64
	// Time is that of a slow call or link, the age of the source's tuples, or the length of a pause or a freeze.
	Time time.Duration
	// Rate replaces the scenario's.
	Rate float64
}

type dice struct{ *rand.Rand }

func (d dice) between(least, most float64) float64 { return least + d.Float64()*(most-least) }

func (d dice) times(t time.Duration, least, most float64) time.Duration {
	return time.Duration(float64(t) * d.between(least, most))
}

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// Draw returns the scenario of a seed.
func Draw(seed uint64) Scenario {
	d := dice{rand.New(rand.NewPCG(seed, 0xb1a3e))}
	s := Scenario{
		Seed: seed, Workers: 1 + d.IntN(3), Latency: d.times(ms, 0.1, 2), Recovery: topology.Continue,
		Live: !d.oneIn(3), Deadline: d.times(100*ms, 1.2, 3).Round(ms), Spouts: 1 + d.IntN(2), Rate: d.between(30, 120),
		Fault: Fault{Kind: Causes[seed%uint64(len(Causes))]},
	}
	if d.oneIn(4) {
		s.Recovery = topology.Rewind
	}
	s.drawStages(d)
	s.drawFault(d)
	s.sizeBystanders(d)
	return s
}

// drawStages draws quick bolts, and one that takes far longer than the rest but is within its budget.
func (s *Scenario) drawStages(d dice) {
	n := 3 + d.IntN(3)
	for i := range n {
		s.Stages = append(s.Stages, Stage{
			Name: fmt.Sprint("bolt", i), Tasks: 1 + d.IntN(2), Length: d.times(s.Deadline, 0.005, 0.04), Declared: d.oneIn(2), Keyed: d.oneIn(3),
		})
	}
	s.Stages[n-1].Name, s.Stages[n-1].Tasks = "sink", 1
	s.Stages[d.IntN(n)].Length = d.times(s.Deadline, 0.1, 0.3)
	s.Stages[d.IntN(n-1)].Joined = d.oneIn(3)
	if d.oneIn(2) {
		s.Stages[d.IntN(n)].Flaky = 0.002
	}
}

func (s *Scenario) drawFault(d dice) {
	f := &s.Fault
	f.Stage, f.Rate = d.IntN(len(s.Stages)), s.Rate
	victim := &s.Stages[f.Stage]
	switch f.Kind {
	case trace.Slow:
		f.Share, f.Time = min(d.between(0.1, 2), 1), d.times(s.Deadline, 1.05, 2.5)
	case trace.Flooded:
		victim.Length, victim.Tasks = d.times(s.Deadline, 0.06, 0.15), 1+d.IntN(2)
		s.Rate, f.Rate = victim.capacity()*d.between(0.2, 0.5), victim.capacity()*d.between(1.3, 2.2)
	case trace.HotKey:
		victim.Length, victim.Tasks, victim.Keyed = d.times(s.Deadline, 0.06, 0.15), 3+d.IntN(3), true
		s.Rate = victim.capacity() * d.between(0.5, 0.6)
		f.Rate, f.Share = s.Rate, d.between(0.7, 0.95)
	case trace.Link:
		s.Workers, f.Time = max(s.Workers, 2), d.times(s.Deadline, 0.9, 2)
	case trace.Source:
		f.Time = time.Duration(float64(s.Deadline) * 0.95 * math.Pow(30, d.Float64()))
	case trace.Paused, trace.Frozen: // a worker that stays frozen is killed after 4 s
		f.Time = d.times(time.Second, 1.5, 6)
	case trace.Failed, trace.Rejected:
		f.Share = d.between(0.05, 0.6)
	default:
	}
	// A waiting source just waits for these, and no root misses.
	switch f.Kind {
	case trace.Flooded, trace.HotKey, trace.Source, trace.Paused, trace.Dead, trace.Frozen:
		s.Live = true
	default:
	}
}

// capacity returns the most calls a second.
func (s *Stage) capacity() float64 { return float64(s.Tasks) / s.Length.Seconds() }

// sizeBystanders has each task of the bolts that are not to be overloaded keep up with the whole load.
func (s *Scenario) sizeBystanders(d dice) {
	for i := range s.Stages {
		stage := &s.Stages[i]
		if overloaded := s.Fault.Kind == trace.Flooded || s.Fault.Kind == trace.HotKey; overloaded && i == s.Fault.Stage {
			continue
		}
		if busy := s.Fault.Rate * stage.Length.Seconds(); busy > 0.5 || d.oneIn(4) {
			stage.Waits = 2 + int(math.Ceil(2*busy))
		}
	}
}

func (s Scenario) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "seed %d: %d workers %v apart, %s; %d spout tasks, live %v, %.0f roots a second with %v each\n",
		s.Seed, s.Workers, s.Latency, s.Recovery, s.Spouts, s.Live, s.Rate, s.Deadline)
	for _, stage := range s.Stages {
		fmt.Fprintf(&text, "  %+v\n", stage)
	}
	fmt.Fprintf(&text, "  fault: %+v\n", s.Fault)
	return text.String()
}
