package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
)

// ErrUnavailable is the error of a request that no leader answered within [AnswerTimeout].
var ErrUnavailable = errors.New("nimbus is unavailable")

// Refusal is the error of a request that nimbus has turned down.
type Refusal struct {
	Reason string
	// NotFound is set if the request names a topology or a submission that nimbus does not know.
	NotFound bool
}

func (r *Refusal) Error() string { return "nimbus refused: " + r.Reason }

// Client talks to nimbus. Its methods try until they have an answer, their context ends, or they
// fail with [ErrUnavailable], and are safe to call again after any of these.
type Client struct {
	Conn *nats.Conn
	// Patient makes the client wait for nimbus for ever.
	Patient bool
	// Only, if set, is the one run that the client changes. If a name stands for another run, the change fails.
	Only ID
	// poll, if set, replaces [Period] as the longest time between two requests for a status.
	poll time.Duration
}

// Submit returns once nimbus has the submission in its log.
func (c Client) Submit(ctx context.Context, s Submission) (Status, error) {
	data, err := Encode(s)
	if err == nil {
		err = CheckRequest(data)
	}
	if err != nil {
		return Status{}, fmt.Errorf("the topology's spec cannot be submitted: %w", err)
	}
	answer, err := ask(ctx, c, SubmitSubject, s)
	return answer.Status, err
}

// Ready returns once a submission has started, or with the reason why it never will. That is a [*Failure] if
// it failed. Until then Ready calls seen, if that is not nil, as [Client.Watch] does.
func (c Client) Ready(ctx context.Context, id ID, seen func(Status)) (Status, error) {
	status, err := c.await(ctx, id, func(s Status) bool {
		ready := !s.Started.IsZero()
		if !ready && seen != nil {
			seen(s)
		}
		return ready
	})
	switch {
	case err != nil:
	case status.Failure != nil:
		err = status.Failure
	case status.Started.IsZero():
		err = NeverStarted(status.Name)
	}
	return status, err
}

// NeverStarted returns the error of a submission that someone else ended before it started.
func NeverStarted(name string) error {
	return fmt.Errorf("%s was killed, or displaced by a later --replace, before it started", name)
}

// Watch returns the status with which a submission ends. Until then it calls seen, on the caller's
// goroutine, when the state changes and in every [Period]. It waits out any outage of nimbus, as the
// topology does.
func (c Client) Watch(ctx context.Context, id ID, seen func(Status)) (Status, error) {
	c.Patient = true
	return c.await(ctx, id, func(s Status) bool { seen(s); return false })
}

// await returns the first status that is wanted, or that says that the submission has ended.
func (c Client) await(ctx context.Context, id ID, wanted func(Status) bool) (Status, error) {
	request, err := Encode(Query{ID: id})
	err = errors.Join(err, id.Validate())
	if err != nil {
		return Status{}, err
	}
	reply := id.StatusSubject()
	if inbox := c.Conn.NewInbox(); IsMonitorInbox(inbox) { // announcements are not for a monitor, which only polls
		reply = inbox
	}
	var latest Status
	err = c.exchange(ctx, exchange{subject: StatusSubject, reply: reply, request: request, maxWait: cmp.Or(c.poll, Period)}, func(a Answer) bool {
		if a.Status.Revision < latest.Revision {
			return false
		}
		latest = a.Status
		return latest.State.Ended() || wanted(latest)
	})
	return latest, err
}

// List returns all supervisors and topologies.
func (c Client) List(ctx context.Context) (Cluster, error) {
	answer, err := ask(ctx, c, ListSubject, struct{}{})
	if answer.Cluster == nil {
		return Cluster{}, err
	}
	return *answer.Cluster, err
}

// Status returns the status of a topology's current version, or else of the version that ran last.
func (c Client) Status(ctx context.Context, name string) (Status, error) {
	return c.Find(ctx, Query{Name: name})
}

func ask[R any](ctx context.Context, c Client, subject string, request R) (answer Answer, err error) {
	data, err := Encode(request)
	if err != nil {
		return answer, err
	}
	err = c.exchange(ctx, exchange{subject: subject, reply: c.Conn.NewInbox(), request: data, maxWait: 2 * Period}, func(a Answer) bool {
		answer = a
		return true
	})
	return answer, err
}

// exchange sends a request, and passes the leader's answers to take until take has had enough.
func (c Client) exchange(ctx context.Context, e exchange, take func(Answer) (enough bool)) error {
	if !c.Patient {
		e.timeout = AnswerTimeout
	}
	err := e.run(ctx, c.Conn, func(data []byte) (progress, error) {
		answer, err := Decode[Answer](data)
		switch {
		case err != nil:
			return answered, err
		case answer.Refusal != "":
			return answered, &Refusal{Reason: answer.Refusal, NotFound: answer.NotFound}
		case take(answer):
			return answered, nil
		}
		return alive, nil
	})
	if !errors.Is(err, errNoAnswer) {
		return err
	}
	reason := "no leader answers; more than half of the nodes must run and reach each other"
	if !c.Conn.IsConnected() {
		reason = "no NATS server can be reached; check that the nimbus nodes are running"
	}
	return fmt.Errorf("%w after %v: %s", ErrUnavailable, e.timeout, reason)
}
