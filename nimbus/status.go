package nimbus

import (
	"encoding/json"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/health"
	"github.com/gale-stream/gale/internal/observe/view"
	"github.com/gale-stream/gale/outcome"
)

// State is where a topology is in its life.
type State string

// The states of a topology. After a rebalance, a move or a rewind it goes through them again.
const (
	Submitted State = "submitted" // it waits for slots, or for its next restart
	Starting  State = "starting"  // its workers are opening their tasks
	Running   State = "running"
	Paused    State = "paused"   // its spouts admit no roots
	Draining  State = "draining" // its spouts have been told to stop
	Finished  State = "finished"
	Failed    State = "failed"
)

// Ended reports whether the state is [Finished] or [Failed], which are final.
func (s State) Ended() bool { return control.State(s).Ended() }

// Status is what nimbus knew of one version of a topology when it was asked.
type Status struct {
	Name string
	// ID identifies the submission. Version counts the replacements and rollbacks of the name, from 1.
	ID      string
	Version int
	State   State
	// Health is the verdict on its last minute.
	Health Health
	// Level is the mean level of the roots that have ended, from 0 to 1. Outcomes counts them.
	Level    float64
	Outcomes outcome.Ledger
	// Uncounted is set once an unknown number of roots have been lost, as with a spout's worker. Level is 0 from then on.
	Uncounted bool
	// Recent describes the last minute. It is nil if no root has ended in it.
	Recent *Recent
	// Troubles lists all that is wrong with the topology or its results, the gravest first.
	Troubles []Trouble
	// Failure is set if the state is [Failed].
	Failure *Failure
	Workers []Worker
	// Parallelism holds the number of tasks, by the name of the component.
	Parallelism map[string]int
	// Applications holds the state of each application of a pool, by its name.
	Applications map[string]State
	// Slots is how many each worker has.
	Slots int
	// Autoscaling is nil unless the topology has bounds, or has had some. It is nil in a [Cluster] too.
	Autoscaling *Autoscaling
	// Restarts counts the workers that have died.
	Restarts int
	// Elapsed is the time since tuples first flowed.
	Elapsed time.Duration
	// Drained is set if the topology was told to stop before its input ended, and Cut if it was then
	// stopped before it had finished its work.
	Drained, Cut bool

	raw control.Status
}

// Worker is the status of one worker of a topology.
type Worker struct {
	// Supervisor is empty while the worker has none, and PID is 0 while it has no process.
	Supervisor string
	PID        int
	// Running is set while its tasks run.
	Running bool
	// Components names the components of which it has a task.
	Components []string
}

// Trouble is one thing that is wrong with a topology or its results.
type Trouble struct {
	// Kind is a name such as "stalled" or "withheld", as in the output of gale status --json.
	Kind     string
	Severity Severity
	// Component is empty if the trouble concerns the whole topology.
	Component string
	// Text describes it for people. Its first line can stand alone.
	Text string
}

// Severity says what a trouble means for the results.
type Severity string

// The severities.
const (
	Error       Severity = "error"       // results are missing that no level accounts for
	Withholding Severity = "withholding" // results were kept back, as the guarantee demands
	Warning     Severity = "warning"     // the results stand, at their levels
)

func newStatus(raw *control.Status) *Status {
	s := &Status{
		Name: raw.Name, ID: string(raw.ID), Version: raw.Version, State: State(raw.State), Health: newHealth(raw.Health),
		Level: raw.Stats.Tally.Bound(), Outcomes: raw.Stats.Ledger, Parallelism: map[string]int{}, Applications: map[string]State{},
		Uncounted: raw.Stats.Tally.Uncounted, Recent: (*Recent)(view.RecentOf(raw)), Slots: raw.Slots, Autoscaling: newAutoscaling(raw.Autoscaling),
		Restarts: raw.Restarts, Elapsed: raw.Elapsed, Drained: raw.Drained, Cut: raw.Cut, raw: *raw,
	}
	if raw.Failure != nil {
		s.Failure = newFailure(raw.Failure)
	}
	for _, t := range health.TroublesOf(raw) {
		s.Troubles = append(s.Troubles, Trouble{Kind: string(t.Kind), Severity: Severity(t.Severity), Component: t.Component, Text: t.Text})
	}
	for _, w := range raw.Workers {
		s.Workers = append(s.Workers, Worker{Supervisor: w.Supervisor, PID: w.PID, Running: w.State == control.WorkerRunning, Components: w.Components})
	}
	for _, c := range raw.Components {
		s.Parallelism[c.Name] = c.Parallelism
	}
	for _, a := range raw.Applications {
		s.Applications[a.Name] = State(a.State)
	}
	return s
}

// String describes the status in one line, such as "orders, version 2, is running with 3 workers".
func (s *Status) String() string { return view.Started(&s.raw) }

// MarshalJSON writes the topology as gale status --json does, which has more detail than the fields.
// It writes what nimbus said, and ignores later changes to the fields.
func (s *Status) MarshalJSON() ([]byte, error) { return json.Marshal(view.Of(&s.raw)) }

// Cluster is what nimbus knew of the whole cluster when it was asked.
type Cluster struct {
	// Leader is the name of the node that answered.
	Leader      string
	Supervisors []Supervisor
	// Down lists the supervisors that were lost in the last day, and have not come back.
	Down []Supervisor
	// Topologies are in the order of their names. They leave out those that were killed or replaced, or
	// never started. During a replacement both versions are listed. Their workers have no Components.
	Topologies []*Status
}

// Supervisor is the status of one supervisor.
type Supervisor struct {
	Name string
	// Platform is its GOOS/GOARCH, and Class its kind of hardware.
	Platform, Class string
	Tags            []string
	// Slots is how many it offers, and Free how many of them no worker has.
	Slots, Free int
	// Leaving is set while it hands its work over.
	Leaving bool
	// DownSince is when it was given up, if it is down.
	DownSince time.Time
}

func newSupervisors(raw []control.SupervisorStatus) (all []Supervisor) {
	for _, s := range raw {
		all = append(all, Supervisor{
			Name: s.Name, Platform: s.Platform, Class: s.Class, Tags: s.Tags, Slots: s.Slots, Free: s.Free, Leaving: s.Leaving, DownSince: s.DownSince,
		})
	}
	return all
}

func newCluster(raw *control.Cluster) *Cluster {
	c := &Cluster{Leader: raw.Leader, Supervisors: newSupervisors(raw.Supervisors), Down: newSupervisors(raw.Down)}
	for i := range raw.Topologies {
		c.Topologies = append(c.Topologies, newStatus(&raw.Topologies[i]))
	}
	return c
}
