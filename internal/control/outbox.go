package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/state/outbox"
)

// OutboxMessage carries one value of an outbox from a worker to the cluster's store, and to the submitter.
type OutboxMessage struct {
	From WorkerID `json:"from"`
	// Sender tells apart processes that have the same id, which happens once nimbus is restored from a
	// back-up.
	Sender uint64 `json:"sender,omitempty"`
	// Number counts the sender's messages from 1.
	Number uint64 `json:"number"`
	outbox.Value
}

// Validate checks the sender, whose id becomes the subject of the receipt.
func (l *OutboxMessage) Validate() error { return l.From.Submission.Validate() }

// ConfirmKept tells the message's sender that the store has it.
func (l *OutboxMessage) ConfirmKept(conn *nats.Conn) error {
	return Publish(conn, l.From.keptSubject(), receipt{Number: l.Number})
}

type receipt struct {
	Number uint64 `json:"number"`
	Error  string `json:"error,omitempty"`
}

func (w WorkerID) receiptSubject() string { return w.subject("receipt") }

func (w WorkerID) keptSubject() string { return w.subject("kept") }

// Route says where a worker's messages go.
type Route struct {
	// Store has nimbus keep each message before any submitter gets it. Log gets a warning if that takes
	// long.
	Store bool
	Log   *slog.Logger
	// Submitter is set if a submitter waits for the values. It is taken to have left once it has shown no
	// sign of life for as long as Patience, unless that is 0.
	Submitter bool
	Patience  time.Duration
}

// Sender sends one worker's messages, one at a time. It is safe for concurrent use.
type Sender struct {
	conn  *nats.Conn
	from  WorkerID
	nonce uint64
	route Route
	// lock holds the number of the latest message. A sender takes it out while its message is on the way.
	lock        chan uint64
	undelivered atomic.Uint64
}

// NewSender returns a worker's sender. A worker must have only one.
func NewSender(conn *nats.Conn, from WorkerID, route Route) *Sender {
	s := &Sender{conn: conn, from: from, nonce: rand.Uint64(), route: route, lock: make(chan uint64, 1)}
	s.lock <- 0
	return s
}

// Undelivered returns how many messages the submitter has missed, because it was taken to have left.
func (s *Sender) Undelivered() uint64 { return s.undelivered.Load() }

// Send returns once the store and the submitter, as far as the route has them, each have the value exactly
// once. It waits for the store for as long as that takes, and for the submitter until the submitter has
// left. If the submitter has left or ctx ends first, the value arrives at most once, and never after a later
// value.
func (s *Sender) Send(ctx context.Context, v outbox.Value) error {
	message := OutboxMessage{From: s.from, Sender: s.nonce, Value: v}
	select {
	case latest := <-s.lock:
		message.Number = latest + 1
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() { s.lock <- message.Number }()

	if s.route.Store {
		if err := s.keep(ctx, message); err != nil {
			return err
		}
	}
	if !s.route.Submitter {
		return nil
	}
	if s.undelivered.Load() == 0 { // or the submitter would get a result with a hole in it
		e := exchange{subject: s.from.Submission.OutboxSubject(), reply: s.from.receiptSubject(), timeout: s.route.Patience, onlyWhileConnected: true}
		if err := s.post(ctx, e, message); !errors.Is(err, errNoAnswer) {
			return err
		}
	}
	s.undelivered.Add(1)
	return nil
}

func (s *Sender) keep(ctx context.Context, message OutboxMessage) error {
	late := time.AfterFunc(AnswerTimeout, func() {
		s.route.Log.Warn("a value of an outbox waits for the cluster's store; that needs most nimbus nodes up, with room on their disks and a Gale no older than the program's",
			"outbox", message.Outbox)
	})
	defer late.Stop()
	return s.post(ctx, exchange{subject: s.from.Submission.KeepSubject(), reply: s.from.keptSubject()}, message)
}

// post repeats a message until its receipt has come.
func (s *Sender) post(ctx context.Context, e exchange, message OutboxMessage) error {
	request, err := Encode(message)
	if err != nil {
		return err
	}
	e.request, e.maxWait = request, 2*time.Second
	return e.run(ctx, s.conn, func(data []byte) (progress, error) {
		r, err := Decode[receipt](data)
		switch {
		case err != nil:
			return answered, err
		case r.Number != message.Number:
			return alive, nil
		case r.Error != "":
			return answered, errors.New(r.Error)
		}
		return answered, nil
	})
}

// Receiver takes the messages of one submission.
type Receiver struct {
	conn *nats.Conn
	id   ID
	subs []*nats.Subscription

	// lock guards closed, latest, sieve and err, and is held while receive runs. A mutex would stop a fake clock
	// while that sleeps.
	lock   chan struct{}
	closed bool
	latest map[int]delivery // by worker's index
	sieve  *outbox.Sieve
	// err is the first error for a value that was held, whose sender could not be told.
	err error

	// holds is set while the sieve waits for a commit.
	holds atomic.Bool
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

// Receive calls receive, one call at a time, for each value of a submission's workers that counts, as an
// [outbox.Sieve] decides. The sender gets its error, unless the value has waited for [Receiver.Settle].
func (c Client) Receive(id ID, receive func(outbox string, value []byte) error) (*Receiver, error) {
	if err := id.Validate(); err != nil {
		return nil, err
	}
	r := &Receiver{conn: c.Conn, id: id, sieve: outbox.NewSieve(receive), lock: make(chan struct{}, 1), latest: map[int]delivery{}}
	for _, handle := range []nats.MsgHandler{r.take, r.keepAlive} {
		sub, err := c.Conn.Subscribe(id.OutboxSubject(), handle)
		if err != nil {
			r.Close()
			return nil, err
		}
		r.subs = append(r.subs, sub)
	}
	return r, nil
}

// Fence refuses, from now on, the messages of workers that the status shows to be superseded.
func (r *Receiver) Fence(s *Status) {
	r.fence.admit(WorkerID{Generation: s.Generation})
	for i, w := range s.Workers {
		r.fence.admit(WorkerID{Generation: s.Generation, Index: i, Incarnation: w.Incarnation})
	}
}

// Settle passes on the values whose epochs the status shows to have committed. Its calls must not overlap.
func (r *Receiver) Settle(s *Status) {
	if !r.holds.Load() { // so it does not wait for a slow receive
		return
	}
	r.lock <- struct{}{}
	defer func() { <-r.lock }()
	r.err = cmp.Or(r.err, r.sieve.Settle(s.Checkpoint.Epoch, s.Rewinds))
	r.holds.Store(r.sieve.Holds())
}

// Err returns the first error of a value that Settle has passed on. It must not overlap with Settle.
func (r *Receiver) Err() error {
	if r.err != nil {
		return fmt.Errorf("the results lack a value that this program could not receive: %w", r.err)
	}
	return nil
}

// keepAlive shows a sender that the submitter is there, however long receive takes.
func (r *Receiver) keepAlive(msg *nats.Msg) {
	if strings.HasPrefix(msg.Reply, "gale.run."+string(r.id)+".") && strings.HasSuffix(msg.Reply, ".receipt") {
		_ = Publish(r.conn, msg.Reply, receipt{}) // the sender tries again
	}
}

func (r *Receiver) take(msg *nats.Msg) {
	r.lock <- struct{}{}
	defer func() { <-r.lock }()
	if r.closed {
		return
	}
	message, err := Decode[OutboxMessage](msg.Data)
	if err != nil || message.From.Submission != r.id || !r.fence.admit(message.From) {
		return
	}
	latest := r.latest[message.From.Index]
	if message.From != latest.from || message.Number > latest.Number {
		latest = delivery{message.From, receipt{Number: message.Number}}
		if err := r.sieve.Take(message.From.Generation, message.Value); err != nil {
			latest.Error = Clip(err.Error(), MaxText)
		}
		r.latest[message.From.Index] = latest
		r.holds.Store(r.sieve.Holds())
	}
	// Without its receipt the sender tries again.
	_ = Publish(r.conn, message.From.receiptSubject(), latest.receipt)
}

// Close waits for a call of receive that is under way. None follows.
func (r *Receiver) Close() {
	for _, sub := range r.subs {
		Unsubscribe(sub)
	}
	r.lock <- struct{}{}
	defer func() { <-r.lock }()
	r.closed = true
}
