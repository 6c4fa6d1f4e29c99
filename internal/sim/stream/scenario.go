// Package stream simulates a topology on a cluster, tuple by tuple.
//
// What decides is the engine's own code: the deadline bolt and its leases, the performance bolt, the
// admission window, the order of queues, and the scheduler. What is simulated is what takes time in
// the engine: calls, turns on executors, and links.
package stream

import (
	"cmp"
	"strconv"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/yamlfile"
	"github.com/gale-stream/gale/internal/sim"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Scenario is a file of the kind topology.
type Scenario struct {
	Kind string `yaml:"kind"`
	Seed uint64 `yaml:"seed"`
	// Duration is for how long tuples arrive. Without it, that is to the end of the longest trace, or
	// for 10 s. What arrives during Warmup is left out of the figures.
	Duration time.Duration `yaml:"duration,omitempty"`
	Warmup   time.Duration `yaml:"warmup,omitempty"`
	// Load multiplies the rate of all arrivals.
	Load float64 `yaml:"load"`

	Workers   int              `yaml:"workers"`
	Slots     int              `yaml:"slots"`
	Budgets   deadline.Rule    `yaml:"budgets"`
	Placement scheduler.Policy `yaml:"placement,omitempty"`
	Policy    deadline.Policy  `yaml:"policy,omitempty"`
	Ageing    time.Duration    `yaml:"ageing,omitempty"`

	// Applications, if there are any, make it a pool. Its components are named APPLICATION.NAME.
	Applications []Application `yaml:"applications,omitempty"`

	// Without Supervisors there is one for each worker, of just its size.
	Supervisors []Supervisor `yaml:"supervisors,omitempty"`
	Links       Links        `yaml:"links,omitempty"`
	Failures    []Failure    `yaml:"failures,omitempty"`
	// Takeover is the time from a supervisor's failure until its workers start elsewhere.
	Takeover time.Duration `yaml:"takeover,omitempty"`

	Components []Component `yaml:"components"`
}

// Application is one of those in a pool. A Weight of 0 means 1.
type Application struct {
	Name   string  `yaml:"name"`
	Weight float64 `yaml:"weight,omitempty"`
}

// Supervisor describes one, or with a Count so many, which are named NAME-1, NAME-2 and so on.
type Supervisor struct {
	Name  string `yaml:"name"`
	Count int    `yaml:"count,omitempty"`
	Class string `yaml:"class,omitempty"`
	Slots int    `yaml:"slots"`
}

// Links holds the time that a message takes to an idle executor of the same worker, and to another worker.
type Links struct {
	Local  sim.Times `yaml:"local,omitempty"`
	Remote sim.Times `yaml:"remote,omitempty"`
}

// Failure is the death of a supervisor. It comes back after For, unless that is 0.
type Failure struct {
	Supervisor string        `yaml:"supervisor"`
	At         time.Duration `yaml:"at"`
	For        time.Duration `yaml:"for,omitempty"`
}

// Component is a spout, bolt, sink, race, join or gather.
type Component struct {
	Name        string    `yaml:"name"`
	Kind        spec.Kind `yaml:"kind"`
	Parallelism int       `yaml:"parallelism,omitempty"`
	Inputs      []Input   `yaml:"inputs,omitempty"`
	// Returns holds, for a gate, the stream that ends each branch.
	Returns []Input `yaml:"returns,omitempty"`
	// AtLeast is how many branches of a gather must answer.
	AtLeast int `yaml:"at_least,omitempty"`
	// Items, if set, is the length of the list that a join or gather sends down its one branch.
	Items  int `yaml:"items,omitempty"`
	Source `yaml:",inline"`
	Calls  `yaml:",inline"`
	// Overhead is the engine's time for each tuple, on an executor.
	Overhead time.Duration `yaml:"overhead,omitempty"`
	// Speeds divides its times on supervisors of some classes.
	Speeds map[string]float64 `yaml:"speeds,omitempty"`
}

// Source holds the settings of a spout.
type Source struct {
	Live      bool          `yaml:"live,omitempty"`
	Deadline  time.Duration `yaml:"deadline,omitempty"`
	Margin    time.Duration `yaml:"margin,omitempty"`
	Guarantee float64       `yaml:"guarantee,omitempty"`
	// Without Arrivals, it always has a tuple to give.
	Arrivals *sim.Arrivals `yaml:"arrivals,omitempty"`
	Classes  []Class       `yaml:"classes,omitempty"`
}

// Class is a part of a spout's roots. Its Share counts against those of the others.
type Class struct {
	Name     string  `yaml:"name"`
	Share    float64 `yaml:"share"`
	Priority uint32  `yaml:"priority,omitempty"`
	// Deadline takes the place of the spout's.
	Deadline time.Duration `yaml:"deadline,omitempty"`
}

// Calls holds the settings of a bolt or a sink.
type Calls struct {
	// Cost is the time that a call needs to reach level 1.
	Cost sim.Times `yaml:"cost,omitempty"`
	// Elastic calls stop at the end of their budget, at the level that they have reached.
	Elastic bool `yaml:"elastic,omitempty"`
	// Fails is the fraction of calls that return an error.
	Fails    float64       `yaml:"fails,omitempty"`
	Length   time.Duration `yaml:"length,omitempty"`
	Waits    int           `yaml:"waits,omitempty"`
	Shadowed bool          `yaml:"shadowed,omitempty"`
	Detached bool          `yaml:"detached,omitempty"`
}

// Input subscribes to an output of a component, or to a branch of a race or join.
type Input struct {
	From     string        `yaml:"from"`
	Output   string        `yaml:"output,omitempty"`
	Branch   *int          `yaml:"branch,omitempty"`
	Grouping spec.Grouping `yaml:"grouping,omitempty"`
	// Tuples is how many the sender emits here for each of its own, on average. The default is 1.
	Tuples *float64 `yaml:"tuples,omitempty"`
	// Hot is the fraction of the tuples that have one and the same key.
	Hot float64 `yaml:"hot,omitempty"`
}

func (in *Input) tuples() float64 { return *cmp.Or(in.Tuples, new(1.0)) }

func (in *Input) output() string {
	if in.Branch != nil {
		return spec.BranchOutput(*in.Branch)
	}
	return in.Output
}

// Decode reads a scenario, which has yet to be checked.
func Decode(f *yamlfile.File) (*Scenario, error) {
	s := &Scenario{
		Seed: 1, Load: 1, Workers: 1, Slots: 1, Budgets: deadline.Forking,
		Ageing: spec.DefaultAgeing, Takeover: 4 * time.Second,
	}
	if err := f.Decode(s); err != nil {
		return nil, err
	}
	for i := range s.Components {
		c, at := &s.Components[i], f.Key("components").Index(i)
		sim.Default(at, "kind", &c.Kind, spec.Bolt)
		if !c.Kind.IsGate() {
			sim.Default(at, "parallelism", &c.Parallelism, 1)
		}
	}
	return s, nil
}

// duration returns for how long tuples arrive.
func (s *Scenario) duration() time.Duration {
	var span time.Duration
	for i := range s.Components {
		if a := s.Components[i].Arrivals; a != nil {
			span = max(span, a.Span(s.Load))
		}
	}
	return cmp.Or(s.Duration, span, 10*time.Second)
}

// supervisors lists them one by one.
func (s *Scenario) supervisors() (all []Supervisor) {
	groups := s.Supervisors
	if len(groups) == 0 {
		groups = []Supervisor{{Name: "supervisor", Count: s.Workers, Slots: s.Slots}}
	}
	for _, g := range groups {
		if g.Count == 0 {
			all = append(all, g)
		}
		for i := range g.Count {
			all = append(all, Supervisor{Name: g.Name + "-" + strconv.Itoa(i+1), Class: g.Class, Slots: g.Slots})
		}
	}
	return all
}
