package natsspout

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/wire/natsdial"
)

// unsubscribePatience is how long a spout that stops listening waits for the messages that are on their way to it.
const unsubscribePatience = 500 * time.Millisecond

// subscriber is a core spout's connection, and its place in the queue group. It is safe for concurrent use.
type subscriber struct {
	url            string
	options        []nats.Option
	subject, queue string
	// receive never blocks, and has bounds of its own, at which messages are counted.
	receive nats.MsgHandler

	conn   atomic.Pointer[natsdial.Conn] // nil until there has been one
	closed atomic.Bool

	// turn guards the rest. It is held across requests to the server, which a mutex must not be on a fake clock.
	turn         chan struct{}
	listening    bool
	subscription *nats.Subscription
}

func (s *subscriber) lock() (unlock func()) {
	s.turn <- struct{}{}
	return func() { <-s.turn }
}

// connected returns the connection, or nil if there is none that lives.
func (s *subscriber) connected() *natsdial.Conn {
	if conn := s.conn.Load(); conn != nil && !conn.IsClosed() {
		return conn
	}
	return nil
}

// listen joins the queue group. After an outage, the next [subscriber.reconnect] does.
func (s *subscriber) listen() error {
	defer s.lock()()
	if err := s.subscribe(); err != nil && !natsdial.IsOutage(err) {
		return err
	}
	s.listening = true
	return nil
}

// unlisten leaves the queue group, and returns once all that was sent to it has been received. The connection stays, for replies.
func (s *subscriber) unlisten() {
	defer s.lock()()
	s.listening = false
	s.unsubscribe()
}

// reconnect makes sure of a connection, and of a subscription if it listens.
func (s *subscriber) reconnect() error {
	defer s.lock()()
	if _, err := s.connect(); err != nil || !s.listening || s.subscription.IsValid() {
		return err
	}
	return s.subscribe()
}

func (s *subscriber) connect() (*natsdial.Conn, error) {
	if conn := s.connected(); conn != nil {
		return conn, nil
	}
	conn, err := natsdial.Dial(s.url, s.options)
	if err != nil {
		return nil, err
	}
	s.conn.Store(conn)
	if s.closed.Load() {
		conn.Close()
	}
	return conn, nil
}

// subscribe closes the connection if it fails.
func (s *subscriber) subscribe() error {
	conn, err := s.connect()
	if err != nil {
		return err
	}
	earlier := conn.LastError() // such as a reply that was denied
	s.subscription, err = conn.QueueSubscribe(s.subject, s.queue, s.receive)
	if err == nil {
		err = errors.Join(s.subscription.SetPendingLimits(-1, -1), conn.FlushTimeout(patience))
	}
	if last := conn.LastError(); !errors.Is(last, earlier) {
		err = errors.Join(err, last)
	}
	if err != nil {
		s.subscription = nil
		conn.Close()
		return fmt.Errorf("subscribing to %q: %w", s.subject, err)
	}
	return nil
}

func (s *subscriber) unsubscribe() {
	conn, subscription := s.connected(), s.subscription
	s.subscription = nil
	if conn == nil || subscription == nil || subscription.Drain() != nil {
		return
	}
	// The client itself looks for the end of a drain only every 100 ms.
	received := make(chan struct{})
	if conn.FlushTimeout(unsubscribePatience) == nil && conn.Barrier(func() { close(received) }) == nil {
		select {
		case <-received:
		case <-conn.Lost:
		}
	}
}

// close does not wait for a turn, and ends a request that holds it.
func (s *subscriber) close() {
	s.closed.Store(true)
	if conn := s.conn.Load(); conn != nil {
		conn.Close()
	}
}
