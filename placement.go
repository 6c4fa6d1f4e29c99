package gale

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/view"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Classes gives a local run a supervisor of each class, and has nimbus measure and move the topology
// as it would on a cluster. The hardware is all the same, so this is for emulating: a task finds its
// class in [bolt.Task]. If there are more workers than classes, the classes repeat.
func Classes(names ...string) Option { return func(o *options) { o.classes = slices.Clone(names) } }

// PlacementPolicy says how nimbus chooses a supervisor for each task.
type PlacementPolicy string

const (
	// Fastest seeks the most roots a second, by the rates measured on each class.
	Fastest PlacementPolicy = "fastest"
	// RoundRobin deals the tasks out in turn, as Storm does. It is there for comparison.
	RoundRobin PlacementPolicy = "round-robin"
	// Worst seeks the fewest roots a second. It too is there for comparison.
	Worst PlacementPolicy = "worst"
)

// Placement sets the policy by which a run with [Classes] is placed. The default is [Fastest].
func Placement(policy PlacementPolicy) Option {
	return func(o *options) { o.policy = scheduler.Policy(policy) }
}

// PlacementReport says where a topology runs, and what nimbus has measured of it.
type PlacementReport struct {
	// Supervisors holds, by component, those that have its tasks.
	Supervisors map[string][]string `json:"supervisors"`
	// Rates holds, by component and class, the calls that one slot makes in a second.
	Rates map[string]map[string]float64 `json:"rates"`
	// Moves counts those that nimbus has made. Settled is unset during one, and while it tries classes.
	Moves   int  `json:"moves"`
	Settled bool `json:"settled"`
}

func newPlacementReport(status *control.Status) PlacementReport {
	r := PlacementReport{
		Supervisors: map[string][]string{}, Rates: map[string]map[string]float64{},
		Moves: status.Placement.Moves, Settled: status.Placement.Settled,
	}
	for _, w := range status.Workers {
		for _, component := range w.Components {
			r.Supervisors[component] = append(r.Supervisors[component], w.Supervisor)
		}
	}
	for _, rate := range status.Placement.Rates {
		if r.Rates[rate.Component] == nil {
			r.Rates[rate.Component] = map[string]float64{}
		}
		r.Rates[rate.Component][rate.Class] = rate.PerSecond
	}
	return r
}

// steer fits a submission to a local cluster, which has no tags or memory, and only with classes any
// reason to move it.
func (o *options) steer(s *control.Submission) (err error) {
	s.Steering.Policy, s.Spec.Components = o.policy, slices.Clone(s.Spec.Components)
	if len(o.classes) == 0 {
		s.Steering.Moves = control.MovesNever
	}
	for i := range s.Spec.Components {
		needs := &s.Spec.Components[i].Needs
		if needs.Tags, needs.Memory = nil, 0; len(o.classes) == 0 {
			needs.Pins = nil
		}
	}
	for _, class := range o.classes {
		if !spec.ValidName(class) {
			err = errors.Join(err, fmt.Errorf("the class %.80q is not allowed; %s", class, spec.NameRule))
		}
	}
	return err
}

// stateForMoves gives a run that may be moved a temporary folder for its checkpoints, if it has none.
func (o *options) stateForMoves(s *spec.Spec) (remove func(), err error) {
	if o.transient = len(o.classes) > 0 && o.stateDir == "" && s.Checkpoints(); !o.transient {
		return func() {}, nil
	}
	if o.stateDir, err = os.MkdirTemp(o.tempDir, "gale-"); err != nil {
		return nil, fmt.Errorf("moving state needs a temporary folder: %w", err)
	}
	return func() { removeAll(o.stateDir) }, nil
}

// placementFlags holds those of submit that steer placement.
type placementFlags struct {
	control.Steering
	pins []string
}

func (f *placementFlags) define(set *pflag.FlagSet) {
	set.StringVar((*string)(&f.Policy), "placement", "", "place by this `POLICY`: fastest (the default), round-robin or worst")
	set.StringVar((*string)(&f.Moves), "moves", "", "`WHEN` nimbus may move it: auto (the default), explore (even with a live deadline) or never")
	set.BoolVar(&f.Benchmark, "benchmark", false, "begin by measuring each component on each class, and print the rates")
	set.StringArrayVar(&f.pins, "pin", nil, "keep a component on some supervisors, as `COMPONENT=NAME,...`; may be repeated")
}

func (f *placementFlags) apply(s *control.Submission) error {
	s.Steering, s.Spec.Components = f.Steering, slices.Clone(s.Spec.Components)
	for _, pin := range f.pins {
		component, supervisors, found := strings.Cut(pin, "=")
		i := s.Spec.Index(component)
		if !found || i < 0 {
			return Usagef("--pin takes COMPONENT=SUPERVISOR for one of the topology's components, not %.80q", pin)
		}
		s.Spec.Components[i].Needs.Pins = strings.Split(supervisors, ",")
	}
	if err := errors.Join(s.Spec.Validate(), s.Steering.Validate(&s.Spec)); err != nil {
		return usageError{err}
	}
	return nil
}

// benchmark waits for the one that a submission begins with.
func (s *submitter) benchmark() (control.Status, error) {
	said := ""
	status, err := s.client.Settle(s.interrupted, s.submission.ID, func(status control.Status) {
		if line := view.Trial(&status); line != said {
			s.console.say("%s", line)
			said = line
		}
	})
	if err != nil && s.interrupted.Err() != nil {
		err = fmt.Errorf("interrupted; %s runs on, and nimbus finishes the benchmark", s.submission.Spec.Name)
	}
	return status, err
}
