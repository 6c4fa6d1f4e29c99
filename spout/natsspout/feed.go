package natsspout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sort"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/gale-stream/gale/internal/wire/natsdial"
)

// A pull waits for messages this long, or briefly if the spout is to stop at the end.
const (
	pullWait      = time.Second
	briefPullWait = 50 * time.Millisecond
	pullBytes     = 16 << 20
)

var errGap = errors.New("a delivery went missing, or something else reads from the consumer")

// feed is an unbroken run of deliveries from a consumer that is new or has just been reset. After any error
// it is dropped for a new one. acknowledge may overlap the other methods.
//
// It pulls without the client's Fetch, which takes a stored message that has a header "Status" and no data
// for a status of the server's. The two differ in that only a delivery has a subject to acknowledge to.
type feed struct {
	conn     *natsdial.Conn
	consumer jetstream.Consumer
	name     string
	config   jetstream.ConsumerConfig
	subject  string // takes the pulls
	inbox    string
	replies  chan *nats.Msg
	listener *nats.Subscription

	pulls      int
	pull       pull
	deliveries uint64
	reached    uint64 // all below this sequence has been delivered
	unread     uint64

	acknowledging sync.Mutex

	mu       sync.Mutex
	receipts []receipt // unacknowledged, in order
}

// pull is a request for messages. The exported fields count down as those come.
type pull struct {
	Batch    int           `json:"batch"`
	MaxBytes int           `json:"max_bytes"`
	Expires  time.Duration `json:"expires"`

	reply    string
	sent     time.Time
	state    pullState
	answered bool
}

type pullState int

const (
	filled pullState = iota
	open
	expired
)

// delivery is a message, and how many the consumer had after it.
type delivery struct {
	Message
	pending uint64
}

type receipt struct {
	sequence uint64
	reply    string
}

// newFeed listens to a consumer that has delivered nothing yet, and whose state is at.
func (s *stream) newFeed(consumer jetstream.Consumer, at *jetstream.ConsumerInfo) (_ *feed, err error) {
	f := &feed{
		conn: s.conn, consumer: consumer, name: at.Name, config: at.Config, reached: position(at), unread: at.NumPending,
		subject: s.api + "CONSUMER.MSG.NEXT." + at.Stream + "." + at.Name,
		inbox:   s.conn.NewInbox(),
		replies: make(chan *nats.Msg, perCall+2), // with the statuses that end this pull and the one before
	}
	f.listener, err = s.conn.ChanSubscribe(f.inbox+".*", f.replies)
	return f, err
}

func (f *feed) close() { _ = f.listener.Unsubscribe() } // fails only if the connection has closed

// ask sends a pull for as much as the consumer's own limits allow. None may be open.
func (f *feed) ask(wait time.Duration) error {
	f.pulls++
	f.pull = pull{
		Batch:    within(perCall, f.config.MaxRequestBatch),
		MaxBytes: within(max(pullBytes, 2*int(f.conn.MaxPayload())), f.config.MaxRequestMaxBytes),
		Expires:  within(wait, f.config.MaxRequestExpires),
		reply:    f.inbox + "." + strconv.Itoa(f.pulls), sent: time.Now(), state: open,
	}
	request, err := json.Marshal(f.pull)
	if err != nil {
		return err
	}
	return f.conn.PublishRequest(f.subject, f.pull.reply, request)
}

func within[N int | time.Duration](n, limit N) N {
	if limit > 0 {
		return min(n, limit)
	}
	return n
}

// justExpired reports whether the last pull was waiting, with nothing left to read, until a moment ago.
func (f *feed) justExpired() bool {
	const moment = 250 * time.Millisecond
	return f.pull.state == expired && f.unread == 0 && time.Since(f.pull.sent) < f.pull.Expires+moment
}

// idle reports whether the last pull has expired, and brought nothing.
func (f *feed) idle() bool { return f.pull.state == expired && !f.pull.answered }

// receive waits for a reply to the open pull, and appends all the new messages that are at hand.
func (f *feed) receive(ctx context.Context, batch []delivery) (_ []delivery, err error) {
	select {
	case m := <-f.replies:
		batch, err = f.take(m, batch)
	case <-time.After(f.pull.Expires + patience):
		err = fmt.Errorf("the consumer does not answer: %w", nats.ErrTimeout)
	case <-f.conn.Lost:
		err = f.conn.Cause()
	case <-ctx.Done():
		err = ctx.Err()
	}
	for err == nil && f.pull.state == open && len(f.replies) > 0 {
		batch, err = f.take(<-f.replies, batch)
	}
	return batch, err
}

func (f *feed) take(m *nats.Msg, batch []delivery) ([]delivery, error) {
	if m.Reply == "" {
		return batch, f.heed(m)
	}
	meta, err := m.Metadata()
	if err != nil {
		return nil, err
	}
	f.deliveries++
	if meta.Sequence.Consumer != f.deliveries {
		return nil, errGap
	}
	p := &f.pull
	p.Batch, p.MaxBytes, p.answered = p.Batch-1, p.MaxBytes-m.Size(), true
	if p.Batch == 0 || p.MaxBytes <= 0 {
		p.state = filled
	}
	f.unread = meta.NumPending
	sequence := meta.Sequence.Stream
	if sequence < f.reached { // it comes again, because its commit takes longer than AckWait
		return batch, nil
	}
	f.reached = sequence + 1
	if f.config.AckPolicy != jetstream.AckNonePolicy {
		f.mu.Lock()
		f.receipts = append(f.receipts, receipt{sequence, m.Reply})
		f.mu.Unlock()
	}
	message := Message{Subject: m.Subject, Header: m.Header, Data: m.Data, Time: meta.Timestamp, Sequence: sequence}
	return append(batch, delivery{message, meta.NumPending}), nil
}

// heed deals with a status from the server.
func (f *feed) heed(m *nats.Msg) error {
	switch status := m.Header.Get("Status"); {
	case m.Subject != f.pull.reply: // of a pull that was filled
	case status == "408":
		f.pull.state = expired
	case f.pull.answered && m.Header.Get("Nats-Pending-Bytes") != "": // the next message does not fit
		f.pull.state = filled
	default:
		return fmt.Errorf("the server answers a pull with status %s %s", status, m.Header.Get("Description"))
	}
	return nil
}

// recount asks after an idle consumer, since no gap shows when it is the last deliveries that were lost.
func (f *feed) recount(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	info, err := f.consumer.Info(ctx)
	if err != nil {
		return err
	}
	if info.Delivered.Consumer != f.deliveries {
		return errGap
	}
	f.unread = info.NumPending
	return nil
}

// acknowledge acknowledges the deliveries below the sequence next.
func (f *feed) acknowledge(ctx context.Context, next uint64) error {
	f.acknowledging.Lock()
	defer f.acknowledging.Unlock()
	f.mu.Lock()
	done := f.receipts[:sort.Search(len(f.receipts), func(i int) bool { return f.receipts[i].sequence >= next })]
	f.mu.Unlock()
	if len(done) == 0 {
		return nil
	}
	if err := f.send(ctx, done); err != nil {
		return fmt.Errorf("acknowledging to JetStream: %w", err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.receipts = f.receipts[len(done):]
	return nil
}

func (f *feed) send(ctx context.Context, done []receipt) error {
	ack, last := []byte("+ACK"), len(done)-1
	for i := 0; f.config.AckPolicy == jetstream.AckExplicitPolicy && i < last; i++ {
		if err := f.conn.Publish(done[i].reply, ack); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err := f.conn.RequestWithContext(ctx, done[last].reply, ack)
	return err
}
