package natsspout

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// session is a task's reading over one connection. After any error it is dropped for a new one.
// commit and close may overlap read.
type session struct {
	stream    *stream
	partition string
	share     share
	base      string // the configured consumer
	// durable names the consumer that is acknowledged. The feed is from that one, unless aside is set:
	// then it is from a temporary consumer.
	durable string
	feed    *feed
	aside   bool
	wait    time.Duration
	// caughtUp is closed once the feed has delivered all that the task had got past before the session.
	caughtUp chan struct{}

	// info is the latest of the stream, and settled is the latest from before the current pull.
	info, settled *jetstream.StreamInfo
	// end was the stream's last sequence when the session began.
	end   uint64
	gaps  gaps
	batch []delivery
}

// sessionPlan says which consumer a session is for, and how it is used.
type sessionPlan struct {
	consumer string
	subjects []string
	// committed is the sequence at which the durable consumer starts, if it has to be created.
	committed    uint64
	commitsAtEnd bool
	stopAtEnd    bool
	log          *slog.Logger
}

// open starts a session that delivers all from a task's progress on, and perhaps some from before it.
func (p sessionPlan) open(ctx context.Context, st *stream, at *progress) (*session, error) {
	durable, err := p.durable(ctx, st, at.share)
	if err != nil {
		return nil, err
	}
	info, config := st.CachedInfo(), durable.CachedInfo().Config
	s := &session{
		stream: st, partition: at.name(st.name), share: at.share, base: p.consumer, durable: at.name(p.consumer),
		wait: pullWait, caughtUp: make(chan struct{}),
		info: info, end: info.State.LastSeq, gaps: gaps{filtered: len(subjectsOf(config)) > 0, maxPayload: st.conn.MaxPayload()},
	}
	if p.stopAtEnd {
		s.wait = briefPullWait
	}
	if s.feed, err = p.directFeed(ctx, st, durable, at.next); err != nil {
		return nil, err
	}
	if s.feed == nil {
		temporary, err := st.createTemporary(ctx, st.from(at.next, config))
		if err != nil {
			return nil, err
		}
		s.aside = true
		if s.feed, err = st.newFeed(temporary, temporary.CachedInfo()); err != nil {
			return nil, err
		}
	}
	if s.feed.config.DeliverPolicy == jetstream.DeliverLastPerSubjectPolicy { // which passes over the others on purpose
		at.note.Sparse = s.end
	}
	if s.feed.reached >= at.next {
		s.gaps.announce(s.feed.unread, 0)
	}
	if at.fresh {
		if err := s.look(ctx); err != nil {
			return nil, err
		}
		s.gaps.excuse(at.next, s.info.State.LastSeq+1)
		at.fresh = false
	} else if s.gaps.filtered && st.keeps(jetstream.LimitsPolicy) { // elsewhere, acknowledgements make holes all the time
		if s.gaps.holes, err = st.holes(ctx, max(at.next, at.note.Sparse+1)); err != nil {
			return nil, err
		}
	}
	s.noteCatchUp(at.next)
	return s, nil
}

// durable returns the consumer of a share, which it creates if need be. The configured consumer, which
// the user may have made, is the model of the others.
func (p sessionPlan) durable(ctx context.Context, st *stream, at share) (jetstream.Consumer, error) {
	like := jetstream.ConsumerConfig{FilterSubjects: p.subjects}
	var consumer jetstream.Consumer
	for _, name := range slices.Compact([]string{p.consumer, at.name(p.consumer)}) {
		var err error
		consumer, err = st.Consumer(ctx, name)
		if errors.Is(err, jetstream.ErrConsumerNotFound) {
			consumer = nil
			continue
		} else if err != nil {
			return nil, err
		}
		if err := fits(consumer.CachedInfo().Config, subjectsOf(like)); err != nil {
			return nil, fmt.Errorf("%q %w", name, err)
		}
		like = consumer.CachedInfo().Config
	}
	if consumer != nil {
		return consumer, nil
	}
	return st.createDurable(ctx, at.name(p.consumer), like, p.committed)
}

// fits checks a consumer that exists. With no subjects, any of its own will do.
func fits(config jetstream.ConsumerConfig, subjects []string) error {
	sorted := func(s []string) []string { return slices.Sorted(slices.Values(s)) }
	switch has := subjectsOf(config); {
	case config.AckPolicy != jetstream.AckAllPolicy && config.AckPolicy != jetstream.AckExplicitPolicy:
		return errors.New("takes no acknowledgements; name another consumer, which the spout will create")
	case len(subjects) > 0 && !slices.Equal(sorted(has), sorted(subjects)):
		return fmt.Errorf("has the subjects %q, not %q; change it, or name another consumer", has, subjects)
	}
	return nil
}

// directFeed returns a feed of the durable consumer, or nil if that cannot deliver all from the sequence next on.
func (p sessionPlan) directFeed(ctx context.Context, st *stream, durable jetstream.Consumer, next uint64) (*feed, error) {
	info := durable.CachedInfo()
	c := info.Config
	switch {
	case p.commitsAtEnd && !st.keeps(jetstream.WorkQueuePolicy): // the whole input would be pending
		return nil, nil
	case p.commitsAtEnd && (c.MaxAckPending > 0 || c.MaxDeliver > 0 || c.AckWait < ackWait):
		return nil, hopeless{fmt.Errorf("a run that stores no checkpoints acknowledges only at its end, and the consumer of a work queue cannot wait "+
			"for that with MaxAckPending %d, MaxDeliver %d and AckWait %v; run with --state, or set those to -1, -1 and %v",
			c.MaxAckPending, c.MaxDeliver, c.AckWait, ackWait)}
	case c.DeliverPolicy == jetstream.DeliverLastPerSubjectPolicy && (info.Delivered.Consumer > 0 || next != position(info)):
		return nil, nil // after a reset it would skip to each subject's last message again
	case c.MaxAckPending > 0 && c.MaxAckPending < 100_000:
		p.log.Warn("the consumer's MaxAckPending limits how many messages are read in an epoch", "limit", c.MaxAckPending)
	}
	f, err := st.rewind(ctx, durable, next)
	if errors.Is(err, jetstream.ErrConsumerInvalidReset) {
		return nil, nil
	}
	return f, err
}

// read waits a while for messages, and returns those at hand, which are good until the next call. If it
// finds that none is left, it returns as passed the stream at a time up to which all has been delivered.
func (s *session) read(ctx context.Context, p *progress) (batch []delivery, passed *jetstream.StreamInfo, err error) {
	f, ambiguous := s.feed, s.gaps.ambiguous(p.next, p.note)
	if f.pull.state != open {
		if err := s.ask(ctx, ambiguous); err != nil {
			return nil, nil, err
		}
	}
	behind := f.unread > 0
	clear(s.batch)
	if s.batch, err = f.receive(ctx, s.batch[:0]); err != nil {
		return nil, nil, err
	}
	// Retention can overtake an open pull too, whenever the consumer falls behind. Its count of pending
	// messages may lag then, so several deliveries at once are a sign as well.
	if ambiguous && len(s.batch) > 0 && (behind || len(s.batch) > 1 || s.batch[0].pending > 0) {
		if err := s.look(ctx); err != nil {
			return nil, nil, err
		}
		s.gaps.oldest = s.info.State.FirstSeq
	}
	if f.idle() {
		passed, err = s.passed(ctx, p.next)
	}
	s.noteCatchUp(p.next)
	return s.batch, passed, err
}

// passed returns the stream as it was before an idle pull, if it went on past the sequence next with nothing to deliver.
func (s *session) passed(ctx context.Context, next uint64) (*jetstream.StreamInfo, error) {
	if err := s.feed.recount(ctx); err != nil || s.feed.unread > 0 || s.settled.State.LastSeq < next {
		return nil, err
	}
	if more, err := s.stream.holds(ctx, subjectsOf(s.feed.config), next); more || err != nil {
		return nil, err
	}
	return s.settled, nil
}

// ask sends the next pull. What the stream removes while one waits idly was of other subjects, so
// the stream's start matters here only if the reader has been away.
func (s *session) ask(ctx context.Context, ambiguous bool) error {
	f := s.feed
	away, busy := !f.justExpired(), f.pull.state == filled && f.deliveries > 0
	s.settled = s.info
	if err := f.ask(s.wait); err != nil || busy && !ambiguous {
		return err
	}
	if err := s.look(ctx); err != nil {
		return err
	}
	if away {
		s.gaps.oldest = s.info.State.FirstSeq
	}
	return nil
}

// look renews info.
func (s *session) look(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	latest, err := s.stream.js.Stream(ctx, s.stream.name) // Info would replace what openStream has cached
	if err != nil {
		return err
	}
	info := latest.CachedInfo()
	if !info.Created.Equal(s.info.Created) {
		return errors.New("the stream has been replaced")
	}
	s.info = info
	return nil
}

func (s *session) noteCatchUp(next uint64) {
	if !s.hasCaughtUp() && (s.feed.reached >= next || s.feed.unread == 0) {
		close(s.caughtUp)
	}
}

func (s *session) hasCaughtUp() bool {
	select {
	case <-s.caughtUp:
		return true
	default:
		return false
	}
}

// commit acknowledges all below the sequence next.
func (s *session) commit(ctx context.Context, next uint64) error {
	if s.aside {
		err := s.stream.advance(ctx, s.durable, next)
		if errors.Is(err, jetstream.ErrConsumerNotFound) { // with no pulls, nothing else would notice
			_, err = s.stream.createDurable(ctx, s.durable, s.feed.config, next)
		}
		return err
	}
	if err := s.feed.acknowledge(ctx, next); err != nil {
		return err
	}
	select {
	case <-s.caughtUp:
		return s.feed.acknowledge(ctx, next)
	case <-s.stream.conn.Lost:
		return s.stream.conn.Cause()
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(patience):
		return errors.New("JetStream has not yet redelivered all the messages that are to be acknowledged")
	}
}

// retire calls [stream.retire] every second, until it is done or the connection ends.
func (s *session) retire(log *slog.Logger) {
	for warned := false; ; {
		done, err := s.stream.retire(context.Background(), s.base, s.share)
		if done || s.stream.conn.IsClosed() {
			return
		}
		if err != nil && !warned {
			log.Warn("the consumers of an earlier parallelism cannot be cleaned up yet", "error", err)
			warned = true
		}
		select {
		case <-s.stream.conn.Lost:
			return
		case <-time.After(time.Second):
		}
	}
}

// close ends the session. All below the sequence committed is dealt with. What it asks of the server may
// fail without harm.
func (s *session) close(committed uint64) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	// Until the server knows that nobody listens, it serves an open pull, and counts those messages as delivered.
	s.feed.close()
	_ = s.stream.conn.FlushWithContext(ctx)
	switch {
	case s.aside:
		_ = s.stream.DeleteConsumer(ctx, s.feed.name)
	case s.gaps.filtered && committed > 0 && s.stream.keeps(jetstream.LimitsPolicy):
		// Acknowledgements leave the consumer at its last message. A start from there could not tell
		// that what the stream has since removed was of other subjects.
		_, _ = s.stream.ResetConsumerToSequence(ctx, s.durable, committed)
	}
	if committed > 0 { // the last task to end finds all the others' consumers at their ends
		_, _ = s.stream.retire(ctx, s.base, s.share)
	}
	s.stream.conn.Close()
}
