package control

import (
	"errors"
	"fmt"
	"time"

	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/checkpoint"
)

// Submission asks nimbus to run one version of the topology that Spec.Name names.
type Submission struct {
	ID   ID        `json:"id"`
	Spec spec.Spec `json:"spec"`
	// Slots is how many each worker takes.
	Slots    int      `json:"slots"`
	Steering Steering `json:"steering,omitzero"`
	// Program is nil in a local run.
	Program *Program `json:"program,omitempty"`
	// Replace lets it take over from a topology of the same name, if there is one.
	Replace bool `json:"replace,omitempty"`
	// Wait says that the submitter reads its outboxes and wants to hear of a failure. The submission then
	// fails when a task does. Otherwise the task's worker is restarted.
	Wait bool `json:"wait,omitempty"`

	// A new version goes on from the checkpoint of the version before it, and a local run from From.
	// DropState names the components whose state is left out of that checkpoint, and Fresh leaves out all of
	// it.
	From      *checkpoint.Record `json:"from,omitempty"`
	DropState []string           `json:"drop_state,omitempty"`
	Fresh     bool               `json:"fresh,omitempty"`
}

// Local reports whether the workers are goroutines of the submitter, and not processes of a program.
func (s *Submission) Local() bool { return s.Program == nil }

// Validate returns all that is wrong with s.
func (s *Submission) Validate() error {
	var program error
	if !s.Local() {
		if err := CheckProtocol(s.Program.Protocol); err != nil { // the rest may mean something else
			return err
		}
		program = s.Program.Validate()
	}
	return errors.Join(s.ID.Validate(), ValidSlots(s.Slots), s.Spec.Validate(), s.Steering.Validate(&s.Spec), program)
}

// ValidSlots checks the number of slots of a supervisor or a worker.
func ValidSlots(n int) error {
	if n < 1 || n > MaxSlots {
		return fmt.Errorf("the number of slots is %d; choose from 1 to %d", n, MaxSlots)
	}
	return nil
}

// Query asks for the status of a submission, or else of the current version of a topology.
type Query struct {
	ID   ID     `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
	// Run, with a Name, asks for the run of that topology whose id begins with it, in place of the current one.
	Run string `json:"run,omitempty"`
	// Survey asks for [Answer.Survey], and Totals for [Status.Totals].
	Survey bool `json:"survey,omitempty"`
	Totals bool `json:"totals,omitempty"`
	// Since leaves the points up to that time out of a history.
	Since time.Time `json:"since,omitzero"`
}

// Action is a thing that an operator does to a submission.
type Action string

// The actions.
const (
	ActDrain     Action = "drain"
	ActKill      Action = "kill"     // drain it, and the version that is to replace it
	ActWithdraw  Action = "withdraw" // drain it, unless it has run or an older version has made way for it
	ActPause     Action = "pause"
	ActResume    Action = "resume"
	ActRebalance Action = "rebalance"
	ActBenchmark Action = "benchmark"
	ActRollback  Action = "rollback"
	ActRemap     Action = "remap"
	ActAutoscale Action = "autoscale"

	ActPauseApplication  Action = "pause-application"
	ActResumeApplication Action = "resume-application"
)

// Change asks nimbus to act. It names a submission and not a topology, so that a late repeat
// cannot touch another version.
type Change struct {
	// ID tells a repeat from a new request. It also becomes the id of a rollback's submission.
	ID     ID     `json:"id"`
	Target ID     `json:"target"`
	Action Action `json:"action"`
	// Within bounds a drain. Zero means [DrainTimeout].
	Within      time.Duration `json:"within_ns,omitempty"`
	Resize      Resize        `json:"resize,omitzero"`
	Remap       Remap         `json:"remap,omitzero"`
	Rebound     spec.Rebound  `json:"rebound,omitzero"`
	Application string        `json:"application,omitempty"`
	// Force has a benchmark move a topology even if that may lose or repeat data.
	Force bool `json:"force,omitempty"`
	// DropState is passed on to a rollback's submission.
	DropState []string `json:"drop_state,omitempty"`
}

// Validate checks the ids and the time.
func (c *Change) Validate() error {
	if c.Within < 0 {
		return fmt.Errorf("the time to drain is %v; choose a positive one", c.Within)
	}
	return errors.Join(c.ID.Validate(), c.Target.Validate(), c.Resize.Policy.Validate())
}
