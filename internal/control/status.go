package control

import (
	"fmt"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/internal/observe/history"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/outbox"
)

// State is where a submission is in its lifecycle, as clients see it. Each generation goes through the
// states in the order below, and may skip any.
type State string

// The states of a submission.
const (
	Submitted State = "submitted" // it waits for slots, or for a back-off to pass
	Starting  State = "starting"  // its workers are opening their tasks; no tuple flows
	Running   State = "running"
	Paused    State = "paused"   // it runs, but its spouts admit nothing
	Draining  State = "draining" // its spouts have been told to stop
	Finished  State = "finished"
	Failed    State = "failed"
)

// Ended reports whether s is a final state.
func (s State) Ended() bool { return s == Finished || s == Failed }

// Status is what nimbus knows of a submission.
type Status struct {
	ID   ID     `json:"id"`
	Name string `json:"name"`
	// Version counts the replacements and rollbacks of the name, from 1.
	Version int   `json:"version"`
	State   State `json:"state"`
	// Health is the leader's verdict, and is the same in a [Cluster].
	Health Health `json:"health,omitzero"`
	// Stall is set while its epochs, or its commits, have stopped advancing.
	Stall *Stall `json:"stall,omitempty"`
	// Revision is never lower in a later status.
	Revision uint64 `json:"revision"`
	// Waiting says why it, or one of its workers, cannot be placed.
	Waiting    string         `json:"waiting,omitempty"`
	Generation uint64         `json:"generation"`
	Workers    []WorkerStatus `json:"workers,omitempty"`
	// Slots is how many each worker has.
	Slots int `json:"slots,omitempty"`
	// Components is parallel to Stats.Components.
	Components []Component `json:"components,omitempty"`
	// Spec is set only in the answer to [Client.Status].
	Spec *spec.Spec `json:"spec,omitempty"`
	// Applications is parallel to Stats.Applications. It is left out of a [Cluster].
	Applications []Application `json:"applications,omitempty"`
	// Started is when tuples first flowed, or zero, and Elapsed the time since.
	Started time.Time     `json:"started,omitzero"`
	Elapsed time.Duration `json:"elapsed_ns"`
	// Drained is set if it was asked to drain before it ended, and Cut if that could not be finished.
	Drained bool `json:"drained,omitempty"`
	Cut     bool `json:"cut,omitempty"`

	// Replaces is the version that it takes over from, and ReplacedBy the one that took over from it.
	Replaces   ID `json:"replaces,omitempty"`
	ReplacedBy ID `json:"replaced_by,omitempty"`
	// Gap is for how long input waited in the latest hand-over: from when the new workers began to hold traffic, or
	// else from the start of the drain, until they ran.
	Gap time.Duration `json:"gap_ns,omitempty"`
	// GapCut says that the drain of that hand-over was cut short.
	GapCut bool `json:"gap_cut,omitempty"`
	// Exclusive names a pinned component with Open or Close, for which its workers are drained before the next are opened.
	Exclusive string `json:"exclusive,omitempty"`
	// Rebalance is the latest request for another size.
	Rebalance Rebalance `json:"rebalance,omitzero"`

	// Placement is not in a [Cluster].
	Placement Placement `json:"placement,omitzero"`
	// Autoscaling is nil unless it has bounds, or has had some. It is not in a [Cluster].
	Autoscaling *Autoscaling `json:"autoscaling,omitempty"`
	// Checkpoint is the latest that has committed.
	Checkpoint Checkpoint `json:"checkpoint,omitzero"`
	// Rewinds is not in a [Cluster].
	Rewinds outbox.Rewinds `json:"rewinds,omitzero"`

	// Stats sums all its workers, dead ones included. The ledger goes backwards only in a rewind. If
	// Tally.Uncounted is set, an unknown number of roots were lost besides those in it.
	Stats stats.Snapshot `json:"stats"`
	// Recent is what it has done in the last minute. It is zero once it has ended.
	Recent history.Recent `json:"recent,omitzero"`
	// Totals is set if the query asks for it. Unlike Stats it never falls, under any leader.
	Totals *history.Totals `json:"totals,omitempty"`
	// Restarts counts the workers that have died, and Setback is why the latest did.
	Restarts int      `json:"restarts,omitempty"`
	Setback  *Failure `json:"setback,omitempty"`
	// Crashes counts the deaths in a row, up to that one, of workers that had only just started.
	Crashes int `json:"crashes,omitempty"`
	// Failure is set if the state is Failed.
	Failure *Failure `json:"failure,omitempty"`
}

// Worker returns the id of the worker that has an index now.
func (s *Status) Worker(index int) WorkerID {
	return WorkerID{Submission: s.ID, Generation: s.Generation, Index: index, Incarnation: s.Workers[index].Incarnation}
}

// Stall says what keeps a topology's epochs from ending or committing.
type Stall struct {
	// Component and Task are set if a task holds the epoch up. Worker is that task's worker, or else the
	// worker that is absent or cannot save. It is nil if no single worker is the cause.
	Component string `json:"component,omitempty"`
	Task      *int   `json:"task,omitempty"`
	Worker    *int   `json:"worker,omitempty"`
	// Epoch is the one that is held, or 0 if that is not known.
	Epoch uint64 `json:"epoch"`
	// For is how long the present leader has seen no progress.
	For time.Duration `json:"for_ns"`
	// Text says the rest in a sentence, for people.
	Text string `json:"text"`
}

func (s *Stall) String() string {
	return fmt.Sprintf("stalled for %v: %s", s.For.Truncate(time.Second), s.Text)
}

// Checkpoint says which epoch has committed, and when.
type Checkpoint struct {
	Epoch uint64    `json:"epoch"`
	At    time.Time `json:"at"`
}

// WorkerStatus is what nimbus knows of one worker.
type WorkerStatus struct {
	// Supervisor is empty while it has none, and PID is 0 while it has no process.
	Supervisor  string      `json:"supervisor"`
	PID         int         `json:"pid"`
	Incarnation uint64      `json:"incarnation"`
	State       WorkerState `json:"state"`
	// Components names the components that have a task on it.
	Components []string `json:"components,omitempty"`
}

// WorkerState is what a worker is doing.
type WorkerState string

// The states of a worker.
const (
	WorkerWaiting  WorkerState = "waiting" // for slots, or for a back-off to pass
	WorkerStarting WorkerState = "starting"
	WorkerReady    WorkerState = "ready" // it is open, and waits for the others
	WorkerRunning  WorkerState = "running"
	WorkerStopped  WorkerState = "stopped"
)

// Component is a component's name and size.
type Component struct {
	Name        string `json:"name"`
	Parallelism int    `json:"parallelism"`
	// Guarantee is a spout's.
	Guarantee float64 `json:"guarantee,omitempty"`
}

// Rebalance is what has become of a [Change] of size.
type Rebalance struct {
	ID      ID   `json:"id"`
	Pending bool `json:"pending,omitempty"`
	// Failure is why the topology went back to its former size.
	Failure *Failure `json:"failure,omitempty"`
}

// Failure is why a submission, or one of its workers, stopped.
type Failure struct {
	Worker WorkerID `json:"worker"`
	Text   string   `json:"text"`
	// Output is the last that the worker's process wrote, up to [MaxOutput] bytes.
	Output string `json:"output,omitempty"`
	Halt
}

// Halt describes a failure that a restart would only repeat.
type Halt struct {
	// Halted is set for such a failure. It ends the topology.
	Halted bool `json:"halted,omitempty"`
	// Withholds is set if the worker has stopped rather than have results withheld.
	Withholds bool `json:"withholds,omitempty"`
}

// Withholding reports whether f is not nil, and the worker stopped rather than have a result withheld.
func (f *Failure) Withholding() bool { return f != nil && f.Withholds }

func (f *Failure) Error() string {
	output := strings.TrimSpace(f.Output)
	if output == "" {
		return f.Text
	}
	return f.Text + "\nthe worker's last output:\n  " + strings.ReplaceAll(output, "\n", "\n  ")
}

// Cluster is what nimbus knows of all supervisors and topologies.
type Cluster struct {
	Leader      string             `json:"leader"`
	Supervisors []SupervisorStatus `json:"supervisors"`
	// Down lists the supervisors that were lost in the last day, and have not come back.
	Down []SupervisorStatus `json:"supervisors_down,omitempty"`
	// Topologies are oldest first, and include the topologies that ended lately. Of their Stats, only the
	// ledger and the tally are filled in. Their workers' components are left out.
	Topologies []Status `json:"topologies"`
	// Avoided lists the supervisors that topologies keep off.
	Avoided []Avoidance `json:"avoided,omitempty"`
}

// SupervisorStatus is what nimbus knows of a supervisor.
type SupervisorStatus struct {
	Name     string `json:"name"`
	Platform string `json:"platform"`
	Slots    int    `json:"slots"`
	Free     int    `json:"free"`
	Leaving  bool   `json:"leaving,omitempty"`
	// Flapping is set while it gets no work, because it has been lost again and again.
	Flapping bool `json:"flapping,omitempty"`
	// DownSince is when it was given up, if it is down.
	DownSince time.Time `json:"down_since,omitzero"`
	Hardware
}

// Answer is nimbus's reply to a client. One of its fields is set.
type Answer struct {
	Status  Status   `json:"status,omitzero"`
	Cluster *Cluster `json:"cluster,omitempty"`
	// Survey comes with the status of a running topology, if the query asks for it.
	Survey     *advisor.Survey    `json:"survey,omitempty"`
	Story      FoundStory         `json:"story,omitzero"`
	Results    *Results           `json:"results,omitempty"`
	Checkpoint *checkpoint.Record `json:"checkpoint,omitempty"`
	History    history.History    `json:"history,omitzero"`
	Events     []history.Event    `json:"events,omitempty"`
	Refusal    string             `json:"refusal,omitempty"`
	// NotFound goes with a refusal, as in [Refusal].
	NotFound bool `json:"not_found,omitempty"`
}
