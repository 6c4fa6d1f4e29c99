package natsspout

import (
	"context"
	"errors"
	"fmt"
	"sort"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/gale-stream/gale/internal/natsdial"
)

const (
	fetchWait  = time.Second
	fetchBytes = 16 << 20
)

var errGap = errors.New("a delivery went missing, or something else reads from the consumer")

// session is an unbroken run of deliveries from a consumer that has just been wound back. After any
// error it is dropped for a new one. acknowledge may overlap read.
type session struct {
	conn     *natsdial.Conn
	consumer jetstream.Consumer
	ackEach  bool

	batch      jetstream.MessageBatch // being received, or nil
	batchStart uint64                 // deliveries before it
	deliveries uint64
	unread     uint64
	quiet      bool // the last read waited in vain

	acknowledging sync.Mutex

	mu       sync.Mutex
	receipts []receipt // unacknowledged, in order
	reached  uint64    // all below this sequence is delivered or acknowledged
}

type receipt struct {
	sequence uint64
	reply    string
}

// read waits a while for a message, and passes on all that are at hand.
func (s *session) read(ctx context.Context, each func(Message)) (err error) {
	if s.quiet = false; s.batch == nil {
		if s.batch, err = s.fetch(); err != nil {
			return err
		}
		s.batchStart = s.deliveries
	}
	messages := s.batch.Messages()
	for first := true; first || len(messages) > 0; first = false {
		select {
		case m, open := <-messages:
			if !open {
				return s.endBatch(ctx)
			}
			if err := s.receive(m, each); err != nil {
				return err
			}
		case <-s.conn.Lost:
			return s.conn.Cause()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// fetch asks for as much as the consumer's own limits allow.
func (s *session) fetch() (jetstream.MessageBatch, error) {
	config := s.consumer.CachedInfo().Config
	wait, size := within(fetchWait, config.MaxRequestExpires), max(fetchBytes, 2*int(s.conn.MaxPayload()))
	return s.consumer.Fetch(within(perCall, config.MaxRequestBatch),
		jetstream.FetchMaxWait(wait), jetstream.FetchMaxBytes(within(size, config.MaxRequestMaxBytes)))
}

func within[N int | time.Duration](n, limit N) N {
	if limit > 0 {
		return min(n, limit)
	}
	return n
}

func (s *session) receive(m jetstream.Msg, each func(Message)) error {
	meta, err := m.Metadata()
	if err != nil {
		return err
	}
	if s.deliveries++; meta.Sequence.Consumer != s.deliveries {
		return errGap
	}
	s.unread = meta.NumPending
	sequence := meta.Sequence.Stream
	s.mu.Lock()
	if sequence >= s.reached { // or else it comes again, because its commit took longer than AckWait
		s.receipts, s.reached = append(s.receipts, receipt{sequence, m.Reply()}), sequence+1
	}
	s.mu.Unlock()
	each(Message{Subject: m.Subject(), Header: m.Headers(), Data: m.Data(), Time: meta.Timestamp, Sequence: sequence})
	return nil
}

// endBatch asks after a consumer that has gone quiet, since no gap shows when it is the last
// deliveries that were lost.
func (s *session) endBatch(ctx context.Context) error {
	err := s.batch.Error()
	if s.batch = nil; err != nil || s.deliveries > s.batchStart {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	info, err := s.consumer.Info(ctx)
	if err != nil {
		return err
	}
	if info.Delivered.Consumer != s.deliveries {
		return errGap
	}
	if s.quiet, s.unread = true, info.NumPending; s.unread == 0 {
		s.mu.Lock()
		s.reached = max(s.reached, info.Delivered.Stream+1)
		s.mu.Unlock()
	}
	return nil
}

// acknowledge tells the server that all below the sequence next is done with, and reports whether
// this session has delivered all of that.
func (s *session) acknowledge(ctx context.Context, next uint64) (all bool, err error) {
	s.acknowledging.Lock()
	defer s.acknowledging.Unlock()
	s.mu.Lock()
	done := s.receipts[:sort.Search(len(s.receipts), func(i int) bool { return s.receipts[i].sequence >= next })]
	reached := s.reached
	s.mu.Unlock()
	if len(done) > 0 {
		if err := s.send(ctx, done); err != nil {
			return false, fmt.Errorf("acknowledging to JetStream: %w", err)
		}
		s.mu.Lock()
		s.receipts = s.receipts[len(done):]
		s.mu.Unlock()
	}
	return reached >= next, nil
}

func (s *session) send(ctx context.Context, done []receipt) error {
	ack, last := []byte("+ACK"), len(done)-1
	for i := 0; s.ackEach && i < last; i++ {
		if err := s.conn.Publish(done[i].reply, ack); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err := s.conn.RequestWithContext(ctx, done[last].reply, ack)
	return err
}
