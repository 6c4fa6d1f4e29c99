// Package kafkaspout reads a Kafka topic, with franz-go.
//
// Partition p is read by task p modulo the number of tasks. The spout commits offsets under a consumer
// group without joining it, so Kafka never moves a partition in the middle of an epoch.
package kafkaspout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/internal/kafkadial"
	"github.com/gale-stream/gale/spout"
)

// Config says which topic to read, and how.
type Config[T any] struct {
	Brokers []string
	// Options are the client's, such as kgo.DialTLSConfig and kgo.SASL. They must not say what to
	// consume. Unless they set another isolation level, only committed records are read.
	Options []kgo.Opt

	Topic string
	// Group is the consumer group whose offsets are committed as epochs commit. It must have no members.
	Group string
	// Start applies to a partition that neither a checkpoint nor the group has an offset for.
	Start Start
	// StopAtEnd ends the input once the spout has caught up.
	StopAtEnd bool

	// Decode makes a tuple of a record. The default reads its value as JSON. A live spout's clock
	// starts at the record's timestamp.
	Decode func(*kgo.Record) (T, error)
	// DeadLetter is given each record that Decode refuses. If it is nil, they are logged.
	DeadLetter func(r *kgo.Record, cause error)
}

// Start is where a partition is first read. The zero Start is its oldest record.
type Start struct {
	newest bool
	time   time.Time
}

// Newest starts with the next record to be produced.
func Newest() Start { return Start{newest: true} }

// AtTime starts with the first record whose timestamp is t or later.
func AtTime(t time.Time) Start { return Start{time: t} }

// New returns the constructor of the spout.
func New[T any](c Config[T]) func() spout.Resumable[T] {
	return func() spout.Resumable[T] { return &topicSpout[T]{config: c} }
}

const (
	// perCall is the most records that one Next reads, and pollWait how long it waits for the first.
	perCall  = 1024
	pollWait = 100 * time.Millisecond
	// patience is how long a request to the brokers may take.
	patience = 5 * time.Second
)

type topicSpout[T any] struct {
	config  Config[T]
	task    spout.Task
	log     *slog.Logger
	decoder *connector.Decoder[*kgo.Record, T]
	outage  connector.Outage

	client   *kgo.Client
	admin    *kadm.Client
	surveyor *surveyor

	from       spout.Positions
	atFirst    int32 // how many partitions the topic first had; 0 until that is known
	partitions map[int32]*partition
}

func (s *topicSpout[T]) Open(ctx context.Context, t spout.Task) (err error) {
	if s.config.Topic == "" || s.config.Group == "" {
		return errors.New("the Kafka spout needs a Topic and a Group")
	}
	s.client, err = kafkadial.NewClient(s.config.Brokers,
		[]kgo.Opt{kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(time.Second)},
		s.config.Options,
		// A transaction's marker takes up an offset, so without it the spout would never seem caught up.
		[]kgo.Opt{kgo.KeepControlRecords(), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart())})
	if err != nil {
		return err
	}
	if s.client.OptValue(kgo.ConsumerGroup) != "" || len(s.client.GetConsumeTopics()) > 0 {
		s.client.Close()
		return errors.New("the Kafka spout's Options say what to consume; set Topic and Group instead")
	}
	s.task, s.log, s.partitions = t, t.Log, map[int32]*partition{}
	s.outage = connector.Outage{Log: t.Log, Source: "the topic " + s.config.Topic}
	s.decoder = connector.Format[*kgo.Record, T]{
		Decode: s.config.Decode, DeadLetter: s.config.DeadLetter,
		Payload: func(r *kgo.Record) []byte { return r.Value },
		Locate:  func(r *kgo.Record) string { return fmt.Sprintf("%s, offset %d", s.name(r.Partition), r.Offset) },
	}.Open(t)
	s.admin = kadm.NewClient(s.client)
	s.surveyor = startSurveyor(ctx, s.admin, s.config.Topic)
	return nil
}

func (s *topicSpout[T]) name(partition int32) string {
	return s.config.Topic + "/" + strconv.Itoa(int(partition))
}

func (s *topicSpout[T]) Resume(_ context.Context, from spout.Positions) error {
	s.from = from
	return nil
}

func (s *topicSpout[T]) Next(c *spout.Call[T]) error {
	if s.atFirst == 0 { // and so the task knows of no partition but the one that it would have first
		c.Lag(s.name(int32(s.task.Index)), spout.Unreachable)
	}
	if found, ok := s.surveyor.latest(c.Context(), s.atFirst == 0); ok {
		if err := s.learn(c.Context(), found); err != nil {
			return err
		}
	}
	if s.atFirst == 0 {
		return nil
	}
	if s.partitions[int32(s.task.Index)] == nil {
		c.Lag(s.name(int32(s.task.Index)), 0)
	}
	if s.report(c) && s.config.StopAtEnd {
		return io.EOF
	}
	return s.poll(c)
}

// report gives each partition's lag, and says whether all are caught up.
func (s *topicSpout[T]) report(c *spout.Call[T]) (caughtUp bool) {
	caughtUp = true
	for _, p := range s.partitions {
		c.Lag(p.name, p.lag())
		caughtUp = caughtUp && p.lag() == 0
	}
	return caughtUp
}

func (s *topicSpout[T]) poll(c *spout.Call[T]) (err error) {
	ctx, cancel := context.WithTimeout(c.Context(), pollWait)
	defer cancel()
	s.client.PollRecords(ctx, perCall).EachPartition(func(fetched kgo.FetchTopicPartition) {
		if err == nil {
			err = s.emit(c, &fetched.FetchPartition)
		}
	})
	return err
}

func (s *topicSpout[T]) emit(c *spout.Call[T], fetched *kgo.FetchPartition) error {
	if loss, ok := errors.AsType[*kgo.ErrDataLoss](fetched.Err); ok {
		return fmt.Errorf("%w; the spout cannot go on, since new records take offsets that it has read", loss)
	}
	p := s.partitions[fetched.Partition]
	if p == nil { // as when the poll has timed out
		return nil
	}
	if fetched.Err != nil {
		p.fault = fetched.Err
		s.outage.Begin(fmt.Errorf("%s: %w", p.name, fetched.Err))
		return nil //nolint:nilerr // The client goes on trying.
	}
	p.fault, p.end = nil, max(p.end, fetched.LastStableOffset)
	if fetched.LogStartOffset > p.next && len(fetched.Records) > 0 && fetched.Records[0].Offset > p.next {
		s.warnOfRemoval(p, fetched.Records[0].Offset)
	}
	for _, r := range fetched.Records {
		if r.Offset < p.next {
			return p.pastTheEnd(r.Offset)
		}
		if p.next = r.Offset + 1; r.Attrs.IsControl() {
			continue
		}
		if v, ok := s.decoder.Decode(c, r, spout.Position{}); ok {
			c.EmitAt(v, spout.Position{Partition: p.name, Offset: r.Offset}, spout.Timing{Arrival: r.Timestamp})
		}
	}
	return nil
}

func (s *topicSpout[T]) warnOfRemoval(p *partition, oldest int64) {
	s.log.Warn("records left the topic before they were read", "partition", p.name, "from", p.next, "through", oldest-1)
}

func (s *topicSpout[T]) Commit(ctx context.Context, through spout.Positions) error {
	var offsets kadm.Offsets
	for name, offset := range through {
		number, ours := strings.CutPrefix(name, s.config.Topic+"/")
		if p, err := strconv.ParseInt(number, 10, 32); ours && err == nil {
			offsets.AddOffset(s.config.Topic, int32(p), offset, -1)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return s.commit(ctx, offsets)
}

func (s *topicSpout[T]) commit(ctx context.Context, offsets kadm.Offsets) error {
	if len(offsets) == 0 {
		return nil
	}
	err := s.admin.CommitAllOffsets(ctx, s.config.Group, offsets)
	if errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration) {
		return fmt.Errorf("the group %q has members, so Kafka takes no offsets from the spout; stop them, or name another group: %w", s.config.Group, err)
	} else if err != nil {
		return fmt.Errorf("committing offsets of the group %q: %w", s.config.Group, err)
	}
	return nil
}

func (s *topicSpout[T]) Close() error {
	s.surveyor.stop()
	s.client.Close()
	return nil
}
