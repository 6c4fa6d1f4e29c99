package natsspout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/internal/wire/natsdial"
	"github.com/gale-stream/gale/spout"
)

// JetStreamConfig says which stream to read, and how.
type JetStreamConfig[T any] struct {
	// URL lists the servers, separated by commas. They must run NATS 2.14 or later.
	URL string
	// Options configure the client, for example its TLS and credentials. Reconnect options have no effect, because
	// the spout reconnects by itself.
	Options []nats.Option
	// Domain is the JetStream domain, if there is one.
	Domain string

	Stream string
	// Consumer names the durable pull consumer that is acknowledged as epochs commit. It is created if it is
	// missing. Nothing else may read from it. With several tasks, each task has its own consumer, whose name
	// derives from this one.
	Consumer string
	// Subjects, if there are any, filter the stream.
	Subjects []string
	// Start applies when neither a checkpoint nor the consumer exists.
	Start Start
	// StopAtEnd ends the input once the spout has caught up.
	StopAtEnd bool
	// Unordered divides the messages of one subject among the tasks, so they lose their order. By default each
	// subject belongs to one task.
	Unordered bool

	// Decode makes a tuple of a message. The default reads its data as JSON.
	Decode func(Message) (T, error)
	// DeadLetter receives each message that cannot be decoded. If it is nil, such messages are failed roots.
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

// AtSequence starts with the message that has the given stream sequence number.
func AtSequence(n uint64) Start { return Start{sequence: n} }

// AtTime starts with the first message that was stored at t or later.
func AtTime(t time.Time) Start { return Start{time: t} }

// JetStream returns the constructor of a spout that reads a stream. A single task reads it in order. With several
// tasks, each receives the whole stream, and decodes and emits only its own part.
func JetStream[T any](c JetStreamConfig[T]) func() spout.Resumable[T] {
	return func() spout.Resumable[T] { return &streamSpout[T]{config: c} }
}

type streamSpout[T any] struct {
	config     JetStreamConfig[T]
	task       spout.Task
	decoder    *connector.Decoder[Message, T]
	outage     connector.Outage
	share      share
	checkpoint checkpoint
	progress   *progress // nil until the stream has been reached
	// reported is the sequence after the last position that the topology was given.
	reported uint64
	// caughtUp is when nothing was last left to read, and warned when a loss was last logged.
	caughtUp, warned time.Time

	// committed is the sequence below which all is in a checkpoint.
	committed atomic.Uint64
	session   atomic.Pointer[session]
	closed    atomic.Bool
}

func (s *streamSpout[T]) Open(_ context.Context, t spout.Task) error {
	if s.config.URL == "" || s.config.Stream == "" || s.config.Consumer == "" {
		return errors.New("the JetStream spout needs a URL, a Stream and a Consumer")
	}
	s.task, s.share = t, share{index: t.Index, count: t.Count, unordered: s.config.Unordered && t.Count > 1}
	s.decoder = format(s.config.Decode, s.config.DeadLetter).Open(t)
	s.outage = connector.Outage{Log: t.Log, Metrics: t.Metrics, Source: "the stream " + s.config.Stream}
	return nil
}

func (s *streamSpout[T]) Prepare(r spout.Resumption) { s.checkpoint.Resumption = r }

func (s *streamSpout[T]) Resume(_ context.Context, from spout.Positions) error {
	return s.checkpoint.load(s.config.Stream, from)
}

func (s *streamSpout[T]) Locate(at spout.Position) string {
	return fmt.Sprintf("sequence %d of the stream %s", at.Offset, s.config.Stream)
}

func (s *streamSpout[T]) Next(c *spout.Call[T]) error {
	current := s.session.Load()
	if current == nil {
		return s.connect(c)
	}
	emitted, err := s.read(c, current)
	if c.Context().Err() != nil {
		return nil //nolint:nilerr // The session stays, for the last commit.
	}
	if err != nil {
		s.session.Store(nil)
		err = current.stream.conn.Explain(err)
		current.close(0)
		c.Lag(current.partition, spout.Unreachable)
		s.outage.Wait(c.Context(), err)
		return nil
	}
	s.outage.End()
	c.Lag(current.partition, s.lag(current.feed.unread, emitted))
	if s.config.StopAtEnd && current.feed.unread == 0 && s.progress.next > current.end {
		return io.EOF
	}
	return nil
}

// read accounts for every sequence up to the last that is at hand, and reports whether it has emitted any.
func (s *streamSpout[T]) read(c *spout.Call[T], current *session) (emitted bool, err error) {
	p, replaying := s.progress, !current.hasCaughtUp()
	batch, passed, err := current.read(c.Context(), p)
	if err != nil {
		return false, err
	}
	before := p.next
	for i := range batch {
		m := &batch[i].Message
		if m.Sequence < p.next {
			continue // it was dealt with before, and is not acknowledged yet
		}
		current.gaps.announce(batch[i].pending, 1)
		first := p.next == before
		s.passOver(c, current, m.Sequence)
		p.next, p.note.Seen = m.Sequence+1, m.Time
		if first {
			c.Annotate(current.partition, p.note.String())
		}
		if !p.owns(m) {
			continue
		}
		at := spout.Position{Partition: current.partition, Offset: int64(m.Sequence)}
		timing, _ := m.timing() // a message with a bad id runs without it
		if c.Shed(at, timing) {
			s.reported, emitted = p.next, true
		} else if v, ok := s.decoder.Decode(c, *m, at); ok {
			c.EmitAt(v, at, timing)
			s.reported, emitted = p.next, true
		}
	}
	if passed != nil {
		current.gaps.announce(0, 0)
		s.passOver(c, current, passed.State.LastSeq+1)
		p.note.Seen = passed.TimeStamp
	}
	s.report(c, current.partition)
	if replaying { // Commit cannot acknowledge what has not been delivered, and MaxAckPending may hold that up.
		err = current.feed.acknowledge(c.Context(), s.committed.Load())
	}
	return emitted, err
}

// passOver moves on to the sequence end, over sequences that the consumer has not delivered.
func (s *streamSpout[T]) passOver(c *spout.Call[T], current *session, end uint64) {
	p := s.progress
	first := p.next
	if first == end {
		return
	}
	p.next = end
	lost := current.gaps.lost(p.share, first, end, p.note, current.info)
	if lost == 0 {
		return
	}
	cause := fmt.Errorf("up to %d messages left the stream %s before they were read, between sequences %d and %d", lost, s.config.Stream, first, end-1)
	c.Lose(spout.Position{Partition: current.partition, Offset: int64(end - 1)}, int64(lost), cause)
	if time.Since(s.warned) >= time.Minute {
		s.warned = time.Now()
		s.task.Log.Warn("messages left the stream before they were read, and count as lost", "at_most", lost, "from", first, "through", end-1)
	}
}

// report gives the topology the position, if that has moved since the last tuple.
func (s *streamSpout[T]) report(c *spout.Call[T], partition string) {
	if p := s.progress; s.reported < p.next {
		s.reported = p.next
		c.Annotate(partition, p.note.String())
		c.Skip(spout.Position{Partition: partition, Offset: int64(p.next - 1)})
	}
}

// lag returns the task's part of the unread messages. A task that keeps up with a busy stream, and finds
// none of its share there, has no lag: or else it would hold the watermark back for good.
func (s *streamSpout[T]) lag(unread uint64, emitted bool) int64 {
	if unread == 0 {
		s.caughtUp = time.Now()
	}
	if s.share != whole && !emitted && time.Since(s.caughtUp) < pullWait {
		return 0
	}
	return (int64(unread) + int64(s.share.count) - 1) / int64(s.share.count)
}

// connect starts a session. What the server refuses stops the topology only at the first try: once
// the spout has run, or waited, a refusal may well be part of the server's coming back.
func (s *streamSpout[T]) connect(c *spout.Call[T]) error {
	c.Lag(s.share.name(s.config.Stream), spout.Unreachable)
	started, err := s.startSession(c)
	_, stops := errors.AsType[hopeless](err)
	switch {
	case errors.Is(err, errSpare):
		return io.EOF
	case stops, err != nil && !natsdial.IsOutage(err) && !s.outage.Begun():
		return err
	case err != nil:
		s.outage.Wait(c.Context(), err)
		return nil
	}
	s.session.Store(started)
	if s.closed.Load() {
		started.close(0)
	} else if s.share.index == 0 {
		go started.retire(s.task.Log)
	}
	s.report(c, started.partition)
	return nil
}

var errSpare = errors.New("the task has nothing to read")

func (s *streamSpout[T]) startSession(c *spout.Call[T]) (_ *session, err error) {
	conn, err := natsdial.Dial(s.config.URL, s.config.Options)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("stream %q, consumer %q: %w", s.config.Stream, s.config.Consumer, conn.Explain(err))
			conn.Close()
		}
	}()
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	defer cancel()
	st, err := openStream(ctx, conn, s.config.Domain, s.config.Stream)
	if err != nil {
		return nil, err
	}
	if s.progress == nil {
		if err := s.begin(ctx, c, st); err != nil {
			return nil, err
		}
	}
	if err := s.progress.verify(st.CachedInfo(), s.config.Start, s.task.Component); err != nil {
		return nil, err
	}
	plan := sessionPlan{
		consumer: s.config.Consumer, subjects: s.config.Subjects, log: s.task.Log,
		committed:    max(s.progress.began, s.committed.Load()),
		commitsAtEnd: s.checkpoint.CommitsAtEnd, stopAtEnd: s.config.StopAtEnd,
	}
	return plan.open(ctx, st, s.progress)
}

// begin settles the task's share and where it starts, when the stream is first reached.
func (s *streamSpout[T]) begin(ctx context.Context, c *spout.Call[T], st *stream) (err error) {
	log, state := s.task.Log, st.CachedInfo().State
	if st.keeps(jetstream.WorkQueuePolicy) && s.share != whole {
		c.Forget(s.share.name(s.config.Stream))
		if s.share.index > 0 {
			return errSpare
		}
		s.share = whole
		log.Warn("only the first task reads a work queue, since that allows one consumer for a subject; add a spout for each set of Subjects")
	}
	if s.progress, err = s.checkpoint.begin(ctx, st, s.share, s.config.Consumer, s.config.Start); err != nil {
		return err
	}
	for _, old := range s.checkpoint.cursors.overtaken(s.share) {
		c.Forget(old.name(s.config.Stream))
	}
	if s.share.index == 1 && !s.share.unordered && state.NumSubjects == 1 {
		log.Warn("the stream has one subject so far, and a subject belongs to one task; set Unordered to let all tasks share it")
	}
	if s.share.index == 0 && s.checkpoint.StartOver && !st.keeps(jetstream.LimitsPolicy) && state.FirstSeq > 1 {
		log.Warn("the stream does not keep acknowledged messages, so the state starts without them", "first", state.FirstSeq)
	}
	return nil
}

func (s *streamSpout[T]) Commit(ctx context.Context, through spout.Positions) error {
	if len(through) == 0 {
		return nil
	}
	current := s.session.Load()
	if current == nil {
		return fmt.Errorf("the stream %s cannot be reached", s.config.Stream)
	}
	next := uint64(through[current.partition])
	s.committed.Store(next)
	return current.commit(ctx, next)
}

func (s *streamSpout[T]) Close() error {
	s.closed.Store(true)
	if current := s.session.Load(); current != nil {
		current.close(s.committed.Load())
	}
	return nil
}
