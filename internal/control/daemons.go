package control

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gale-stream/gale/internal/stats"
	"github.com/gale-stream/gale/perfguard"
	"github.com/gale-stream/gale/topology/spec"
)

// Host is one run of a supervisor. One that restarts has lost its workers, and is another host.
type Host struct {
	Name string `json:"name"`
	// Boot is when it started, in Unix nanoseconds. Of two hosts with one name, the later counts.
	Boot int64 `json:"boot"`
}

// Heartbeat is what a supervisor offers and sees.
type Heartbeat struct {
	Host  Host `json:"host"`
	Slots int  `json:"slots"`
	// Revision is that of the orders that it follows, or 0.
	Revision uint64 `json:"revision"`
	// Exited lists the workers in those orders that are gone.
	Exited []Failure `json:"exited,omitempty"`
}

// Validate checks the supervisor's name and slots.
func (h *Heartbeat) Validate() error {
	return errors.Join(validName("supervisor's name", h.Host.Name), ValidSlots(h.Slots))
}

// Orders lists all the workers that a supervisor is to run. It stops any other.
type Orders struct {
	Host Host `json:"host"`
	// Revision is higher in later orders.
	Revision    uint64       `json:"revision"`
	Assignments []Assignment `json:"assignments,omitempty"`
}

// Validate checks the assignments.
func (o *Orders) Validate() error {
	for i := range o.Assignments {
		if err := o.Assignments[i].validate(); err != nil {
			return err
		}
	}
	return nil
}

// Assignment is one worker's share of a submission.
type Assignment struct {
	Worker WorkerID `json:"worker"`
	Slots  int      `json:"slots"`
	// Workers is how many the submission has, and Placement holds the worker of each task.
	Workers   int   `json:"workers"`
	Placement []int `json:"placement"`
}

func (a *Assignment) validate() error {
	unknown := func(worker int) bool { return worker < 0 || worker >= a.Workers }
	if a.Workers > spec.MaxWorkers || unknown(a.Worker.Index) || slices.ContainsFunc(a.Placement, unknown) {
		return fmt.Errorf("an assignment does not fit its %d workers", a.Workers)
	}
	return errors.Join(a.Worker.Submission.Validate(), ValidSlots(a.Slots))
}

// Goal is what nimbus wants of a worker. A worker follows the highest that it has heard.
type Goal uint8

// The goals, in order.
const (
	Open     Goal = iota // open all tasks, and wait for the other workers
	Run                  // let tuples flow
	Drain                // stop the spouts, and finish what they emitted
	Conclude             // all workers are done: report the final figures
)

// Phase is how far a worker has come. It only rises.
type Phase uint8

// The phases, in order.
const (
	Opening   Phase = iota
	Opened          // its tasks are open
	Done            // its tasks are closed, but it still serves the other workers
	Concluded       // its figures are final
	Broken          // it has failed
)

// Report is what a worker sees.
type Report struct {
	Worker WorkerID `json:"worker"`
	// Goal is the one that it follows.
	Goal  Goal  `json:"goal"`
	Phase Phase `json:"phase"`
	// Error says why it is Broken.
	Error string         `json:"error,omitempty"`
	Stats stats.Snapshot `json:"stats"`
}

// Rejections sums up a worker's rejected calls since it started, one notification for each
// component that has any: Calls is the total, and the rest is of the latest.
type Rejections []perfguard.RejectNotification
