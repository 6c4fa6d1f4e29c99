package control

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// Letter carries one value of an outbox from a worker to the submitter.
type Letter struct {
	From WorkerID `json:"from"`
	// Number counts the worker's letters from 1.
	Number uint64 `json:"number"`
	Outbox string `json:"outbox"`
	Value  []byte `json:"value"`
}

// Validate checks the sender, whose id becomes the subject of the receipt.
func (l *Letter) Validate() error { return l.From.Submission.Validate() }

type receipt struct {
	Number uint64 `json:"number"`
	Error  string `json:"error,omitempty"`
}

func (w WorkerID) receiptSubject() string { return w.subject("receipt") }

// Sender sends one worker's letters, one at a time. It is safe for concurrent use.
type Sender struct {
	conn *nats.Conn
	from WorkerID
	// turn holds the number of the latest letter, while none is on its way.
	turn chan uint64
}

// NewSender returns the sender of a worker, which must have no other.
func NewSender(conn *nats.Conn, from WorkerID) *Sender {
	s := &Sender{conn: conn, from: from, turn: make(chan uint64, 1)}
	s.turn <- 0
	return s
}

// Send returns once the submitter has received the value, exactly once. If ctx ends first, the
// value is received at most once, and never after a later one.
func (s *Sender) Send(ctx context.Context, outbox string, value []byte) error {
	letter := Letter{From: s.from, Outbox: outbox, Value: value}
	select {
	case latest := <-s.turn:
		letter.Number = latest + 1
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() { s.turn <- letter.Number }()

	request, err := Encode(letter)
	if err != nil {
		return err
	}
	e := exchange{subject: s.from.Submission.OutboxSubject(), reply: s.from.receiptSubject(), request: request, longest: 4 * time.Second}
	return e.run(ctx, s.conn, func(data []byte) (done bool, err error) {
		r, err := Decode[receipt](data)
		if err == nil && r.Number == letter.Number && r.Error != "" {
			err = errors.New(r.Error)
		}
		return err != nil || r.Number == letter.Number, err
	})
}

// Receiver takes the letters of one submission.
type Receiver struct {
	conn    *nats.Conn
	id      ID
	sub     *nats.Subscription
	receive func(outbox string, value []byte) error

	mu         sync.Mutex
	closed     bool
	generation uint64          // the highest seen
	latest     map[int]receipt // by worker of that generation
}

// Receive calls receive, one call at a time, for each value that a submission's workers send. The
// sender gets its error.
func (c Client) Receive(id ID, receive func(outbox string, value []byte) error) (*Receiver, error) {
	if err := id.Validate(); err != nil {
		return nil, err
	}
	r := &Receiver{conn: c.Conn, id: id, receive: receive, latest: map[int]receipt{}}
	var err error
	if r.sub, err = c.Conn.Subscribe(id.OutboxSubject(), r.take); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Receiver) take(msg *nats.Msg) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return
	}
	letter, err := Decode[Letter](msg.Data)
	if err != nil || letter.From.Submission != r.id || letter.From.Generation < r.generation {
		return
	}
	if letter.From.Generation > r.generation {
		r.generation = letter.From.Generation
		clear(r.latest)
	}
	latest := r.latest[letter.From.Index]
	if letter.Number > latest.Number {
		latest = receipt{Number: letter.Number}
		if err := r.receive(letter.Outbox, letter.Value); err != nil {
			latest.Error = Clip(err.Error(), MaxText)
		}
		r.latest[letter.From.Index] = latest
	}
	// Without its receipt the sender tries again.
	_ = Publish(r.conn, letter.From.receiptSubject(), latest)
}

// Close waits for a call of receive that is under way. None follows.
func (r *Receiver) Close() {
	Unsubscribe(r.sub)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
}
