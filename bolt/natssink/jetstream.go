package natssink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/connector"
)

// JetStream returns the constructor of a sink that publishes each epoch to the stream that captures the subject,
// and waits until the stream has stored it.
//
// A shadowed sink writes exactly once. Within the stream's duplicate window, the stream drops repeats. After that,
// the sink searches the stream for its earlier messages before it publishes again. To do so it records its epochs
// in the stream GALE_EPOCHS_V1, which it creates.
func JetStream[T any](c Config[T]) func() bolt.Sink[T] {
	return connector.NewSink(func() connector.Target[T, *nats.Msg] { return &stream[T]{client: client[T]{config: c}} }, c.DeadLetter)
}

// window is the most messages that await their acknowledgement.
const window = 1024

// The server's errors for a message and a header that are larger than a stream takes.
const (
	messageTooLarge jetstream.ErrorCode = 10054
	headerTooLarge  jetstream.ErrorCode = 10097
)

type stream[T any] struct {
	client[T]
	journal journal
}

func (s *stream[T]) Open(ctx context.Context, t bolt.Task) error {
	s.journal = journal{log: t.Log, subjects: []string{s.config.Subject}}
	if s.config.Tokens != nil {
		s.journal.subjects = append(s.journal.subjects, s.config.Subject+".>")
	}
	return s.client.Open(ctx, t)
}

func (s *stream[T]) Prepare(v T, level float64) (*nats.Msg, error) { return s.config.message(v, level) }

func (s *stream[T]) Write(ctx context.Context, key connector.Key, items []connector.Item[*nats.Msg]) error {
	if err := s.connect(); err != nil {
		return err
	}
	js, err := jetstream.New(s.conn.Conn)
	if err != nil {
		return err
	}
	defer js.CleanupPublisher()
	ctx, cancel := context.WithTimeout(ctx, connector.Patience)
	defer cancel()
	if !s.config.PublishOnly {
		if err := s.journal.prepare(ctx, js, key, items); err != nil {
			return fmt.Errorf("recording the epochs published under %s (set PublishOnly to keep no such record): %w", s.config.Subject, s.conn.Explain(err))
		}
	}
	for batch := range slices.Chunk(items, window) {
		if err := s.publish(ctx, js, key, batch); err != nil {
			return fmt.Errorf("publishing to JetStream under %s: %w", s.config.Subject, err)
		}
	}
	// Were an epoch with dead letters recorded as done, a crash before they are handed over would lose them.
	if s.config.PublishOnly || slices.ContainsFunc(items, func(item connector.Item[*nats.Msg]) bool { return item.Refused != nil }) {
		return nil
	}
	return s.journal.finish(ctx, js, key.Epoch)
}

// publish sends a batch, and settles each message that the server answers for.
func (s *stream[T]) publish(ctx context.Context, js jetstream.JetStream, key connector.Key, batch []connector.Item[*nats.Msg]) (failure error) {
	acks := make([]jetstream.PubAckFuture, len(batch))
	for i := range batch {
		if batch[i].Written {
			continue
		}
		m := *batch[i].Data // which the client changes, and goes on reading
		m.Header = nats.Header{jetstream.MsgIDHeader: {key.ID(batch[i].Index)}, connector.LevelHeader: m.Header[connector.LevelHeader]}
		// The client's own retries would put messages out of order.
		ack, err := js.PublishMsgAsync(&m, jetstream.WithRetryAttempts(0))
		acks[i] = ack
		if blamesMessage(err) {
			batch[i].Refused = err
		} else if err != nil {
			return err
		}
	}
	denied, err := s.flush(ctx)
	if err != nil {
		return err
	}
	for i, ack := range acks {
		item := &batch[i]
		if item.Written {
			continue
		}
		item.Refused = cmp.Or(item.Refused, denied[item.Data.Subject])
		if item.Refused != nil {
			continue
		}
		select {
		case <-ack.Ok():
			item.Written = true
		case err := <-ack.Err():
			if e, ok := errors.AsType[*jetstream.APIError](err); ok && (e.ErrorCode == messageTooLarge || e.ErrorCode == headerTooLarge) {
				item.Refused = err
			} else {
				failure = cmp.Or(failure, err)
			}
		case <-s.conn.Lost:
			return s.conn.Cause()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return failure
}
