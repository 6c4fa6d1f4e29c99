package control

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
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
	conn     *nats.Conn
	from     WorkerID
	patience time.Duration
	// turn holds the number of the latest letter, while none is on its way.
	turn        chan uint64
	abandoned   atomic.Bool
	undelivered atomic.Uint64
}

// NewSender returns the sender of a worker, which must have no other. It takes the submitter to
// have left once that has shown no sign of life for the time of patience, unless that is 0.
func NewSender(conn *nats.Conn, from WorkerID, patience time.Duration) *Sender {
	s := &Sender{conn: conn, from: from, patience: patience, turn: make(chan uint64, 1)}
	s.turn <- 0
	return s
}

// Abandon says that nobody reads the letters. From now on they are counted and discarded.
func (s *Sender) Abandon() { s.abandoned.Store(true) }

// Undelivered returns how many letters were discarded.
func (s *Sender) Undelivered() uint64 { return s.undelivered.Load() }

// Send returns once the submitter has received the value, exactly once, or has left. If it has left
// or ctx ends first, the value is received at most once, and never after a later one.
func (s *Sender) Send(ctx context.Context, outbox string, value []byte) error {
	letter := Letter{From: s.from, Outbox: outbox, Value: value}
	select {
	case latest := <-s.turn:
		letter.Number = latest + 1
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() { s.turn <- letter.Number }()

	if !s.abandoned.Load() {
		if err := s.deliver(ctx, letter); !errors.Is(err, errSilence) {
			return err
		}
		s.Abandon()
	}
	s.undelivered.Add(1)
	return nil
}

func (s *Sender) deliver(ctx context.Context, letter Letter) error {
	request, err := Encode(letter)
	if err != nil {
		return err
	}
	e := exchange{
		subject: s.from.Submission.OutboxSubject(), reply: s.from.receiptSubject(), request: request,
		longest: 2 * time.Second, patience: s.patience, outlastsBroker: true,
	}
	return e.run(ctx, s.conn, func(data []byte) (progress, error) {
		r, err := Decode[receipt](data)
		switch {
		case err != nil:
			return answered, err
		case r.Number != letter.Number:
			return alive, nil
		case r.Error != "":
			return answered, errors.New(r.Error)
		}
		return answered, nil
	})
}

// Receiver takes the letters of one submission.
type Receiver struct {
	conn    *nats.Conn
	id      ID
	subs    []*nats.Subscription
	receive func(outbox string, value []byte) error

	// turn guards closed and latest, and is held while receive runs. A mutex would stop a fake clock
	// while that sleeps.
	turn   chan struct{}
	closed bool
	latest map[int]delivery // by worker's index

	fence fence
}

type delivery struct {
	from WorkerID
	receipt
}

// fence knows which workers have been superseded.
type fence struct {
	mu           sync.Mutex
	generation   uint64
	incarnations map[int]uint64
}

// admit reports whether no later worker is known to have taken w's place.
func (f *fence) admit(w WorkerID) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if w.Generation > f.generation || f.incarnations == nil {
		f.generation, f.incarnations = w.Generation, map[int]uint64{}
	}
	if w.Generation < f.generation || w.Incarnation < f.incarnations[w.Index] {
		return false
	}
	f.incarnations[w.Index] = w.Incarnation
	return true
}

// Receive calls receive, one call at a time, for each value that a submission's workers send. The
// sender gets its error.
func (c Client) Receive(id ID, receive func(outbox string, value []byte) error) (*Receiver, error) {
	if err := id.Validate(); err != nil {
		return nil, err
	}
	r := &Receiver{conn: c.Conn, id: id, receive: receive, turn: make(chan struct{}, 1), latest: map[int]delivery{}}
	for _, handle := range []nats.MsgHandler{r.take, r.reassure} {
		sub, err := c.Conn.Subscribe(id.OutboxSubject(), handle)
		if err != nil {
			r.Close()
			return nil, err
		}
		r.subs = append(r.subs, sub)
	}
	return r, nil
}

// Fence refuses, from now on, the letters of workers that the status shows to be superseded.
func (r *Receiver) Fence(s *Status) {
	r.fence.admit(WorkerID{Generation: s.Generation})
	for i, w := range s.Workers {
		r.fence.admit(WorkerID{Generation: s.Generation, Index: i, Incarnation: w.Incarnation})
	}
}

// reassure shows a sender that the submitter is there, however long receive takes.
func (r *Receiver) reassure(msg *nats.Msg) {
	if strings.HasPrefix(msg.Reply, "gale.run."+string(r.id)+".") && strings.HasSuffix(msg.Reply, ".receipt") {
		_ = Publish(r.conn, msg.Reply, receipt{}) // the sender tries again
	}
}

func (r *Receiver) take(msg *nats.Msg) {
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	if r.closed {
		return
	}
	letter, err := Decode[Letter](msg.Data)
	if err != nil || letter.From.Submission != r.id || !r.fence.admit(letter.From) {
		return
	}
	latest := r.latest[letter.From.Index]
	if letter.From != latest.from || letter.Number > latest.Number {
		latest = delivery{letter.From, receipt{Number: letter.Number}}
		if err := r.receive(letter.Outbox, letter.Value); err != nil {
			latest.Error = Clip(err.Error(), MaxText)
		}
		r.latest[letter.From.Index] = latest
	}
	// Without its receipt the sender tries again.
	_ = Publish(r.conn, letter.From.receiptSubject(), latest.receipt)
}

// Close waits for a call of receive that is under way. None follows.
func (r *Receiver) Close() {
	for _, sub := range r.subs {
		Unsubscribe(sub)
	}
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	r.closed = true
}
