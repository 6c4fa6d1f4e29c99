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
	// maxWait bounds the wait between tries, which starts at Period and doubles.
	maxWait time.Duration
	// timeout, unless it is 0, bounds the waits since the last sign of life. The waits are added up, and not
	// read from a clock, so that a process that was frozen does not time out when it wakes.
	timeout time.Duration
	// onlyWhileConnected restarts the time-out after each wait that ends with the connection down.
	onlyWhileConnected bool
}

// progress is what one reply means to an exchange.
type progress int

const (
	alive progress = iota // the other side is there, and more is to come
	answered
)

var errNoAnswer = errors.New("there is no answer")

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
			silence += wait
			if e.onlyWhileConnected && !conn.IsConnected() {
				silence = 0
			}
			if e.timeout > 0 && silence >= e.timeout && len(replies) == 0 {
				return errNoAnswer
			}
			if err := publish(conn, e.subject, e.reply, e.request); err != nil {
				return err
			}
			wait = min(2*wait, e.maxWait)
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
