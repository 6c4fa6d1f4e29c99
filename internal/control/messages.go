package control

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/perfguard"
)

// Host is one run of a supervisor. A supervisor that restarts has lost its workers, and is another host.
type Host struct {
	Name string `json:"name"`
	// Boot is when it started, in Unix nanoseconds. Of two hosts with one name, the later counts.
	Boot int64 `json:"boot"`
}

// Heartbeat is what a supervisor offers and sees.
type Heartbeat struct {
	Host  Host `json:"host"`
	Slots int  `json:"slots"`
	Hardware
	// Platform is its GOOS/GOARCH. It is given only programs with that platform and with its Protocol.
	Platform string `json:"platform,omitempty"`
	Protocol int    `json:"protocol,omitempty"`
	// Leaving asks nimbus to move its work. It may exit once its orders say Released.
	Leaving bool `json:"leaving,omitempty"`
	// Revision is the revision of the orders that it follows, or 0.
	Revision uint64 `json:"revision"`
	// Processes lists the workers in those orders that run, and Exited lists the workers that are gone or
	// could not be started. A supervisor starts no worker twice: nimbus orders a new incarnation.
	Processes []Process `json:"processes,omitempty"`
	Exited    []Failure `json:"exited,omitempty"`
	// Alive lists all the workers that are not gone, also those that it is stopping.
	Alive []WorkerID `json:"alive,omitempty"`
}

// Process is a worker's process.
type Process struct {
	Worker WorkerID `json:"worker"`
	PID    int      `json:"pid"`
	// Output is the last that it wrote, up to [MaxOutput] bytes. It explains a worker that never
	// reports, so it is needed only until the process is twice [StartTimeout] old.
	Output string `json:"output,omitempty"`
}

// Validate checks the supervisor's name, slots, platform and hardware.
func (h *Heartbeat) Validate() error {
	return errors.Join(validName("supervisor's name", h.Host.Name), ValidSlots(h.Slots), h.validPlatform(), h.Hardware.Validate())
}

func (h *Heartbeat) validPlatform() error {
	if h.Platform != "" && !platformPattern.MatchString(h.Platform) {
		return fmt.Errorf("the platform %.80q is not a GOOS/GOARCH", h.Platform)
	}
	return nil
}

// Orders lists all the workers that a supervisor is to run. It stops any other.
type Orders struct {
	Host Host `json:"host"`
	// Revision is higher in later orders.
	Revision    uint64       `json:"revision"`
	Assignments []Assignment `json:"assignments,omitempty"`
	// Released tells a supervisor that is leaving that it has no work, and will get none.
	Released bool `json:"released,omitempty"`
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

// Assignment tells one worker which tasks of a submission to run.
type Assignment struct {
	Worker WorkerID `json:"worker"`
	Slots  int      `json:"slots"`
	// Workers is the number of the submission's workers, and Placement holds the worker of each task.
	Workers   int   `json:"workers"`
	Placement []int `json:"placement"`
	// Classes holds the class of each worker's supervisor. Trial is set if the generation was placed in
	// order to be measured.
	Classes []string `json:"classes,omitempty"`
	Trial   bool     `json:"trial,omitempty"`
	// Standby is set while it waits to take over from an older version, or from the generation before. Until then
	// it takes no slot, so it is started even if all are in use.
	Standby bool `json:"standby,omitempty"`

	// Name is the topology's name, Graph is its [Fingerprint], and Parallelism holds the parallelism of each
	// component.
	Name        string `json:"name,omitempty"`
	Graph       string `json:"graph,omitempty"`
	Parallelism []int  `json:"parallelism,omitempty"`
	// Incarnations holds the incarnation of each worker.
	Incarnations []uint64 `json:"incarnations,omitempty"`
	// Program and Wait are copied from the submission.
	Program *Program `json:"program,omitempty"`
	Wait    bool     `json:"wait,omitempty"`
	// From is the latest checkpoint. Base is the epoch that the generation started from, if it has started.
	From checkpoint.Record `json:"from,omitzero"`
	Base uint64            `json:"base,omitempty"`
	// Rewound is set if the generation takes over from one that has died, under rewind.
	Rewound bool `json:"rewound,omitempty"`
	// Fresh and DropState are copied from the submission.
	Fresh     bool     `json:"fresh,omitempty"`
	DropState []string `json:"drop_state,omitempty"`
}

func (a *Assignment) validate() error {
	unknown := func(worker int) bool { return worker < 0 || worker >= a.Workers }
	if a.Workers > spec.MaxWorkers || unknown(a.Worker.Index) || slices.ContainsFunc(a.Placement, unknown) {
		return fmt.Errorf("an assignment does not fit its %d workers", a.Workers)
	}
	err := errors.Join(a.Worker.Submission.Validate(), ValidSlots(a.Slots))
	if a.Program != nil {
		err = errors.Join(err, validName("topology's name", a.Name), a.Program.Validate())
	}
	return err
}

// Goal is what nimbus wants of a worker. A worker follows the highest goal that it has heard.
type Goal uint8

// The goals, in order.
const (
	Open     Goal = iota // open all tasks, and wait for the other workers
	Run                  // let tuples flow
	Drain                // stop the spouts, and finish what they emitted
	Conclude             // all workers are done: report the final figures
)

// Directive is all that nimbus wants of a worker.
type Directive struct {
	// Revision orders the values of Paused, PausedApplications and Incarnations.
	Revision           uint64   `json:"revision"`
	Goal               Goal     `json:"goal"`
	Paused             bool     `json:"paused,omitempty"`
	PausedApplications []string `json:"paused_applications,omitempty"`
	// Mappings holds the priority mappings of each spout, as of the revision Mapped. Both are left out if
	// the worker has them already.
	Mappings map[string][]spec.Mapping `json:"mappings,omitempty"`
	Mapped   uint64                    `json:"mapped,omitempty"`
	// Incarnations holds the incarnation of each worker.
	Incarnations []uint64 `json:"incarnations,omitempty"`
	// From is the checkpoint to start from, until a later one has committed. Committed is the latest epoch.
	// A worker that stands by gets each checkpoint of the workers before it, and Final marks the last.
	From      checkpoint.Record `json:"from,omitzero"`
	Committed uint64            `json:"committed,omitempty"`
	Final     bool              `json:"final,omitempty"`
	// Listen tells a worker that stands by to take traffic, and to hold it until it runs.
	Listen bool `json:"listen,omitempty"`
	// HandOver says that other workers will go on from the state that this drain leaves.
	HandOver bool `json:"hand_over,omitempty"`
	// Dismissed tells a worker that it is no longer part of its topology, and is to exit.
	Dismissed bool `json:"dismissed,omitempty"`
}

// Phase is how far a worker has come. It only rises.
type Phase uint8

// The phases, in order.
const (
	Opening   Phase = iota
	Opened          // its tasks are open and, if it stands by, it has caught up with the checkpoints
	Done            // its tasks are closed, but it still serves the other workers
	Concluded       // its figures are final
	Broken          // it has failed
)

// Report is what a worker sees.
type Report struct {
	Worker WorkerID `json:"worker"`
	// Revision, Mapped, Committed and Goal are the highest values in the directives that it has heard.
	Revision  uint64 `json:"revision"`
	Mapped    uint64 `json:"mapped,omitempty"`
	Committed uint64 `json:"committed,omitempty"`
	Goal      Goal   `json:"goal"`
	Phase     Phase  `json:"phase"`
	// Saves are its parts of the checkpoints that may commit next.
	Saves []checkpoint.Save `json:"saves,omitempty"`
	// Exhausted is set if its tasks have finished, and no drain has stopped any of its spouts before the end
	// of the input.
	Exhausted bool `json:"exhausted,omitempty"`
	// Succession is its part in a hand-over.
	Succession Succession `json:"succession,omitzero"`
	// Error says why it is Broken. If the reason is that it built another graph, Built holds that graph.
	Error string     `json:"error,omitempty"`
	Built *spec.Spec `json:"built,omitempty"`
	Halt
	Stats stats.Snapshot `json:"stats"`
	Load  stats.Load     `json:"load,omitzero"`
	// Progress is how far it has come through the epochs.
	Progress stats.Progress `json:"progress,omitzero"`
}

// Succession is what a worker can do in a hand-over, and how far it has come in one.
type Succession struct {
	// Able is set if workers of its program can open beside it, follow its checkpoints, and listen when told to.
	Able bool `json:"able,omitempty"`
	// Holds is set if a spout of the topology takes traffic once it listens. Overlaps is set if they all do, and
	// nothing is pinned or passes from one generation to the next, so that both may run at once.
	Holds    bool `json:"holds,omitempty"`
	Overlaps bool `json:"overlaps,omitempty"`
	// Exclusive, once it is open, names a component of its own that must be closed before the next generation opens.
	Exclusive string `json:"exclusive,omitempty"`

	// InOpen is set while it has loaded its state, and a task's Open has failed or has yet to return.
	InOpen bool `json:"in_open,omitempty"`
	// Following is set until a worker that was started to stand by has loaded the final checkpoint.
	Following bool `json:"following,omitempty"`
	// Listening is set once it has obeyed [Directive.Listen].
	Listening bool `json:"listening,omitempty"`
	// Occupied is set if it is Broken because an address or a lock is taken, as it may be by the workers before it.
	Occupied bool `json:"occupied,omitempty"`
}

// Validate checks the sender, and that nimbus can make sense of the rest.
func (r *Report) Validate() error {
	if r.Phase > Broken || len(r.Stats.Components) > spec.MaxComponents {
		return fmt.Errorf("a report has the phase %d and figures for %d components", r.Phase, len(r.Stats.Components))
	}
	if slices.ContainsFunc(r.Progress.Tasks, func(p stats.TaskProgress) bool { return min(p.Component, p.Task, p.Receiver) < 0 }) {
		return errors.New("a report's progress has a negative index")
	}
	return r.Worker.Submission.Validate()
}

// Rejections sums up a worker's rejected calls since it started, with one notification for each component
// that has any. Calls is the total, and the other fields describe the latest rejection.
type Rejections []perfguard.RejectNotification
