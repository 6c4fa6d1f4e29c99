// Package link makes reliable, ordered streams of messages between workers out of core NATS, which
// delivers at most once.
//
// There is a stream for each sender, receiver and lane. The urgent lane has a connection of its own,
// so it never waits behind data, and so may the express lane, which is for tuples with a priority.
//
// A sender packs messages into numbered frames, and keeps those until they are acknowledged. It asks
// for an ack four times in a window, and probes when it hears nothing.
// The receiver has no timer: it answers when asked, or when it sees a gap. Only a gap makes the
// sender go back and resend, so a slow reader costs no more than the probes.
//
// The protocol is in sender and receiver, which are pure. Mesh adds locks, timers and NATS.
package link

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

// Mesh is one worker's end of all its streams. It is safe for concurrent use.
type Mesh struct {
	cfg   Config
	peers []atomic.Pointer[peer] // each is made on first use
	// ready holds the streams that wait for each lane's writer. It has room for all of them.
	ready [lanes]chan *outbound

	closed  atomic.Bool
	done    chan struct{}
	writers sync.WaitGroup

	mu        sync.Mutex
	subs      []*nats.Subscription
	listening bool

	warnDropped, warnUnsent sync.Once
}

// Open returns a mesh that can send. It receives nothing until Listen.
func Open(cfg Config) (*Mesh, error) {
	if err := cfg.validate(); err != nil {
		return nil, fmt.Errorf("open a mesh: %w", err)
	}
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.DiscardHandler)
	}
	incarnations := make([]uint64, cfg.Peers)
	copy(incarnations, cfg.Incarnations)
	incarnations[cfg.Self] = cfg.Incarnation
	cfg.Incarnations = incarnations

	m := &Mesh{cfg: cfg, peers: make([]atomic.Pointer[peer], cfg.Peers), done: make(chan struct{})}
	for l := range lanes {
		m.ready[l] = make(chan *outbound, cfg.Peers)
	}
	// Acks have a subscription of their own, so that they pass a paused reader.
	if err := m.subscribe(cfg.Control, cfg.ackSubject(cfg.Self), m.onAnswer); err != nil {
		return nil, fmt.Errorf("open a mesh: %w", err)
	}
	for l := range lanes {
		m.writers.Go(func() { m.write(l) })
	}
	return m, nil
}

// Listen starts to deliver messages, including those that peers have sent already. It may be called
// once. Each lane calls receive from one goroutine, so different lanes' calls can overlap.
//
// receive must not keep msg. It may call Send, but not Replace or Close, which wait for it.
func (m *Mesh) Listen(receive func(from int, msg []byte)) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.listening || m.closed.Load() {
		return errors.New("listen to a mesh: it is closed or already listening")
	}
	m.listening = true
	for l := range lanes {
		handle := func(frame []byte) error { return m.onData(l, frame, receive) }
		if err := m.subscribe(m.cfg.conn(l), m.cfg.laneSubject(m.cfg.Self, l), handle); err != nil {
			return fmt.Errorf("listen to a mesh: %w", err)
		}
		// Waiting for the server to know of us only saves peers a resend, so failure is no matter.
		if conn := m.cfg.conn(l); conn.IsConnected() {
			_ = conn.FlushTimeout(time.Second)
		}
	}
	return nil
}

// Send queues a copy of msg for a peer, which may be this worker. It never blocks, so the caller
// must bound what it queues. It panics if msg is longer than MaxMessage, and after Close does nothing.
func (m *Mesh) Send(to int, urgent bool, msg []byte) {
	if urgent {
		m.send(to, laneUrgent, msg, (*outbound).wake)
	} else {
		m.send(to, laneData, msg, (*outbound).wake)
	}
}

// SendExpress is Send for data that is to wait behind no other, and must not hold up what is urgent.
func (m *Mesh) SendExpress(to int, msg []byte) { m.send(to, laneExpress, msg, (*outbound).wake) }

// SendReceipt is an urgent Send of a message that may wait for others, if a peer is sent many. It keeps its place in
// the stream, so any other urgent message takes it along.
func (m *Mesh) SendReceipt(to int, msg []byte) { m.send(to, laneUrgent, msg, (*outbound).wakePaced) }

func (m *Mesh) send(to int, l lane, msg []byte, wake func(*outbound)) {
	if len(msg) > MaxMessage {
		panic(fmt.Sprintf("link: a message of %d bytes is over the limit of %d", len(msg), MaxMessage))
	}
	out := &m.peer(to).out[l]
	out.mu.Lock()
	defer out.mu.Unlock()
	if !m.closed.Load() {
		out.push(msg)
		wake(out)
	}
}

// Replace says that another worker is now a new process. Once it returns, nothing more from the old
// one is delivered, what was queued for it is gone, and the streams with the new one start afresh.
// It does nothing unless the incarnation is higher than the one known, so it is safe to repeat.
func (m *Mesh) Replace(peer int, incarnation uint64) {
	if peer == m.cfg.Self {
		panic("link: a worker cannot replace itself")
	}
	p := m.peer(peer)
	p.lock()
	defer p.unlock()
	if incarnation > p.incarnation {
		p.reset(&m.cfg, incarnation)
	}
}

// Close discards what is undelivered, and returns when no call of receive is running or will start.
// If a connection is stuck in a write, it waits for that to time out. It may be called more than once.
func (m *Mesh) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed.Swap(true) {
		return
	}
	close(m.done)
	for _, sub := range m.subs {
		_ = sub.Unsubscribe() // fails only if the connection has ended it already
	}
	m.writers.Wait()
	for i := range m.peers {
		if p := m.peers[i].Load(); p != nil {
			p.lock()
			p.reset(&m.cfg, p.incarnation)
			p.unlock()
		}
	}
}

func (m *Mesh) peer(index int) *peer {
	slot := &m.peers[index]
	if slot.Load() == nil {
		slot.CompareAndSwap(nil, newPeer(&m.cfg, index, m.ready))
	}
	return slot.Load()
}

// write publishes a lane's frames, one from each ready stream in turn. Publishing can block, which
// is why Send leaves it to this goroutine. What is sent meanwhile gathers into the next frame.
func (m *Mesh) write(l lane) {
	for {
		select {
		case <-m.done:
			return
		case out := <-m.ready[l]:
			if frame := out.take(); frame != nil {
				m.publish(m.cfg.conn(l), out.subject, frame)
				out.published()
			}
		}
	}
}

// publish sends a frame at most once. To the protocol a failure is a loss like any other.
func (m *Mesh) publish(conn *nats.Conn, subject string, frame []byte) {
	err := conn.Publish(subject, frame)
	if err != nil && !errors.Is(err, nats.ErrReconnectBufExceeded) && !m.closed.Load() {
		m.warnUnsent.Do(func() {
			m.cfg.Log.Warn("could not publish a frame; further failures are not logged", "subject", subject, "error", err)
		})
	}
}

func (m *Mesh) subscribe(conn *nats.Conn, subject string, handle func(frame []byte) error) error {
	sub, err := conn.Subscribe(subject, func(msg *nats.Msg) {
		if err := handle(msg.Data); err != nil && !m.closed.Load() {
			m.warnDropped.Do(func() {
				m.cfg.Log.Warn("dropped a frame; further ones are not logged", "subject", subject, "cause", err)
			})
		}
	})
	if err == nil {
		m.subs = append(m.subs, sub)
	}
	return err
}

func (m *Mesh) onData(l lane, frame []byte, receive func(from int, msg []byte)) error {
	h, payload, err := parseFrame(frame)
	if err != nil {
		return err
	}
	if h.from >= uint32(len(m.peers)) || h.lane != l || h.kind.isAnswer() {
		return errStray
	}
	p := m.peer(int(h.from))
	in := &p.in[l]
	in.mu.Lock()
	answer, err := in.accept(h, payload, func(msg []byte) {
		if !m.closed.Load() {
			receive(int(h.from), msg)
		}
	})
	in.mu.Unlock()
	if answer != nil && !m.closed.Load() {
		m.publish(m.cfg.Control, p.ackSubject, answer)
	}
	return err
}

func (m *Mesh) onAnswer(frame []byte) error {
	h, _, err := parseFrame(frame)
	if err != nil {
		return err
	}
	if h.from >= uint32(len(m.peers)) || !h.kind.isAnswer() {
		return errStray
	}
	out := &m.peer(int(h.from)).out[h.lane]
	out.mu.Lock()
	defer out.mu.Unlock()
	err = out.answered(h)
	out.wake()
	return err
}
