package state

import "github.com/gale-stream/gale/internal/control"

// Policy is all that nimbus does differently for a program on a cluster and for a local run. The zero
// policy is that of a local run: its workers are goroutines of the submitter, which cannot be lost, moved or
// started again, and which live exactly as long as nimbus.
type Policy struct {
	// TimesOut gives up a worker that is silent, and cuts short a drain that takes too long.
	TimesOut bool
	// Restarts replaces a worker that has died. Without it, the first death ends the submission.
	Restarts bool
	// ChoosesSupervisors uses only supervisors that fit the program and are neither leaving nor flapping, and
	// moves workers off a supervisor that starts to leave.
	ChoosesSupervisors bool
	// NeedsRoom refuses or fails a new submission for which no room can be made. Without it, that waits.
	NeedsRoom bool
	// SharesSlots lets the submission run on fewer slots than it asked for.
	SharesSlots bool
	// LearnsForLaterRuns fills the gaps in the rates from a short run, and remembers where a worker crashed.
	LearnsForLaterRuns bool
	// LogsCounts writes counts to the log before a client sees them, so that no later leader shows less.
	LogsCounts bool
	// UsesStore keeps the submission's program and results in the cluster's store.
	UsesStore bool
}

// PolicyOf returns the policy for a submission.
func PolicyOf(sub *control.Submission) Policy {
	if sub.Local() {
		return Policy{}
	}
	return Policy{
		TimesOut: true, Restarts: true, ChoosesSupervisors: true, NeedsRoom: true, SharesSlots: true,
		LearnsForLaterRuns: true, LogsCounts: true, UsesStore: true,
	}
}

// Policy returns the policy for t's submission.
func (t *Topology) Policy() Policy { return PolicyOf(&t.Submission) }
