package control

import (
	"errors"
	"fmt"
	"time"

	"github.com/gale-stream/gale/internal/stats"
	"github.com/gale-stream/gale/topology/spec"
)

// Submission asks nimbus to run a topology.
type Submission struct {
	ID   ID        `json:"id"`
	Spec spec.Spec `json:"spec"`
	// Slots is how many each worker takes.
	Slots int `json:"slots"`
}

// Validate returns all that is wrong with s.
func (s *Submission) Validate() error {
	return errors.Join(s.ID.Validate(), ValidSlots(s.Slots), s.Spec.Validate())
}

// ValidSlots checks the number of slots of a supervisor or a worker.
func ValidSlots(n int) error {
	if n < 1 || n > MaxSlots {
		return fmt.Errorf("the number of slots is %d; choose from 1 to %d", n, MaxSlots)
	}
	return nil
}

// State is where a submission is in its life. The states follow each other in the order below,
// and any may be skipped.
type State string

// The states of a submission.
const (
	Submitted State = "submitted" // it waits for slots
	Starting  State = "starting"  // its workers are opening their tasks; no tuple flows
	Running   State = "running"
	Draining  State = "draining" // its spouts have been told to stop
	Finished  State = "finished"
	Failed    State = "failed"
)

// Ended reports whether s is a last state.
func (s State) Ended() bool { return s == Finished || s == Failed }

// Status is what nimbus knows of a submission.
type Status struct {
	ID    ID    `json:"id"`
	State State `json:"state"`
	// Waiting says why it cannot be placed, while it is Submitted.
	Waiting string `json:"waiting,omitempty"`
	// Supervisors holds the supervisor of each worker, once it is placed.
	Supervisors []string `json:"supervisors,omitempty"`
	// Drained is set if it was asked to drain before it ended.
	Drained bool `json:"drained,omitempty"`
	// Elapsed is the time for which tuples have flowed.
	Elapsed time.Duration `json:"elapsed_ns"`
	// Stats is the sum of the workers' latest figures. It is exact once the state is Finished.
	Stats stats.Snapshot `json:"stats"`
	// Failure is set if the state is Failed.
	Failure *Failure `json:"failure,omitempty"`
}

// Failure is why a submission, or one of its workers, stopped.
type Failure struct {
	Worker WorkerID `json:"worker"`
	Text   string   `json:"text"`
}

func (f *Failure) Error() string { return f.Text }

// Answer is nimbus's reply to a client: a status, or why the request was refused.
type Answer struct {
	Status  Status `json:"status,omitzero"`
	Refusal string `json:"refusal,omitempty"`
}
