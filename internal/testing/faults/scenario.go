// Package faults runs a whole cluster through a scenario that one seed draws, and checks Gale's promises.
//
// A [Scenario] is a topology and a schedule of faults. The topology's spouts and sinks keep a [History] of
// what went in and came out. [Check] compares the two, and shares no code with the engine.
package faults

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/topology"
)

const ms = time.Millisecond

// Scenario is all that a seed decides. The order in which goroutines run is not part of it.
type Scenario struct {
	Seed               uint64
	Nodes, Supervisors int
	Latency            time.Duration
	Job                Job
	// Rounds holds the faults. After each round the cluster must heal, or a later fault might hide a stall by ending it.
	Rounds [][]Fault
	// Jam, if set, is one more fault. It comes alone, and lasts until the status tells of it.
	Jam *Fault
	// Moves lets nimbus move the job by itself, and MinSlots, unless it is 0, scale it too.
	Moves    bool
	MinSlots int
	// Calm, unless it is nil, is a rebalance or a replacement that comes alone, and must lose no request.
	Calm *Fault
	// BadHost, unless it is 0, has a supervisor kill its workers at this period in the end.
	BadHost time.Duration
	// Clears lets the input go on after the last fault, until the verdict on the job's health has cleared.
	Clears bool
}

// Job is a topology. With several pipelines it is a pool.
type Job struct {
	Workers, Slots int
	// Recovery is empty for the default.
	Recovery topology.RecoveryMode
	Timing   topology.TimingMode
	Policy   topology.PoolPolicy
	Epoch    time.Duration
	// Credit, if not 0, is how many tuples one task may queue at another. Little of it fills queues at a low rate.
	Credit    int
	Pipelines []Pipeline
}

// rewinds reports whether the job is promised a rewind after a death.
func (j Job) rewinds() bool {
	return j.Recovery == topology.Rewind || slices.ContainsFunc(j.Pipelines, func(p Pipeline) bool {
		s := p.Source
		return j.Recovery == "" && s.Resumes && !s.Live || s.AtLeastOnce && (p.Aggregate != Each || p.Sink.Shadow > 0 || p.Log == ShadowedLog)
	})
}

// stores reports whether the job writes to the store as it runs.
func (j Job) stores() bool {
	return slices.ContainsFunc(j.Pipelines, func(p Pipeline) bool { return p.Aggregate != Each })
}

// Pipeline passes each event through its stages and its aggregate to its sink.
type Pipeline struct {
	Name      string
	Source    Source
	Stages    []Stage
	Rules     Rules
	Aggregate Aggregate
	State     State
	// Collected has the events wait in longer windows before they come to the aggregate.
	Collected bool
	// Tasks is the aggregate's parallelism.
	Tasks int
	Sink  Sink
	Log   Log
	Port  Port
	// Bug is never drawn. It is for showing that the oracle can fail.
	Bug Bug
}

// Bug makes user code break a rule in the way that a fault in Gale would.
type Bug string

// The bugs.
const (
	ResumesLate  Bug = "a spout resumes after its position"
	ResumesEarly Bug = "a spout resumes before its position"
	NeverResumes Bug = "a spout reads nothing after a restart"
	DropsUnseen  Bug = "a bolt drops events, and nothing counts that"
	HidesLevel   Bug = "a bolt keeps quiet about work left undone"
	MixesKeys    Bug = "an event goes to another key"
)

// Source is a spout. Each of its partitions gets a burst of events in every period.
type Source struct {
	Tasks, Burst int
	// Backlog is how many events each partition has at the start.
	Backlog             int
	Period, Deadline    time.Duration
	Guarantee           float64
	Live, Resumes       bool
	AtLeastOnce, Ranked bool
	// Watched gives it an Observe method and a sink for its missed roots.
	Watched bool
	// Patient gives some of its events a long deadline of their own, and they need more than an epoch.
	Patient bool
	// Stale has some of its events, a few in a row, arrive long past their deadline.
	Stale bool
	// Dated gives its events a time, as windows need.
	Dated bool
	// Flawed makes some of its records undecodable, and has its source remove others unread.
	Flawed bool
}

// Stage passes on each event that it is given, once.
type Stage struct {
	Shape    Shape
	Grouping Grouping
	Tasks    int
	Cost     time.Duration
	// IO is how many calls a task runs at once, or 0.
	IO, Retries int
	Hedge       Hedging
	// Batch is the most events in one call, or 0.
	Batch int
	// Partial has it achieve less than level 1 for some events.
	Partial bool
	// Heeds has it do some work that stops at its budget.
	Heeds Heed
	// Marshals has the events go through it in a type with marshalling methods.
	Marshals bool
}

// Sink ends a pipeline.
type Sink struct {
	Tasks int
	// Shadow is the size of its shadow store, or 0 for a plain sink.
	Shadow int
	// Pinned pins a plain sink. It has Open, so its workers are drained before the next generation is opened.
	Pinned bool
}

// Shape is the form of a stage.
type Shape string

// The shapes.
const (
	Single Shape = "bolt"
	Race   Shape = "race"
	Join   Shape = "join"
	Nested Shape = "race in a join"
	Tapped Shape = "bolt beside a sink"
)

// Grouping is how a stage's input is spread over its tasks.
type Grouping string

// The groupings.
const (
	Shuffle    Grouping = "shuffle"
	RoundRobin Grouping = "round-robin"
	ByKey      Grouping = "key"
	PartialKey Grouping = "partial key"
	All        Grouping = "all"
	Global     Grouping = "global"
	Direct     Grouping = "direct"
	Custom     Grouping = "custom"
)

// Aggregate is what turns events into rows.
type Aggregate string

// The aggregates.
const (
	Each    Aggregate = "each"    // a row for each event, with no state
	Held    Aggregate = "held"    // a row for each event, which has waited in keyed state
	Running Aggregate = "running" // a row for each event, with its key's count so far
	Totals  Aggregate = "totals"  // at each epoch's end, a row for each key with all its events so far
	Windows Aggregate = "windows" // a row for each key and window of event time
)

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(d.Int64N(int64(most-least)))).Round(ms)
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// Draw returns the scenario of a seed.
func Draw(seed uint64) Scenario {
	d := dice{rand.New(rand.NewPCG(seed, 1))}
	s := Scenario{Seed: seed, Nodes: pick(d, 1, 3, 3), Supervisors: pick(d, 3, 4), Latency: pick(d, ms/10, ms/2, 2*ms)}
	s.Job = Job{
		Workers: pick(d, 1, 2, 2, 3, 3), Slots: pick(d, 1, 2), Epoch: pick(d, 300*ms, time.Second, time.Second), Credit: pick(d, 0, 2, 8),
		Recovery: pick(d, "", "", topology.Continue, topology.Continue, topology.Rewind), Timing: pick(d, topology.Leased, topology.Leased, topology.PerTuple),
		Policy: pick(d, topology.FIFO, topology.EDF, topology.Weighted, topology.Estimated),
	}
	for _, name := range []string{"a", "b"}[:pick(d, 1, 1, 1, 2)] {
		s.Job.Pipelines = append(s.Job.Pipelines, d.pipeline(name, s.Job.Recovery))
	}
	drawAside(&s)
	drawState(&s)
	drawRules(&s)
	s.drawPorts()
	drawGathers(&s)
	s.drawHeeds()
	s.drawCalls()
	s.Rounds, s.Jam = d.schedule(&s), d.jam(s.Job)
	s.Moves, s.MinSlots = d.oneIn(2), pick(d, 0, 0, 0, pick(d, 1, 2, 3))
	s.Calm = &Fault{Kind: pick(d, Replace, Rebalance), Which: d.IntN(12)}
	s.BadHost = pick(d, 0, 0, pick(d, 10*ms, 700*ms)) // they die as they start, or once tuples flow
	s.Clears = seed%4 == 0
	for i := range s.Job.Pipelines {
		sink := &s.Job.Pipelines[i].Sink
		sink.Pinned = sink.Shadow == 0 && d.oneIn(2)
	}
	return s
}

func (d dice) pipeline(name string, recovery topology.RecoveryMode) Pipeline {
	p := Pipeline{
		Name: name, Source: d.source(recovery), Aggregate: pick(d, Each, Running, Totals, Windows), Tasks: pick(d, 1, 2, 3),
		Sink: Sink{Tasks: pick(d, 1, 1, 2), Shadow: pick(d, 0, 8, 1<<20, 1<<20)},
	}
	p.Source.Dated = p.Aggregate == Windows
	p.Collected = p.Aggregate == Windows && p.Source.Resumes && d.oneIn(2)
	for range pick(d, 1, 1, 2, 3) {
		p.Stages = append(p.Stages, Stage{
			Shape: pick(d, Single, Single, Single, Race, Join, Nested, Tapped), Tasks: pick(d, 1, 2, 3),
			Grouping: pick(d, Shuffle, Shuffle, RoundRobin, ByKey, PartialKey, All, Global, Direct, Custom),
			Cost:     pick(d, 0, 0, ms, 4*ms), IO: pick(d, 0, 0, 4), Retries: pick(d, 0, 0, 0, 2),
			Partial: p.Source.Guarantee < 1 && d.oneIn(3), Marshals: d.oneIn(4),
		})
	}
	if p.Source.Backlog > 0 { // which then lasts through most of the faults
		p.Stages[0].Shape, p.Stages[0].Cost = Single, 40*ms
	}
	return p
}

func (d dice) source(recovery topology.RecoveryMode) Source {
	s := Source{
		Tasks: pick(d, 1, 1, 2), Burst: pick(d, 1, 4, 12), Deadline: pick(d, 0, 400*ms, 2*time.Second), Guarantee: pick(d, 0, 0, 0.5, 1),
		Live: d.oneIn(3), Ranked: d.oneIn(2), Watched: d.oneIn(3), Flawed: d.oneIn(4),
	}
	s.Period = time.Duration(s.Burst*s.Tasks) * 125 * ms
	s.Resumes = recovery == topology.Rewind || !d.oneIn(4)
	s.AtLeastOnce = recovery != topology.Rewind && s.Resumes && d.oneIn(5)
	if s.Resumes && d.oneIn(4) {
		s.Backlog = 400 / s.Tasks
	}
	if s.Live && s.Deadline == 0 {
		s.Deadline = time.Second
	}
	return s
}

func (s Scenario) String() string {
	var text strings.Builder
	j := s.Job
	fmt.Fprintf(&text, "seed %d: %d nodes, %d supervisors, %v apart\n", s.Seed, s.Nodes, s.Supervisors, s.Latency)
	fmt.Fprintf(&text, "%d workers of %d slots, %s, %s timing, %s, epochs of %v, credit %d\n", j.Workers, j.Slots, cmp.Or(j.Recovery, "default recovery"), j.Timing, j.Policy, j.Epoch, j.Credit)
	for _, p := range j.Pipelines {
		fmt.Fprintf(&text, "pipeline %s\n  source %+v\n", p.Name, p.Source)
		for i, stage := range p.Stages {
			fmt.Fprintf(&text, "  %s %+v\n", stageName(i), stage)
		}
		fmt.Fprintf(&text, "  %s, in %d tasks, collected: %v\n  sink %+v, log: %q\n", p.Aggregate, p.Tasks, p.Collected, p.Sink, p.Log)
		fmt.Fprintf(&text, "  state %+v, rules: %q\n", p.State, p.Rules)
		fmt.Fprintf(&text, "  port %+v\n", p.Port)
	}
	for i, faults := range s.Rounds {
		fmt.Fprintln(&text, "round", i+1)
		for _, f := range faults {
			fmt.Fprintln(&text, " ", f)
		}
	}
	if s.Jam != nil {
		fmt.Fprintf(&text, "at last, until the status tells of it: %s %s\n", s.Jam.Kind, s.Jam.Target)
	}
	fmt.Fprintf(&text, "moves: %v, scaled from %d slots, a bad host every %v\n", s.Moves, s.MinSlots, s.BadHost)
	return text.String()
}

func stageName(i int) string { return fmt.Sprint("stage", i) }
