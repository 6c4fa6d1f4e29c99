package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
)

// Client talks to nimbus. Its methods try until they have an answer or their context ends, and
// are safe to call again after either.
type Client struct {
	Conn *nats.Conn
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
	return c.ask(ctx, SubmitSubject, data)
}

// Drain returns once nimbus has it in its log that the submission is to drain. One that has not
// begun to run is finished at once.
func (c Client) Drain(ctx context.Context, id ID) (Status, error) {
	data, err := Encode(id)
	if err != nil {
		return Status{}, err
	}
	return c.ask(ctx, DrainSubject, data)
}

func (c Client) ask(ctx context.Context, subject string, request []byte) (Status, error) {
	var answer Answer
	err := exchange{subject: subject, reply: c.Conn.NewInbox(), request: request, longest: time.Second}.
		run(ctx, c.Conn, func(data []byte) (done bool, err error) {
			answer, err = decodeAnswer(data)
			return true, err
		})
	return answer.Status, err
}

// Watch returns the status with which a submission ends. Until then it calls seen, on the caller's
// goroutine, when the state changes and in every [Period].
func (c Client) Watch(ctx context.Context, id ID, seen func(Status)) (Status, error) {
	request, err := Encode(id)
	if err = errors.Join(err, id.Validate()); err != nil {
		return Status{}, err
	}
	var answer Answer
	err = exchange{subject: StatusSubject, reply: id.StatusSubject(), request: request, longest: Period}.
		run(ctx, c.Conn, func(data []byte) (done bool, err error) {
			if answer, err = decodeAnswer(data); err != nil || answer.Status.State.Ended() {
				return true, err
			}
			seen(answer.Status)
			return false, nil
		})
	return answer.Status, err
}

func decodeAnswer(data []byte) (Answer, error) {
	answer, err := Decode[Answer](data)
	if err == nil && answer.Refusal != "" {
		err = errors.New("nimbus refused: " + answer.Refusal)
	}
	return answer, err
}

// exchange is a request that is repeated until its answer has come. The answer to any try will do.
type exchange struct {
	subject, reply string
	request        []byte
	// longest bounds the wait between tries, which starts at Period and doubles.
	longest time.Duration
}

func (e exchange) run(ctx context.Context, conn *nats.Conn, take func(answer []byte) (done bool, err error)) error {
	answers := make(chan *nats.Msg, 64)
	sub, err := conn.ChanSubscribe(e.reply, answers)
	if err != nil {
		return err
	}
	defer Unsubscribe(sub)

	if err := publish(conn, e.subject, e.reply, e.request); err != nil {
		return err
	}
	wait := Period
	again := time.NewTimer(wait)
	defer again.Stop()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-again.C:
			if err := publish(conn, e.subject, e.reply, e.request); err != nil {
				return err
			}
			wait = min(2*wait, e.longest)
			again.Reset(wait)
		case msg := <-answers:
			if len(msg.Data) == 0 { // the server says that nobody listens yet
				continue
			}
			if done, err := take(msg.Data); done {
				return err
			}
		}
	}
}
