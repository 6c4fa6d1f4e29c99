package control

import (
	"errors"
	"time"

	"github.com/nats-io/nats.go"
)

// PermitTerm is how long a permit lasts, from the moment at which the worker asked for it.
//
// A worker on a cluster takes traffic only while it has a permit, and runs its tasks only if that is a permit to run.
// Nimbus grants a worker its first permit to run once no worker that it has given up can have one any more. So a worker
// never runs beside its replacement.
const PermitTerm = 2 * time.Second

// PermitSlack is how much sooner a worker takes its permit to lapse. Nimbus may forget a permit that much too soon.
const PermitSlack = Period / 25

// PermitSubjects matches the subjects on which all workers ask for permits.
const PermitSubjects = "gale.run.*.*.*.permit"

// PermitSubject is where the worker sends its [PermitRequest].
func (w WorkerID) PermitSubject() string { return w.subject("permit") }

// GrantSubject is where the worker hears a [PermitGrant].
func (w WorkerID) GrantSubject() string { return w.subject("grant") }

// PermitRequest is sent by a worker in every [Period].
type PermitRequest struct {
	Worker WorkerID `json:"worker"`
	// At is when it was sent, on a clock of the worker's own.
	At time.Duration `json:"at_ns"`
	// Run is set once the worker has been told to run, and Renewal once it has been permitted to.
	Run     bool `json:"run,omitempty"`
	Renewal bool `json:"renewal,omitempty"`
	// Surrender is set in its last message, once it has closed its tasks. Its replacement then need not wait.
	Surrender bool `json:"surrender,omitempty"`
}

// Validate checks the sender.
func (r *PermitRequest) Validate() error { return r.Worker.Submission.Validate() }

// DecodePermitRequest reads a message on one of the [PermitSubjects]. A worker may ask only for itself.
func DecodePermitRequest(msg *nats.Msg) (PermitRequest, error) {
	r, err := Decode[PermitRequest](msg.Data)
	if err == nil && msg.Subject != r.Worker.PermitSubject() {
		err = errors.New("it is not the request of the worker that the subject belongs to")
	}
	return r, err
}

// PermitGrant holds until [PermitTerm] after the time of its request.
type PermitGrant struct {
	At time.Duration `json:"at_ns"`
	// Run is not set for a worker that only stands by.
	Run bool `json:"run,omitempty"`
	// Extension is set by a node that does not lead, but knows that no node can. It may not know that the worker
	// has been replaced, so the grant counts only for a worker whose permit has not lapsed.
	Extension bool `json:"extension,omitempty"`
}
