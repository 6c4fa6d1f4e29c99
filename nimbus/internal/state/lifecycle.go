package state

import "github.com/gale-stream/gale/internal/control"

// Stage is where a submission is in its lifecycle. The usual path is
//
//	Submitted → Opening → Running → Stopping → Stopped
//	                      ↑     ↓
//	               Starting     HandingOver
//	                      ↑     ↓
//	                      Pending
//
// Each time round the loop is one generation: a set of workers with one placement. A generation that was opened
// ahead passes through Pending within one command. See handover.go.
type Stage uint8

// The stages.
const (
	// Submitted waits for its first slots. Here and in Opening, a crash ends the submission.
	Submitted Stage = iota
	// Opening has its first workers, which are opening their tasks, or stand by for an older version.
	Opening
	// Running lets tuples flow, unless it is paused.
	Running
	// HandingOver drains, so that the next generation or a newer version can go on from its state.
	HandingOver
	// Pending is between two generations. It waits for slots, or for a back-off to pass.
	Pending
	// Starting has the workers of a later generation, which are opening their tasks.
	Starting
	// Stopping drains for good.
	Stopping

	// FinalHandOver, FinalPending and FinalStarting are the loop's stages for a submission that was told to
	// stop during a hand-over. Its bolts have been told that more will follow, so one more generation starts,
	// only to drain and give their last results.
	FinalHandOver
	FinalPending
	FinalStarting

	// Finished has come to the end of its input.
	Finished
	// Stopped was told to stop or was replaced, and its drain lost nothing.
	Stopped
	// CutShort was told to stop or was replaced, and could not finish its drain.
	CutShort
	// Withdrawn was told to stop or was replaced before it ever ran.
	Withdrawn
	// FailedToStart, Failed and FailedStopping have failed: before it ever ran, later, and after it was told
	// to stop.
	FailedToStart
	Failed
	FailedStopping

	// otherwise stands, in [transitions], for each live stage that an event does not list.
	otherwise
)

// event is something that a command does to a submission.
type event uint8

const (
	assigned       event = iota // its workers have been given slots
	started                     // all its workers are open
	handOverBegun               // its generation is to make way
	retired                     // its generation has drained or died
	reverted                    // it gives up a new size, with which it could not start
	tookOver                    // the older version has made way for it
	toldToStop                  // by a drain, a kill or a later submission
	toldMidway                  // to stop, while workers that have yet to start are to get its checkpoint, or hold traffic
	finished                    // its workers have finished
	yielded                     // it has made way for a newer version
	drainAbandoned              // its drain cannot be finished
	failed
)

// transitions is the whole lifecycle: for each event, the stage that each stage leads to. A command whose
// event does not list the submission's stage changes nothing.
var transitions = [...]map[Stage]Stage{
	assigned:      {Submitted: Opening, Pending: Starting, FinalPending: FinalStarting},
	started:       {Opening: Running, Starting: Running, FinalStarting: Stopping},
	handOverBegun: {Running: HandingOver},
	retired: {
		Opening: Submitted, Starting: Pending, Running: Pending, HandingOver: Pending,
		FinalHandOver: FinalPending, FinalStarting: FinalPending,
	},
	reverted: {Pending: Pending, Starting: Pending, FinalPending: FinalPending, FinalStarting: FinalPending},
	tookOver: {Submitted: Pending, Opening: Starting},
	toldToStop: {
		Submitted: Withdrawn, Opening: Withdrawn, Pending: Stopped, Starting: Stopped,
		Running: Stopping, HandingOver: Stopping,
	},
	toldMidway: {
		Running: FinalHandOver, HandingOver: FinalHandOver, Pending: FinalPending,
		Opening: FinalStarting, Starting: FinalStarting,
	},
	finished:       {Stopping: Stopped, FinalHandOver: Stopped, FinalPending: Stopped, FinalStarting: Stopped, otherwise: Finished},
	yielded:        {Submitted: Withdrawn, Opening: Withdrawn, otherwise: Stopped},
	drainAbandoned: {otherwise: CutShort},
	failed: {
		Submitted: FailedToStart, Opening: FailedToStart, Stopping: FailedStopping,
		FinalHandOver: FailedStopping, FinalPending: FailedStopping, FinalStarting: FailedStopping, otherwise: Failed,
	},
}

// after returns the stage that an event leads to, and false if the event cannot happen in s.
func (s Stage) after(e event) (Stage, bool) {
	next, ok := transitions[e][s]
	if !ok && !s.Public().Ended() {
		next, ok = transitions[e][otherwise]
	}
	return next, ok
}

func (s Stage) allows(e event) bool {
	_, ok := s.after(e)
	return ok
}

// advance takes t to its next stage, if the event can happen in its present one.
func (s *Cluster) advance(t *Topology, e event) {
	if next, ok := t.Stage.after(e); ok {
		t.Stage, t.Revision = next, s.Revision
	}
}

// traits describes a stage. No two stages have the same traits, and a snapshot stores a stage as its traits.
type traits struct {
	Public        control.State `json:"state"`
	Established   bool          `json:"proven,omitempty"`
	StopRequested bool          `json:"drained,omitempty"`
	FinalDrain    bool          `json:"encore,omitempty"`
	Cut           bool          `json:"cut,omitempty"`
}

var stages = [...]traits{
	Submitted:      {Public: control.Submitted},
	Opening:        {Public: control.Starting},
	Running:        {Public: control.Running, Established: true},
	HandingOver:    {Public: control.Draining, Established: true},
	Pending:        {Public: control.Submitted, Established: true},
	Starting:       {Public: control.Starting, Established: true},
	Stopping:       {Public: control.Draining, Established: true, StopRequested: true},
	FinalHandOver:  {Public: control.Draining, Established: true, StopRequested: true, FinalDrain: true},
	FinalPending:   {Public: control.Submitted, Established: true, StopRequested: true, FinalDrain: true},
	FinalStarting:  {Public: control.Starting, Established: true, StopRequested: true, FinalDrain: true},
	Finished:       {Public: control.Finished, Established: true},
	Stopped:        {Public: control.Finished, Established: true, StopRequested: true},
	CutShort:       {Public: control.Finished, Established: true, StopRequested: true, Cut: true},
	Withdrawn:      {Public: control.Finished, StopRequested: true},
	FailedToStart:  {Public: control.Failed},
	Failed:         {Public: control.Failed, Established: true},
	FailedStopping: {Public: control.Failed, Established: true, StopRequested: true},
}

// Public returns the state that clients are shown. It is never [control.Paused], which is not a stage.
func (s Stage) Public() control.State { return stages[s].Public }

// Established reports whether the submission has run, or an older version has made way for it. From then on
// nimbus keeps it going through crashes.
func (s Stage) Established() bool { return stages[s].Established }

// StopRequested reports whether the submission was told to stop, or was replaced.
func (s Stage) StopRequested() bool { return stages[s].StopRequested }

// Live reports whether t is not nil, and has not ended.
func (t *Topology) Live() bool { return t != nil && !t.Stage.Public().Ended() }

// Placed reports whether t is live and has workers, which hold slots.
func (t *Topology) Placed() bool { return t.Live() && t.Stage.Public() != control.Submitted }

// Flowing reports whether t is live and its workers have been told to let tuples flow.
func (t *Topology) Flowing() bool { return t.Placed() && t.Stage.Public() != control.Starting }

// Draining reports whether t's spouts have been told to stop, and its workers have yet to finish.
func (t *Topology) Draining() bool { return t.Stage.Public() == control.Draining }
