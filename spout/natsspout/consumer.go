package natsspout

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/gale-stream/gale/internal/natsdial"
)

var errPastTheEnd = errors.New("the stream has lost messages or been made anew; start again without the checkpoint")

// startSession connects, and winds the consumer back to its first unacknowledged message, or to next
// if that is earlier. Winding it forward would acknowledge what may not have committed.
func (c *JetStreamConfig[T]) startSession(ctx context.Context, next uint64, log *slog.Logger) (_ *session, err error) {
	conn, err := natsdial.Dial(c.URL, c.Options)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			conn.Close()
			err = fmt.Errorf("stream %q, consumer %q: %w", c.Stream, c.Consumer, err)
		}
	}()
	if version := conn.ConnectedServerVersion(); !canReset(version) {
		return nil, fmt.Errorf("the server runs NATS %s, and the spout needs 2.14 or later", version)
	}
	js, err := conn.JetStream(c.Domain)
	if err != nil {
		return nil, err
	}
	stream, err := js.Stream(ctx, c.Stream)
	if err != nil {
		return nil, err
	}
	info := stream.CachedInfo()
	if next > info.State.LastSeq+1 {
		return nil, fmt.Errorf("the spout has read to sequence %d, but the last is %d: %w", next-1, info.State.LastSeq, errPastTheEnd)
	}
	if next > 0 && next < info.State.FirstSeq && info.Config.Retention == jetstream.LimitsPolicy {
		log.Warn("messages left the stream before they were read", "from", next, "through", info.State.FirstSeq-1)
	}
	consumer, err := stream.Consumer(ctx, c.Consumer)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		consumer, err = stream.CreateConsumer(ctx, c.newConsumer(info, next))
	}
	if err != nil {
		return nil, err
	}
	config := consumer.CachedInfo().Config
	if err := c.fits(config, log); err != nil {
		return nil, err
	}
	reset, err := stream.ResetConsumer(ctx, c.Consumer)
	if err == nil && next > 0 && next < reset.ResetSeq && reset.ResetSeq > info.State.FirstSeq {
		reset, err = stream.ResetConsumerToSequence(ctx, c.Consumer, next)
	}
	if err != nil {
		return nil, fmt.Errorf("winding the consumer back: %w", err)
	}
	return &session{
		conn: conn, consumer: consumer, unread: reset.NumPending,
		ackEach: config.AckPolicy == jetstream.AckExplicitPolicy, reached: reset.ResetSeq,
	}, nil
}

func canReset(version string) bool {
	var major, minor int
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	return err != nil || major > 2 || major == 2 && minor >= 14
}

func (c *JetStreamConfig[T]) newConsumer(stream *jetstream.StreamInfo, next uint64) jetstream.ConsumerConfig {
	config := jetstream.ConsumerConfig{
		Durable: c.Consumer, FilterSubjects: c.Subjects, AckPolicy: jetstream.AckAllPolicy,
		// Gale bounds what is uncommitted, and asks for redelivery when it needs it.
		MaxAckPending: -1, AckWait: 24 * time.Hour,
	}
	if limit := stream.Config.ConsumerLimits.MaxAckPending; limit > 0 {
		config.MaxAckPending = limit
	}
	from := c.Start.sequence
	switch {
	case stream.Config.Retention == jetstream.WorkQueuePolicy: // which allows no other kind
		config.AckPolicy = jetstream.AckExplicitPolicy
		return config
	case next > 0:
		from = next
	case c.Start.newest:
		from = stream.State.LastSeq + 1
	case !c.Start.time.IsZero():
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &c.Start.time
	}
	if from > 0 {
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, from
	}
	return config
}

// fits checks a consumer that the user may have made.
func (c *JetStreamConfig[T]) fits(config jetstream.ConsumerConfig, log *slog.Logger) error {
	subjects := config.FilterSubjects
	if config.FilterSubject != "" {
		subjects = []string{config.FilterSubject}
	}
	sorted := func(s []string) []string { return slices.Sorted(slices.Values(s)) }
	switch {
	case config.AckPolicy != jetstream.AckAllPolicy && config.AckPolicy != jetstream.AckExplicitPolicy:
		return errors.New("the consumer takes no acknowledgements; name another, which the spout will create")
	case len(c.Subjects) > 0 && !slices.Equal(sorted(subjects), sorted(c.Subjects)):
		return fmt.Errorf("the consumer has the subjects %q, not %q; change it, or name another", subjects, c.Subjects)
	case config.MaxAckPending > 0 && config.MaxAckPending < 100_000:
		log.Warn("the consumer's MaxAckPending limits how many messages are read in an epoch", "limit", config.MaxAckPending)
	}
	return nil
}
