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
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/internal/wire/kafkadial"
	"github.com/gale-stream/gale/spout"
)

// Config says which topic to read, and how.
type Config[T any] struct {
	Brokers []string
	// Options configure the client, for example kgo.DialTLSConfig and kgo.SASL. They must not say what to consume.
	// Unless they set another isolation level, only committed records are read.
	Options []kgo.Opt

	Topic string
	// Group is the consumer group whose offsets are committed as epochs commit. It must have no members.
	Group string
	// Start applies to a partition for which neither a checkpoint nor the group has an offset. If the spout feeds
	// keyed state that starts empty, the group's offsets are ignored.
	Start Start
	// StopAtEnd ends the input once the spout has caught up. It waits for transactions that were open at the start.
	StopAtEnd bool

	// Decode makes a tuple of a record. The default reads its value as JSON. A live spout's clock
	// starts at the record's timestamp.
	Decode func(*kgo.Record) (T, error)
	// DeadLetter receives each record that cannot be decoded. If it is nil, such records are failed roots.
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
	decoder *connector.Decoder[*kgo.Record, T]
	outage  connector.Outage

	client   *kgo.Client
	admin    *kadm.Client
	group    *group
	surveyor *surveyor

	from       spout.Positions
	how        spout.Resumption
	atFirst    int32 // how many partitions the topic first had; 0 until that is known
	partitions map[int32]*partition
	// note is stored with each position.
	note note
}

func (s *topicSpout[T]) Open(ctx context.Context, t spout.Task) (err error) {
	if s.config.Topic == "" || s.config.Group == "" {
		return errors.New("the Kafka spout needs a Topic and a Group")
	}
	s.client, err = kafkadial.NewClient(s.config.Brokers,
		[]kgo.Opt{kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(time.Second)},
		s.config.Options,
		// A transaction's marker takes up an offset, which the position must get past.
		[]kgo.Opt{kgo.KeepControlRecords(), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart())})
	if err != nil {
		return err
	}
	if s.client.OptValue(kgo.ConsumerGroup) != "" || len(s.client.GetConsumeTopics()) > 0 {
		s.client.Close()
		return errors.New("the Kafka spout's Options say what to consume; set Topic and Group instead")
	}
	s.task, s.partitions = t, map[int32]*partition{}
	s.outage = connector.Outage{Log: t.Log, Metrics: t.Metrics, Source: "the topic " + s.config.Topic}
	s.decoder = connector.Format[*kgo.Record, T]{
		Decode: s.config.Decode, DeadLetter: s.config.DeadLetter,
		Payload: func(r *kgo.Record) []byte { return r.Value },
		Locate: func(r *kgo.Record) string {
			return s.Locate(spout.Position{Partition: s.name(r.Partition), Offset: r.Offset})
		},
	}.Open(t)
	s.admin = kadm.NewClient(s.client)
	s.group = &group{admin: s.admin, name: s.config.Group, topic: s.config.Topic}
	s.surveyor = startSurveyor(ctx, s.client, s.config.Topic)
	return nil
}

// name returns what a partition is called in positions.
func (s *topicSpout[T]) name(partition int32) string {
	return s.config.Topic + "/" + strconv.Itoa(int(partition))
}

// number undoes name. It fails for a position that is left from another topic.
func (s *topicSpout[T]) number(name string) (partition int32, ok bool) {
	digits, ours := strings.CutPrefix(name, s.config.Topic+"/")
	n, err := strconv.ParseInt(digits, 10, 32)
	return int32(n), ours && err == nil
}

func (s *topicSpout[T]) Locate(at spout.Position) string {
	return fmt.Sprintf("offset %d of %s", at.Offset, at.Partition)
}

func (s *topicSpout[T]) Prepare(r spout.Resumption) { s.how = r }

func (s *topicSpout[T]) Resume(_ context.Context, from spout.Positions) error {
	s.from = spout.Positions{}
	for name, offset := range from {
		if _, ours := s.number(name); ours {
			s.from[name] = offset
			s.note = s.note.merge(parseNote(s.how.Notes[name]))
		}
	}
	s.how.StartOver = s.how.StartOver || s.note.fromStart
	s.note.fromStart = s.how.StartOver || s.how.Refusal != nil
	return nil
}

func (s *topicSpout[T]) Next(c *spout.Call[T]) error {
	own := int32(s.task.Index)
	if s.atFirst == 0 { // and so the task knows of no partition but the one that it would have first
		c.Lag(s.name(own), spout.Unreachable)
	}
	if found, ok := s.surveyor.latest(c.Context(), s.atFirst == 0); ok {
		if err := s.learn(c, found); err != nil {
			return err
		}
		s.surveyor.next(s.stalled())
	}
	if s.atFirst == 0 {
		return nil
	}
	if s.partitions[own] == nil {
		c.Lag(s.name(own), 0)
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
		caughtUp = caughtUp && p.caughtUp()
	}
	return caughtUp
}

func (s *topicSpout[T]) Commit(ctx context.Context, through spout.Positions) error {
	offsets := map[int32]int64{}
	for name, offset := range through {
		if id, ours := s.number(name); ours {
			offsets[id] = offset
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return s.group.commit(ctx, offsets)
}

func (s *topicSpout[T]) Close() error {
	s.surveyor.stop()
	s.client.Close()
	return nil
}
