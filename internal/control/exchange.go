package control

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
)

// exchange is a request that is repeated until its answer has come. The answer to any try will do.
type exchange struct {
	subject, reply string
	request        []byte
	// longest bounds the wait between tries, which starts at Period and doubles.
	longest time.Duration
	// patience, unless 0, bounds the waits since the last sign of life. They are added up, and not
	// read from a clock, so that a process that was frozen blames nobody.
	patience time.Duration
	// outlastsBroker does not count the waits in which the connection is down.
	outlastsBroker bool
}

// progress is what one reply means to an exchange.
type progress int

const (
	alive progress = iota // the other side is there, and more is to come
	answered
)

var errSilence = errors.New("there is no answer")

func (e exchange) run(ctx context.Context, conn *nats.Conn, take func(reply []byte) (progress, error)) error {
	replies := make(chan *nats.Msg, 64)
	sub, err := conn.ChanSubscribe(e.reply, replies)
	if err != nil {
		return err
	}
	defer Unsubscribe(sub)

	if err := publish(conn, e.subject, e.reply, e.request); err != nil {
		return err
	}
	wait, silence := Period, time.Duration(0)
	again := time.NewTimer(wait)
	defer again.Stop()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-again.C:
			if silence += wait; e.outlastsBroker && !conn.IsConnected() {
				silence = 0
			}
			if e.patience > 0 && silence >= e.patience && len(replies) == 0 {
				return errSilence
			}
			if err := publish(conn, e.subject, e.reply, e.request); err != nil {
				return err
			}
			wait = min(2*wait, e.longest)
			again.Reset(wait)
		case msg := <-replies:
			if len(msg.Data) == 0 { // the server says that nobody listens yet
				continue
			}
			if p, err := take(msg.Data); p == answered {
				return err
			}
			silence = 0
		}
	}
}
