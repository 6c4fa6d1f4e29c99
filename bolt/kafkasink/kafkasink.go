// Package kafkasink produces tuples to a Kafka topic, with franz-go.
//
// It writes at the end of each epoch, and at least once. A record has its tuple's level in the header
// Gale-Level. Its header Gale-Id is the same if a shadowed sink produces it again after a crash.
package kafkasink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/internal/kafkadial"
)

// Config says where and how tuples are produced.
type Config[T any] struct {
	Brokers []string
	// Options are the client's, such as kgo.DialTLSConfig, kgo.SASL and kgo.RecordPartitioner.
	Options []kgo.Opt

	Topic string
	// Key, if set, gives a record's key.
	Key func(T) []byte
	// Encode makes a record's value. The default is JSON.
	Encode func(T) ([]byte, error)
	// DeadLetter is given each tuple that can never be produced, such as one that is too large. If it
	// is nil or fails, the epoch is spoiled once its other tuples are produced.
	DeadLetter func(v T, cause error) error
}

// New returns the constructor of the sink.
func New[T any](c Config[T]) func() bolt.Sink[T] {
	return connector.NewSink(func() connector.Target[T, record] { return &topic[T]{config: c} }, c.DeadLetter)
}

// window is the most records that the client holds.
const window = 8192

type topic[T any] struct {
	config Config[T]
	client *kgo.Client
}

// record is a tuple on its way. Once the client has it, it stays there however long the broker is
// down: only the client can send it again without a duplicate.
type record struct {
	key, value []byte
	level      float64
	outcome    chan error // nil unless the client has it
}

func (s *topic[T]) Open(ctx context.Context, t bolt.Task) (err error) {
	if s.config.Topic == "" {
		return errors.New("the Kafka sink needs a Topic")
	}
	s.client, err = kafkadial.NewClient(s.config.Brokers, s.config.Options,
		[]kgo.Opt{kgo.MaxBufferedRecords(2 * window), kgo.MaxBufferedBytes(0)})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, connector.Patience)
	defer cancel()
	if err := s.client.Ping(ctx); kafkadial.IsRefusal(err) {
		s.client.Close()
		return fmt.Errorf("connecting to Kafka: %w", err)
	} else if err != nil {
		t.Log.Warn("Kafka cannot be reached yet", "error", err)
	}
	return nil
}

func (s *topic[T]) Timeout() time.Duration { return connector.Patience }

func (s *topic[T]) Close() error {
	s.client.Close()
	return nil
}

func (s *topic[T]) Prepare(v T, level float64) (r record, err error) {
	if r.level = level; s.config.Key != nil {
		r.key = s.config.Key(v)
	}
	r.value, err = connector.Encode(s.config.Encode, v)
	return r, err
}

func (s *topic[T]) Write(ctx context.Context, key connector.Key, items []connector.Item[record]) error {
	ctx, cancel := context.WithTimeout(ctx, connector.Patience)
	defer cancel()
	for batch := range slices.Chunk(items, window) {
		if err := s.produce(ctx, key, batch); err != nil {
			return fmt.Errorf("producing to the topic %s: %w", s.config.Topic, err)
		}
	}
	return nil
}

// produce settles a batch. A broker refuses records in bulk, so each that is refused is tried again
// alone before it is blamed.
func (s *topic[T]) produce(ctx context.Context, key connector.Key, batch []connector.Item[record]) (failure error) {
	for i := range batch {
		if batch[i].Data.outcome == nil {
			s.send(key, &batch[i])
		}
	}
	if err := s.client.Flush(ctx); err != nil {
		return fmt.Errorf("no broker has answered: %w", err)
	}
	for i := range batch {
		item := &batch[i]
		err := <-item.Data.outcome
		item.Data.outcome = nil
		switch {
		case err == nil:
			item.Written = true
		case !blamesRecord(err):
			failure = cmp.Or(failure, err)
		case len(batch) == 1:
			item.Refused = err
		case failure == nil:
			failure = s.produce(ctx, key, batch[i:i+1])
		}
	}
	return failure
}

func (s *topic[T]) send(key connector.Key, item *connector.Item[record]) {
	outcome := make(chan error, 1)
	item.Data.outcome = outcome
	s.client.TryProduce(context.Background(), &kgo.Record{
		Topic: s.config.Topic, Key: item.Data.key, Value: item.Data.value,
		Headers: []kgo.RecordHeader{
			{Key: connector.LevelHeader, Value: []byte(connector.FormatLevel(item.Data.level))},
			{Key: connector.IDHeader, Value: []byte(key.ID(item.Index))},
		},
	}, func(_ *kgo.Record, err error) { outcome <- err })
}

func blamesRecord(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) || errors.Is(err, kerr.InvalidRecord)
}
