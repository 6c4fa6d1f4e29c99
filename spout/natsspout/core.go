package natsspout

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/internal/wire/natsdial"
	"github.com/gale-stream/gale/spout"
)

// CoreConfig says which subject to listen to, and how.
type CoreConfig[T any] struct {
	// URL and Options are as in [JetStreamConfig], but any version of the server will do.
	URL     string
	Options []nats.Option

	// Subject may hold wildcards.
	Subject string
	// Queue is the queue group that divides the messages among the tasks. The default is gale.TOPOLOGY.SPOUT.
	Queue string

	// Decode and DeadLetter are as in [JetStreamConfig].
	Decode     func(Message) (T, error)
	DeadLetter func(m Message, cause error)
	// Deadline returns the time that a message has from its receipt, or 0 for the spout's deadline. The default reads
	// [TimeoutHeader]. A bad header or a panic makes the message a dead letter.
	Deadline func(m Message, v T) time.Duration
}

// TimeoutHeader is the header in which the sender of a core NATS message gives its time limit, as in "80ms".
const TimeoutHeader = connector.TimeoutHeader

// Core returns the constructor of a spout that subscribes to a subject. Core NATS keeps nothing, so
// the spout cannot rewind, and misses what is published while it is not connected: a lost connection
// is a loss of unknown size. It is usually live. For one that replies, see [AddPort].
func Core[T any](c CoreConfig[T]) func() spout.Spout[T] {
	return func() spout.Spout[T] { return &coreSpout[T]{config: c} }
}

// Beyond these, a task drops the messages that arrive, and they are lost roots.
const (
	maxWaiting      = 65536
	maxWaitingBytes = 64 << 20
)

var (
	errNoRoom = errors.New("messages arrived faster than the topology took them, and were dropped")
	errAway   = errors.New("the connection to NATS was lost, and with it any messages published meanwhile")
	errAbsent = errors.New("the spout did not listen while its worker was cut off, and lacks any messages published meanwhile")
)

// responder is what a port adds to a core spout.
type responder[T any] interface {
	// ask emits a request, and sees to its reply on a subject.
	ask(c *spout.Call[T], subject string, request T, t spout.Timing)
	// refuse replies to a message that does not become a root. Any goroutine may call it.
	refuse(subject string, status int, text string)
}

type coreSpout[T any] struct {
	config     CoreConfig[T]
	responder  responder[T] // nil unless it is a port
	subscriber subscriber
	log        *slog.Logger
	decoder    *connector.Decoder[Message, T]
	// timing belongs to the message that was last decoded.
	timing spout.Timing
	outage connector.Outage
	// listened is set by the first Listen, and relistened raised by each later one.
	listened   atomic.Bool
	relistened chan struct{}
	// conn is the connection that Next last saw alive, or nil. away is set from its loss until there is another.
	conn *natsdial.Conn
	away bool

	waiting chan Message
	bytes   atomic.Int64
	dropped *bolt.Counter
	// unreported counts the dropped messages that the topology has not been told of.
	unreported atomic.Int64
	warn       sync.Once
}

func (s *coreSpout[T]) Open(_ context.Context, t spout.Task) error {
	if s.config.Subject == "" {
		return errors.New("the NATS spout needs a Subject")
	}
	if s.config.Queue == "" {
		s.config.Queue = "gale." + t.Topology + "." + t.Component
	}
	s.log, s.dropped, s.waiting = t.Log, t.Counter("dropped"), make(chan Message, maxWaiting)
	s.decoder = format(s.decode, s.config.DeadLetter).Open(t)
	s.outage = connector.Outage{Log: t.Log, Metrics: t.Metrics, Source: "NATS"}
	s.relistened = make(chan struct{}, 1)
	c := &s.config
	s.subscriber = subscriber{url: c.URL, options: c.Options, subject: c.Subject, queue: c.Queue, receive: s.receive, turn: make(chan struct{}, 1)}
	if err := s.subscriber.reconnect(); natsdial.IsOutage(err) {
		s.outage.Begin(err)
	} else if err != nil {
		return err
	}
	return nil
}

func (s *coreSpout[T]) Listen(context.Context) (stop func(), err error) {
	if err := s.subscriber.listen(); err != nil {
		return nil, err
	}
	if s.listened.Swap(true) {
		s.noteRelisten()
	} else if s.conn = s.subscriber.connected(); s.conn != nil { // Next has not begun, or is the caller
		s.outage.End()
	}
	return s.subscriber.unlisten, nil
}

func (s *coreSpout[T]) receive(m *nats.Msg) {
	size := int64(len(m.Data))
	if s.bytes.Add(size) <= maxWaitingBytes {
		select {
		case s.waiting <- Message{Subject: m.Subject, Reply: m.Reply, Header: m.Header, Data: m.Data, Time: time.Now()}:
			return
		default:
		}
	}
	s.bytes.Add(-size)
	s.unreported.Add(1)
	s.dropped.Add(1)
	s.turnAway(m.Reply, http.StatusServiceUnavailable, "too many requests were waiting")
	s.warn.Do(func() { s.log.Warn("messages arrive faster than the topology takes them, and some are dropped") })
}

func (s *coreSpout[T]) Next(c *spout.Call[T]) error {
	if !s.listened.Load() { // it is wrapped in a spout that has no Listen
		if _, err := s.Listen(c.Context()); err != nil {
			return err
		}
	}
	if len(s.waiting) == 0 && s.unreported.Load() == 0 {
		s.wait(c)
	}
	for range min(len(s.waiting), perCall) {
		s.emit(c, <-s.waiting)
	}
	if c.Context().Err() != nil { // A wrapped spout gets no further call, and nobody else has what is waiting.
		s.subscriber.unlisten()
		for len(s.waiting) > 0 {
			s.emit(c, <-s.waiting)
		}
	}
	c.Lose(spout.Position{}, s.unreported.Swap(0), errNoRoom)
	select {
	case <-s.relistened:
		c.Lose(spout.Position{}, spout.Unknown, errAbsent)
	default:
	}
	if s.subscriber.connected() == nil {
		c.Lag(s.config.Subject, spout.Unreachable)
	} else {
		c.Lag(s.config.Subject, int64(len(s.waiting)))
	}
	return nil
}

// wait returns when something has changed: a message has come, or the connection has.
func (s *coreSpout[T]) wait(c *spout.Call[T]) {
	if c.Context().Err() != nil {
		return
	}
	if s.conn == nil {
		s.reconnect(c)
		return
	}
	select {
	case m := <-s.waiting:
		s.emit(c, m)
	case <-s.relistened:
		s.noteRelisten() // for Next
	case <-s.conn.Lost:
		cause := s.conn.Cause()
		s.conn, s.away = nil, true
		c.Lose(spout.Position{}, spout.Unknown, errAway)
		s.outage.Wait(c.Context(), cause)
	case <-c.Context().Done():
	}
}

// reconnect tries to subscribe again. The server drops a subscriber whose buffer there is full, and counts nothing
// for an absent one, so every try adds a loss of unknown size to its epoch.
func (s *coreSpout[T]) reconnect(c *spout.Call[T]) {
	err := s.subscriber.reconnect()
	if s.away {
		c.Lose(spout.Position{}, spout.Unknown, errAway)
	}
	if err != nil {
		s.outage.Wait(c.Context(), err)
		return
	}
	s.conn, s.away = s.subscriber.conn.Load(), false
	s.outage.End()
}

func (s *coreSpout[T]) emit(c *spout.Call[T], m Message) {
	s.bytes.Add(-int64(len(m.Data)))
	if s.shed(c, &m) {
		return
	}
	v, ok := s.decoder.Decode(c, m, spout.Position{})
	switch {
	case !ok:
		s.turnAway(m.Reply, http.StatusBadRequest, "the request, its id or its time limit cannot be decoded")
	case s.responder != nil:
		s.responder.ask(c, m.Reply, v, s.timing)
	default:
		c.EmitTimed(v, s.timing)
	}
}

// shed sheds a message without decoding it, if it could not finish in time and its time limit is known already.
func (s *coreSpout[T]) shed(c *spout.Call[T], m *Message) bool {
	if s.config.Deadline != nil || s.responder != nil {
		return false
	}
	t, _ := m.timing() // a message with a bad id runs without it
	var err error
	t.Deadline, err = connector.ParseTimeout(m.Header.Get(TimeoutHeader))
	return err == nil && c.Shed(spout.Position{}, t)
}

// decode also reads the message's time limit, so that a bad one makes a dead letter too. So does a wish to be followed
// that cannot be met, but only at a port, which can tell the sender.
func (s *coreSpout[T]) decode(m Message) (v T, err error) {
	if s.timing, err = m.timing(); err != nil && s.responder != nil {
		return v, err
	}
	if s.config.Decode == nil {
		v, err = connector.DecodeJSON[T](m.Data)
	} else {
		v, err = s.config.Decode(m)
	}
	switch {
	case err != nil:
	case s.config.Deadline == nil:
		s.timing.Deadline, err = connector.ParseTimeout(m.Header.Get(TimeoutHeader))
	default:
		s.timing.Deadline = s.config.Deadline(m, v)
	}
	return v, err
}

func (s *coreSpout[T]) turnAway(subject string, status int, text string) {
	if s.responder != nil {
		s.responder.refuse(subject, status, text)
	}
}

func (s *coreSpout[T]) Close() error {
	s.subscriber.close()
	if n := len(s.waiting); n > 0 {
		s.dropped.Add(uint64(n))
		s.log.Warn("messages that were still waiting are dropped", "messages", n)
	}
	return nil
}

// noteRelisten never blocks.
func (s *coreSpout[T]) noteRelisten() {
	select {
	case s.relistened <- struct{}{}:
	default:
	}
}
