package natsspout

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/gale-stream/gale/internal/wire/natsdial"
)

// stream is a stream over one connection, with what the spout does to its consumers.
type stream struct {
	jetstream.Stream
	name string
	js   jetstream.JetStream
	conn *natsdial.Conn
	api  string // the prefix of JetStream's subjects
}

func openStream(ctx context.Context, conn *natsdial.Conn, domain, name string) (*stream, error) {
	if version := conn.ConnectedServerVersion(); !canReset(version) {
		return nil, fmt.Errorf("the server runs NATS %s, and the spout needs 2.14 or later", version)
	}
	js, err := conn.JetStream(domain)
	if err != nil {
		return nil, err
	}
	s := &stream{name: name, js: js, conn: conn, api: jetstream.DefaultAPIPrefix}
	if domain != "" {
		s.api = "$JS." + domain + ".API."
	}
	if s.Stream, err = js.Stream(ctx, name); err != nil {
		return nil, err
	}
	s.CachedInfo().Config.AllowDirect = false // so GetMsg asks the leader
	return s, nil
}

func canReset(version string) bool {
	var major, minor int
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	return err != nil || major > 2 || major == 2 && minor >= 14
}

func (s *stream) keeps(policy jetstream.RetentionPolicy) bool {
	return s.CachedInfo().Config.Retention == policy
}

// position returns the sequence below which a consumer has had all acknowledged.
func position(consumer *jetstream.ConsumerInfo) uint64 {
	if consumer.Delivered.Consumer == 0 { // a new one may have no floor yet
		return max(consumer.Delivered.Stream, consumer.AckFloor.Stream) + 1
	}
	return consumer.AckFloor.Stream + 1
}

func subjectsOf(consumer jetstream.ConsumerConfig) []string {
	if consumer.FilterSubject != "" {
		return []string{consumer.FilterSubject}
	}
	return consumer.FilterSubjects
}

// acknowledged returns the cursors of the consumer base, and of those that tasks have made for their shares.
func (s *stream) acknowledged(ctx context.Context, base string) (cursors, error) {
	var all cursors
	names := s.ConsumerNames(ctx)
	var shares []share
	for name := range names.Name() {
		if share, ok := parseShare(name, base); ok {
			shares = append(shares, share)
		}
	}
	if err := names.Err(); err != nil {
		return nil, fmt.Errorf("listing the consumers: %w", err)
	}
	for _, share := range shares {
		consumer, err := s.Consumer(ctx, share.name(base))
		if errors.Is(err, jetstream.ErrConsumerNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		all = all.add(cursor{share, position(consumer.CachedInfo())})
	}
	return all, nil
}

// startKey is in the metadata of the spout's own consumers, with the sequence that they were made to start at.
const startKey = "gale_start"

// siblingStart returns the sequence at which another task of the same division began, or 0, and whether that task
// has acknowledged any message. A task that reaches the stream late must start there too, or it would pass over its
// share unseen.
func (s *stream) siblingStart(ctx context.Context, base string, own share) (first uint64, underWay bool, err error) {
	for i := range own.count {
		consumer, err := s.Consumer(ctx, share{index: i, count: own.count, unordered: own.unordered}.name(base))
		if errors.Is(err, jetstream.ErrConsumerNotFound) {
			continue
		} else if err != nil {
			return 0, false, err
		}
		info := consumer.CachedInfo()
		first, _ = strconv.ParseUint(info.Config.Metadata[startKey], 10, 64) // which is 0 if the user made it
		return first, info.AckFloor.Consumer > 0, nil
	}
	return 0, false, nil
}

// sequenceOf returns the sequence at which a start lies now.
func (s *stream) sequenceOf(ctx context.Context, start Start) (uint64, error) {
	state := s.CachedInfo().State
	switch {
	case s.keeps(jetstream.WorkQueuePolicy):
		return 1, nil
	case start.newest:
		return state.LastSeq + 1, nil
	case start.time.IsZero():
		return max(start.sequence, 1), nil
	}
	probe, err := s.probe(ctx, jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &start.time})
	if err != nil {
		return 0, err
	}
	return position(probe), nil
}

// ackWait is that of the spout's own consumers. Gale bounds what is uncommitted, and asks for redelivery when it needs it.
const ackWait = 24 * time.Hour

// createDurable creates a consumer that delivers what like does, from the sequence next.
func (s *stream) createDurable(ctx context.Context, name string, like jetstream.ConsumerConfig, next uint64) (jetstream.Consumer, error) {
	config := s.from(next, like)
	config.Durable, config.AckPolicy, config.AckWait, config.MaxAckPending = name, jetstream.AckAllPolicy, ackWait, -1
	config.Metadata = map[string]string{startKey: strconv.FormatUint(next, 10)}
	if limit := s.CachedInfo().Config.ConsumerLimits.MaxAckPending; limit > 0 {
		config.MaxAckPending = limit
	}
	if s.keeps(jetstream.WorkQueuePolicy) { // which allows no other kind
		config.AckPolicy, config.DeliverPolicy, config.OptStartSeq = jetstream.AckExplicitPolicy, jetstream.DeliverAllPolicy, 0
	}
	return s.CreateConsumer(ctx, config)
}

// createTemporary creates a consumer that takes no acknowledgements, and that the server removes once it is unused.
func (s *stream) createTemporary(ctx context.Context, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	config.AckPolicy, config.MemoryStorage = jetstream.AckNonePolicy, true
	config.InactiveThreshold = within(time.Minute, s.CachedInfo().Config.ConsumerLimits.InactiveThreshold)
	consumer, err := s.CreateConsumer(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("creating a temporary consumer: %w", err)
	}
	return consumer, nil
}

// from returns the configuration of a consumer that delivers what like does, from the sequence next.
func (s *stream) from(next uint64, like jetstream.ConsumerConfig) jetstream.ConsumerConfig {
	config := jetstream.ConsumerConfig{FilterSubjects: subjectsOf(like), HeadersOnly: like.HeadersOnly}
	if next > max(s.CachedInfo().State.FirstSeq, 1) {
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, next
	}
	return config
}

// rewind winds a consumer back to its first unacknowledged message, or to the sequence next if that is earlier.
// Winding it forward would acknowledge what may not have committed. If the consumer's DeliverPolicy does not
// let it go that far, the error is [jetstream.ErrConsumerInvalidReset].
func (s *stream) rewind(ctx context.Context, consumer jetstream.Consumer, next uint64) (*feed, error) {
	name, next := consumer.CachedInfo().Name, max(next, s.CachedInfo().State.FirstSeq)
	reset, err := s.ResetConsumer(ctx, name)
	if err == nil && next < reset.ResetSeq {
		reset, err = s.ResetConsumerToSequence(ctx, name, next)
	}
	if err != nil {
		return nil, fmt.Errorf("rewinding the consumer: %w", err)
	}
	return s.newFeed(consumer, reset.ConsumerInfo)
}

// advance acknowledges all below the sequence next, for a consumer that nothing reads from. It is not for work queues.
func (s *stream) advance(ctx context.Context, name string, next uint64) error {
	request, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	consumer, err := s.Consumer(request, name)
	if err != nil || position(consumer.CachedInfo()) >= next {
		return err
	}
	_, err = s.ResetConsumerToSequence(request, name, next)
	if !errors.Is(err, jetstream.ErrConsumerInvalidReset) {
		return err
	}

	// Under its DeliverPolicy, it moves only by delivering.
	f, err := s.rewind(request, consumer, next)
	if err != nil {
		return err
	}
	defer f.close()
	for f.unread > 0 && f.reached < next {
		if f.idle() {
			return fmt.Errorf("the consumer %q delivers nothing: %w", name, nats.ErrTimeout)
		}
		if f.pull.state != open {
			if err := f.ask(pullWait); err != nil {
				return err
			}
		}
		if _, err := f.receive(ctx, nil); err != nil {
			return err
		}
		if err := f.acknowledge(ctx, next); err != nil {
			return err
		}
	}
	return nil
}

// holes returns how many messages have been deleted from the stream's middle, from the sequence next on. Those that
// are published while it counts may hide as many holes. If any show, those are added to the count.
func (s *stream) holes(ctx context.Context, next uint64) (uint64, error) {
	before := s.CachedInfo().State
	next = max(next, before.FirstSeq)
	if before.NumDeleted == 0 || next > before.LastSeq {
		return 0, nil
	}
	probe, err := s.probe(ctx, s.from(next, jetstream.ConsumerConfig{}))
	if err != nil || probe.NumPending >= before.LastSeq+1-next {
		return 0, err
	}
	after, err := s.js.Stream(ctx, s.name)
	if err != nil {
		return 0, err
	}
	return max(before.LastSeq, after.CachedInfo().State.LastSeq) + 1 - next - probe.NumPending, nil
}

// probe returns the state in which a consumer would begin.
func (s *stream) probe(ctx context.Context, config jetstream.ConsumerConfig) (*jetstream.ConsumerInfo, error) {
	consumer, err := s.createTemporary(ctx, config)
	if err != nil {
		return nil, err
	}
	return consumer.CachedInfo(), s.DeleteConsumer(ctx, consumer.CachedInfo().Name)
}

// holds reports whether the stream has a message of the subjects, or of any if there are none, from the sequence next on.
// It asks the stream's leader. A consumer knows only its own replica, which may lag.
func (s *stream) holds(ctx context.Context, subjects []string, next uint64) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if len(subjects) == 0 {
		subjects = []string{">"}
	}
	for _, subject := range subjects {
		_, err := s.GetMsg(ctx, next, jetstream.WithGetMsgSubject(subject))
		if !errors.Is(err, jetstream.ErrMsgNotFound) {
			return err == nil, err
		}
	}
	return false, nil
}

// retire tidies up after the earlier divisions of a stream, now that it is read in shares like own. It deletes
// their consumers once all tasks are past them, and keeps the consumer base at the hindmost task. Left as they
// were, those would hold messages in a stream with interest retention. It reports whether nothing is left to do.
func (s *stream) retire(ctx context.Context, base string, own share) (done bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	all, err := s.acknowledged(ctx, base)
	hindmost, complete := all.hindmost(own)
	if err != nil || !complete {
		return false, err
	}
	left := len(all) - own.count
	for _, old := range all.overtaken(own) {
		if old == whole {
			err = s.advance(ctx, base, hindmost.next)
		} else {
			err = s.DeleteConsumer(ctx, old.name(base))
			left--
		}
		if err != nil {
			return false, err
		}
	}
	return left == 0, nil
}
