// Package kafkasink produces tuples to a Kafka topic, with franz-go.
//
// The sink writes at the end of each epoch, in transactions that also record its progress. So a consumer that
// reads only committed records gets each result of a shadowed sink exactly once, and the results of one key in
// order. Each record has its tuple's level in the header Gale-Level, and a unique id in Gale-Id.
package kafkasink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/internal/wire/kafkadial"
)

// Config says where and how tuples are produced.
type Config[T any] struct {
	Brokers []string
	// Options configure the client, for example kgo.DialTLSConfig, kgo.SASL and kgo.RecordPartitioner. They must
	// not set a transactional id, nor turn off idempotence.
	Options []kgo.Opt

	Topic string
	// TransactionPrefix is the prefix of the sink's transactional ids, and of the consumer groups in which it
	// records its progress. The default is "gale-". Set it to fit the cluster's ACLs.
	TransactionPrefix string
	// Key, if set, gives a record's key.
	Key func(T) []byte
	// Encode makes a record's value. The default is JSON.
	Encode func(T) ([]byte, error)
	// DeadLetter receives each tuple that can never be produced, such as one that is too large. If it is nil or
	// fails, the epoch fails once its other tuples are produced.
	DeadLetter func(v T, cause error) error
}

// New returns the constructor of the sink.
func New[T any](c Config[T]) func() bolt.Sink[T] {
	c.TransactionPrefix = cmp.Or(c.TransactionPrefix, "gale-")
	return connector.NewSink(func() connector.Target[T, record] {
		return &topic[T]{config: c, budget: largestBudget}
	}, c.DeadLetter)
}

const (
	// largestBudget is the most bytes of a transaction, unless it has only one record.
	largestBudget = 8 << 20
	// overhead is what a record counts besides its key and value.
	overhead = 128
)

type topic[T any] struct {
	config Config[T]
	// options are those of each producer, besides its id.
	options []kgo.Opt
	// producer is nil at first, and after any failure.
	producer *producer
	// budget is the bytes of the next transaction. It adapts, so that a slow link too gets some through in time.
	budget int
}

type record struct {
	key, value []byte
	level      float64
}

type item = connector.Item[record]

func (s *topic[T]) Open(ctx context.Context, t bolt.Task) error {
	if s.config.Topic == "" {
		return errors.New("the Kafka sink needs a Topic")
	}
	// The user's options come later, so they would replace this id.
	id := s.config.TransactionPrefix
	client, err := kafkadial.NewClient(s.config.Brokers, []kgo.Opt{kgo.TransactionalID(id)}, s.config.Options)
	if err != nil {
		return err
	}
	defer client.Close()
	if client.OptValue(kgo.TransactionalID) != id {
		return errors.New("the Kafka sink's Options set a transactional id; set TransactionPrefix instead")
	}
	s.options = producerOptions(s.config.Options, client)

	ctx, cancel := context.WithTimeout(ctx, connector.Patience)
	defer cancel()
	if err := client.Ping(ctx); kafkadial.IsRefusal(err) {
		return fmt.Errorf("connecting to Kafka: %w", err)
	} else if err != nil {
		t.Log.Warn("Kafka cannot be reached yet", "error", err)
	}
	return nil
}

func (s *topic[T]) Timeout() time.Duration { return connector.Patience }

func (s *topic[T]) Close() error {
	s.disconnect()
	return nil
}

func (s *topic[T]) disconnect() {
	if s.producer != nil {
		s.producer.client.Close()
		s.producer = nil
	}
}

func (s *topic[T]) Prepare(v T, level float64) (r record, err error) {
	if r.level = level; s.config.Key != nil {
		r.key = s.config.Key(v)
	}
	r.value, err = connector.Encode(s.config.Encode, v)
	return r, err
}

// Write has one remedy for every failure, be it an outage, a commit with no reply, a rival or a topic that
// was made anew: the next try has a new producer, which learns from Kafka what has been written.
func (s *topic[T]) Write(ctx context.Context, key connector.Key, items []item) error {
	ctx, cancel := context.WithTimeout(ctx, connector.Patience)
	defer cancel()
	id := s.config.TransactionPrefix + key.Writer
	err := s.connect(ctx, id)
	if err == nil {
		err = s.write(ctx, key, items)
	}
	if err != nil {
		s.disconnect()
		return fmt.Errorf("producing to the topic %s, as %q: %w", s.config.Topic, id, err)
	}
	return nil
}

func (s *topic[T]) connect(ctx context.Context, id string) error {
	if s.producer != nil && s.producer.id == id {
		return nil
	}
	s.disconnect()
	client, err := kafkadial.NewClient(s.config.Brokers, s.options, []kgo.Opt{kgo.TransactionalID(id)})
	if err != nil {
		return err
	}
	s.producer = &producer{client: client, id: id, topic: s.config.Topic}
	return s.producer.takeOver(ctx)
}

// write settles the first items: those that were written before, or else a transaction's worth.
func (s *topic[T]) write(ctx context.Context, key connector.Key, items []item) error {
	p := s.producer
	if p.open == nil && !p.written.covers(key.Epoch, items[0].Index) {
		refused, err := s.stage(ctx, key, items)
		if err != nil {
			return err
		}
		// The commit waits for the next call. By then the dead letters have been handed over, which
		// would never happen after a crash that followed the commit.
		if refused > 0 && p.open != nil {
			return nil
		}
	}
	if err := p.commit(ctx); err != nil {
		return err
	}
	for i := 0; i < len(items) && p.written.covers(key.Epoch, items[i].Index); i++ {
		items[i].Written = true
	}
	return nil
}

// stage opens a transaction with as many items as the budget allows, and returns how many were refused.
func (s *topic[T]) stage(ctx context.Context, key connector.Key, items []item) (refused int, err error) {
	n := 1
	for size := items[0].Data.size(); n < len(items) && size+items[n].Data.size() <= s.budget; n++ {
		size += items[n].Data.size()
	}
	began := time.Now()
	refused, err = s.producer.stage(ctx, key, items[:n])
	if took := time.Since(began); err != nil || took > connector.Patience/2 {
		s.budget = max(s.budget/2, overhead)
	} else if took < connector.Patience/4 {
		s.budget = min(s.budget*2, largestBudget)
	}
	return refused, err
}

func (r *record) size() int { return overhead + len(r.key) + len(r.value) }

// CheckMove goes by the user's functions, since all that the sink itself must remember is in Kafka.
func (s *topic[T]) CheckMove() error {
	return cmp.Or(connector.CheckFunc("Key", s.config.Key), connector.CheckFunc("Encode", s.config.Encode))
}
