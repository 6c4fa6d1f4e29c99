package rig

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Memory returns networks for n workers that pass messages in memory. delay, if not nil, is asked
// how long each message takes. To it, the express lane is urgent too.
func Memory(n int, delay func(from, to int, urgent bool) time.Duration) []Network {
	peers, networks := make([]*memory, n), make([]Network, n)
	for i := range peers {
		networks[i] = join(peers, i, delay)
	}
	return networks
}

// memory is one worker's end of the network.
type memory struct {
	self    int
	peers   []*memory // shared by all of them
	delay   func(from, to int, urgent bool) time.Duration
	out     []atomic.Pointer[pipe] // by peer
	in      []*pipe
	receive func(from int, msg []byte) // nil until it listens
}

// join puts a new end at an index, with empty pipes to and from every peer.
func join(peers []*memory, self int, delay func(from, to int, urgent bool) time.Duration) *memory {
	m := &memory{self: self, peers: peers, delay: delay, out: make([]atomic.Pointer[pipe], len(peers)), in: make([]*pipe, len(peers))}
	peers[self] = m
	for _, peer := range peers {
		if peer != nil {
			m.connect(peer)
		}
		if peer != nil && peer != m {
			peer.connect(m)
		}
	}
	return m
}

func (m *memory) connect(to *memory) {
	p := newPipe()
	to.in[m.self] = p
	m.out[to.self].Store(p)
	if to.receive != nil {
		to.read(m.self)
	}
}

// replacement returns the end that takes the place of a closed one.
func (m *memory) replacement() Network { return join(m.peers, m.self, m.delay) }

func (m *memory) Send(to int, urgent bool, msg []byte) {
	if urgent {
		m.send(to, urgentLane, msg)
	} else {
		m.send(to, dataLane, msg)
	}
}

func (m *memory) SendExpress(to int, msg []byte) { m.send(to, expressLane, msg) }

func (m *memory) SendReceipt(to int, msg []byte) { m.Send(to, true, msg) }

func (m *memory) send(to, lane int, msg []byte) {
	sent := message{data: slices.Clone(msg)}
	if m.delay != nil {
		sent.due = time.Now().Add(m.delay(m.self, to, lane != dataLane))
	}
	m.out[to].Load().lanes[lane].push(sent)
}

func (m *memory) Listen(receive func(from int, msg []byte)) error {
	m.receive = receive
	for from := range m.in {
		m.read(from)
	}
	return nil
}

func (m *memory) read(from int) {
	receive := m.receive
	m.in[from].read(func(msg []byte) { receive(from, msg) })
}

// Close drops what is on its way to and from the worker, and returns when none of it is being received.
func (m *memory) Close() {
	m.receive = nil
	for peer := range m.in {
		m.in[peer].cut()
		m.out[peer].Load().cut()
	}
}

// The lanes of a pipe.
const (
	dataLane = iota
	urgentLane
	expressLane
	lanes
)

// pipe leads from one worker to another, for as long as both live.
type pipe struct {
	lanes   [lanes]lane
	closed  chan struct{}
	closing sync.Once
	readers sync.WaitGroup
}

func newPipe() *pipe {
	p := &pipe{closed: make(chan struct{})}
	for i := range p.lanes {
		p.lanes[i].filled = make(chan struct{}, 1)
	}
	return p
}

func (p *pipe) read(receive func([]byte)) {
	for i := range p.lanes {
		p.readers.Go(func() { p.lanes[i].read(p.closed, receive) })
	}
}

func (p *pipe) cut() {
	p.closing.Do(func() { close(p.closed) })
	p.readers.Wait()
}

type lane struct {
	mu     sync.Mutex
	queue  []message
	filled chan struct{}
}

type message struct {
	data []byte
	due  time.Time
}

func (l *lane) push(m message) {
	l.mu.Lock()
	l.queue = append(l.queue, m)
	l.mu.Unlock()
	select {
	case l.filled <- struct{}{}:
	default:
	}
}

func (l *lane) read(closed <-chan struct{}, receive func([]byte)) {
	for {
		select {
		case <-l.filled:
		case <-closed:
			return
		}
		l.mu.Lock()
		queue := l.queue
		l.queue = nil
		l.mu.Unlock()
		for _, msg := range queue {
			if wait := time.Until(msg.due); wait > 0 {
				select {
				case <-time.After(wait):
				case <-closed:
					return
				}
			}
			receive(msg.data)
		}
	}
}
