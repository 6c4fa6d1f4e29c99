package control

import "time"

// A worker on a cluster runs its tasks only while it holds a lease. Nimbus grants a worker its first lease once
// no worker that it has given up can hold one any more, so a worker never runs beside its replacement.
//
// LeaseTerm is how long a lease lasts, from the moment at which the worker asked for it.
const LeaseTerm = 2 * time.Second

// LeaseSubjects matches the subjects on which all workers ask for leases.
const LeaseSubjects = "gale.run.*.*.*.lease"

// LeaseSubject is where the worker sends its [LeaseRequest].
func (w WorkerID) LeaseSubject() string { return w.subject("lease") }

// GrantSubject is where the worker hears a [LeaseGrant].
func (w WorkerID) GrantSubject() string { return w.subject("grant") }

// LeaseRequest is sent in every [Period] by a worker that has been told to run.
type LeaseRequest struct {
	Worker WorkerID `json:"worker"`
	// At is when it was sent, on a clock of the worker's own.
	At time.Duration `json:"at_ns"`
	// Renewal is set if the worker has had a lease before.
	Renewal bool `json:"renewal,omitempty"`
	// Surrender is set in its last message, once it has closed its tasks. Its replacement then need not wait.
	Surrender bool `json:"surrender,omitempty"`
}

// Validate checks the sender.
func (r *LeaseRequest) Validate() error { return r.Worker.Submission.Validate() }

// LeaseGrant lets a worker run until [LeaseTerm] after the time of its request.
type LeaseGrant struct {
	At time.Duration `json:"at_ns"`
	// Extension is set by a node that does not lead, but knows that no node can. It may not know that the worker
	// has been replaced, so the grant counts only for a worker whose lease has not lapsed.
	Extension bool `json:"extension,omitempty"`
}
