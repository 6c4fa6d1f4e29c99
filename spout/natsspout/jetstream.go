package natsspout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/internal/natsdial"
	"github.com/gale-stream/gale/spout"
)

// JetStreamConfig says which stream to read, and how.
type JetStreamConfig[T any] struct {
	// URL lists the servers, separated by commas. They must run NATS 2.14 or later.
	URL string
	// Options are the client's, such as those for TLS and credentials. The spout does its own
	// reconnecting, so those about that have no effect.
	Options []nats.Option
	// Domain is the JetStream domain, if there is one.
	Domain string

	Stream string
	// Consumer names the durable pull consumer that is acknowledged as epochs commit. It is created
	// if it is missing. Nothing else may read from it.
	Consumer string
	// Subjects, if there are any, filter the stream.
	Subjects []string
	// Start applies when neither a checkpoint nor the consumer exists.
	Start Start
	// StopAtEnd ends the input once the spout has caught up.
	StopAtEnd bool

	// Decode makes a tuple of a message. The default reads its data as JSON.
	Decode func(Message) (T, error)
	// DeadLetter is given each message that Decode refuses. If it is nil, they are logged.
	DeadLetter func(m Message, cause error)
}

// Start is where a stream is first read. The zero Start is its oldest message.
type Start struct {
	newest   bool
	sequence uint64
	time     time.Time
}

// Newest starts with the next message to be published.
func Newest() Start { return Start{newest: true} }

// AtSequence starts with the message of that number.
func AtSequence(n uint64) Start { return Start{sequence: n} }

// AtTime starts with the first message that was stored at t or later.
func AtTime(t time.Time) Start { return Start{time: t} }

// JetStream returns the constructor of a spout that reads a stream in order. A stream is one
// partition, so only the first task reads. To read in parallel, add a spout for each set of subjects.
func JetStream[T any](c JetStreamConfig[T]) func() spout.Resumable[T] {
	return func() spout.Resumable[T] { return &streamSpout[T]{config: c} }
}

type streamSpout[T any] struct {
	config  JetStreamConfig[T]
	log     *slog.Logger
	decoder *connector.Decoder[Message, T]
	outage  connector.Outage
	spare   bool   // this task does not read
	next    uint64 // the least sequence that is still to be emitted; 0 leaves that to the consumer
	emitted uint64 // the sequence after the last tuple
	// committed is the sequence below which no tuple awaits a commit.
	committed atomic.Uint64
	session   atomic.Pointer[session]
	closed    atomic.Bool
}

func (s *streamSpout[T]) Open(_ context.Context, t spout.Task) error {
	if s.config.URL == "" || s.config.Stream == "" || s.config.Consumer == "" {
		return errors.New("the JetStream spout needs a URL, a Stream and a Consumer")
	}
	s.log, s.spare = t.Log, t.Index > 0
	s.decoder = format(s.config.Decode, s.config.DeadLetter).Open(t)
	s.outage = connector.Outage{Log: t.Log, Metrics: t.Metrics, Source: "the stream " + s.config.Stream}
	if t.Index == 1 {
		t.Log.Warn("only the first task of a JetStream spout reads")
	}
	return nil
}

func (s *streamSpout[T]) Resume(_ context.Context, from spout.Positions) error {
	s.next = uint64(from[s.config.Stream])
	return nil
}

func (s *streamSpout[T]) Next(c *spout.Call[T]) error {
	if s.spare {
		return io.EOF
	}
	current := s.session.Load()
	if current == nil {
		return s.connect(c)
	}
	err := current.read(c.Context(), func(m Message) {
		if m.Sequence < s.next {
			return // it was emitted before, and is not acknowledged yet
		}
		s.next = m.Sequence + 1
		if v, ok := s.decoder.Decode(c, m, spout.Position{}); ok {
			s.emitted = s.next
			c.EmitAt(v, spout.Position{Partition: s.config.Stream, Offset: int64(m.Sequence)}, spout.Timing{Arrival: m.Time})
		}
	})
	if err == nil && current.quiet && s.emitted <= s.committed.Load() {
		// No commit will come for dead letters, nor for what an earlier run left unacknowledged, and
		// those may be all that the consumer's MaxAckPending allows.
		_, err = current.acknowledge(c.Context(), s.next)
	}
	if c.Context().Err() != nil {
		return nil //nolint:nilerr // The session stays, for the last commit.
	}
	if err != nil {
		s.session.Store(nil)
		current.conn.Close()
		c.Lag(s.config.Stream, spout.Unreachable)
		s.outage.Wait(c.Context(), err)
		return nil
	}
	s.outage.End()
	c.Lag(s.config.Stream, int64(current.unread))
	if s.config.StopAtEnd && current.unread == 0 {
		return io.EOF
	}
	return nil
}

// connect starts a session. What the server refuses stops the topology only at the first try: once
// the spout has run, or waited, a refusal may well be part of the server's coming back.
func (s *streamSpout[T]) connect(c *spout.Call[T]) error {
	c.Lag(s.config.Stream, spout.Unreachable)
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	defer cancel()
	started, err := s.config.startSession(ctx, s.next, s.log)
	if err != nil {
		if errors.Is(err, errPastTheEnd) || !natsdial.IsOutage(err) && !s.outage.Begun() {
			return err
		}
		s.outage.Wait(c.Context(), err)
		return nil
	}
	if s.session.Store(started); s.closed.Load() {
		started.conn.Close()
	}
	return nil
}

func (s *streamSpout[T]) Commit(ctx context.Context, through spout.Positions) error {
	next := uint64(through[s.config.Stream])
	if next == 0 || s.spare {
		return nil
	}
	s.committed.Store(next)
	current := s.session.Load()
	if current == nil {
		return fmt.Errorf("the stream %s cannot be reached", s.config.Stream)
	}
	all, err := current.acknowledge(ctx, next)
	if err == nil && !all {
		return errors.New("JetStream has not yet delivered again all that is to be acknowledged")
	}
	return err
}

func (s *streamSpout[T]) Close() error {
	s.closed.Store(true)
	if current := s.session.Load(); current != nil {
		current.conn.Close()
	}
	return nil
}
