// Package control is the protocol between clients, nimbus, supervisors and workers.
//
// It is level-triggered. A message holds the whole of what its sender wants or sees, and is sent at
// once on a change and again in every [Period], so losing or repeating one is harmless.
//
//	gale.nimbus.submit, .change            a client's [Submission] or [Change]
//	gale.nimbus.status, .list              a client's [Query], or its request for the [Cluster]
//	gale.nimbus.history, .events           a client's [Query] for past figures, or its filter of events
//	gale.nimbus.story                      a client's [StoryQuery]
//	gale.nimbus.beacon                     the leader shows itself that its broker works
//	gale.node.beacon                       each node shows the others which of them it hears
//	gale.absent.NAME                       NATS tells the leader that a supervisor is not connected
//	gale.nimbus.heartbeat                  a supervisor's [Heartbeat]
//	gale.results                           a client's [Query] for [Results]
//	gale.checkpoint                        a client's [Query] for the latest checkpoint
//	gale.supervisor.NAME                   its [Orders]
//	gale.run.ID.status                     a submission's [Status], to whoever watches it
//	gale.run.ID.keep, .outbox              an [OutboxMessage], from a worker to the store and to the submitter
//	gale.run.ID.state.put, .get            the parts of checkpoints, between workers and package store
//	gale.run.ID.GENERATION.link.>          tuples between workers
//	gale.run.ID.GENERATION.WORKER.report   a worker's [Report], to nimbus
//	gale.run.ID.GENERATION.WORKER.goal     its [Directive], from nimbus
//	gale.run.ID.GENERATION.WORKER.permit    its [PermitRequest], and .grant the [PermitGrant]
//	gale.run.ID.GENERATION.WORKER.rejected its [Rejections], to its supervisor
//	gale.run.ID.GENERATION.WORKER.stories  its [Stories], to all nodes, and .archived the leader's answer
//	gale.run.ID.GENERATION.WORKER.kept     the store's answer to its message
//	gale.run.ID.GENERATION.WORKER.receipt  the submitter's answer to its message
//	gale.run.ID.GENERATION.WORKER.profile  a client's request for a profile, as a [Service]
//	gale.run.ID.GENERATION.WORKER.lookup   a client's request for a key's state, likewise
//
// WORKER is its index, followed after a restart by "-" and its incarnation.
// All that a worker sends or hears is under gale.run.ID, so it needs no right to any other subject.
package control

import (
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/spec"
)

// Period is the time between heartbeats, and between the first tries of a request.
const Period = 250 * time.Millisecond

// The time-outs of a real cluster. A local run has none.
const (
	// SupervisorTimeout is how long a supervisor may be silent, unless nimbus is set otherwise.
	SupervisorTimeout = 3 * time.Second
	// StartTimeout is how long a worker's process has to send its first report.
	StartTimeout = 30 * time.Second
	// DrainTimeout is how long a drain may take, unless a kill says otherwise.
	DrainTimeout = 30 * time.Second
	// AnswerTimeout is how long a client waits for nimbus, and a worker for its submitter.
	AnswerTimeout = 10 * time.Second
)

// The subjects that nimbus listens on.
const (
	SubmitSubject    = "gale.nimbus.submit"
	ChangeSubject    = "gale.nimbus.change"
	ListSubject      = "gale.nimbus.list"
	StatusSubject    = "gale.nimbus.status"
	HistorySubject   = "gale.nimbus.history"
	EventsSubject    = "gale.nimbus.events"
	HeartbeatSubject = "gale.nimbus.heartbeat"
	BeaconSubject    = "gale.nimbus.beacon"
	// NimbusSubjects matches those above, and ReportSubjects the reports of all workers.
	NimbusSubjects = "gale.nimbus.*"
	ReportSubjects = "gale.run.*.*.*.report"
)

// NodeBeaconSubject is where the nodes of nimbus send each other their beacons.
const NodeBeaconSubject = "gale.node.beacon"

// AbsenceSubject is where NATS replies to the leader if a supervisor is not connected.
func AbsenceSubject(supervisor string) string { return "gale.absent." + supervisor }

// IsRequest reports whether a subject is one on which clients ask nimbus, and get an [Answer].
func IsRequest(subject string) bool {
	return slices.Contains([]string{SubmitSubject, ChangeSubject, ListSubject, StatusSubject, HistorySubject, EventsSubject, StorySubject}, subject)
}

// OrdersSubject is where a supervisor, whose name must be valid, gets its orders.
func OrdersSubject(supervisor string) string { return "gale.supervisor." + supervisor }

// ID names a submission. The client chooses it, which makes submitting safe to repeat.
type ID string

// NewID returns an id that no other submission has.
func NewID() ID { return ID(rand.Text()) }

// Validate checks that id is safe in a subject and a path.
func (id ID) Validate() error { return validName("submission's id", string(id)) }

// StatusSubject is where nimbus announces the submission's status.
func (id ID) StatusSubject() string { return "gale.run." + string(id) + ".status" }

// OutboxSubject is where the submitter takes messages.
func (id ID) OutboxSubject() string { return "gale.run." + string(id) + ".outbox" }

// KeepSubject is where the leader takes messages for the store.
func (id ID) KeepSubject() string { return "gale.run." + string(id) + ".keep" }

// WorkerID names one run of one worker of one generation of a submission.
type WorkerID struct {
	Submission ID `json:"submission"`
	// Generation counts the submission's assignments from 1.
	Generation uint64 `json:"generation"`
	Index      int    `json:"index"`
	// Incarnation counts the workers that had this index before, in this generation.
	Incarnation uint64 `json:"incarnation,omitempty"`
}

func (w WorkerID) String() string {
	if w.Incarnation > 0 {
		return fmt.Sprintf("%s.%d.%d-%d", w.Submission, w.Generation, w.Index, w.Incarnation)
	}
	return fmt.Sprintf("%s.%d.%d", w.Submission, w.Generation, w.Index)
}

// LinkSubject is the prefix under which the workers of w's generation exchange tuples.
func (w WorkerID) LinkSubject() string {
	return fmt.Sprintf("gale.run.%s.%d.link", w.Submission, w.Generation)
}

// ReportSubject is where the worker reports to nimbus.
func (w WorkerID) ReportSubject() string { return w.subject("report") }

// GoalSubject is where the worker hears its goal.
func (w WorkerID) GoalSubject() string { return w.subject("goal") }

// RejectedSubject is where the worker tells its supervisor of rejected calls.
func (w WorkerID) RejectedSubject() string { return w.subject("rejected") }

func (w WorkerID) subject(last string) string { return "gale.run." + w.String() + "." + last }

func validName(what, name string) error {
	if !spec.ValidName(name) {
		return fmt.Errorf("the %s %.80q is not allowed; %s", what, name, spec.NameRule)
	}
	return nil
}
