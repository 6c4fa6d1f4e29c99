package rig

import (
	"slices"
	"sync"
	"time"
)

// Memory returns networks for n workers that pass messages in memory. delay, if not nil, is asked
// how long each message takes. To it, the express lane is urgent too.
func Memory(n int, delay func(from, to int, urgent bool) time.Duration) []Network {
	peers := make([]*memory, n)
	networks := make([]Network, n)
	for i := range peers {
		peers[i] = &memory{self: i, peers: peers, delay: delay, closed: make(chan struct{})}
		for range lanes * n {
			peers[i].lanes = append(peers[i].lanes, &lane{filled: make(chan struct{}, 1)})
		}
		networks[i] = peers[i]
	}
	return networks
}

// The lanes from one worker to another.
const (
	dataLane = iota
	urgentLane
	expressLane
	lanes
)

type memory struct {
	self    int
	peers   []*memory
	delay   func(from, to int, urgent bool) time.Duration
	lanes   []*lane // into this worker: three from each peer
	closed  chan struct{}
	readers sync.WaitGroup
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

func (m *memory) Send(to int, urgent bool, msg []byte) {
	if urgent {
		m.send(to, urgentLane, msg)
	} else {
		m.send(to, dataLane, msg)
	}
}

func (m *memory) SendExpress(to int, msg []byte) { m.send(to, expressLane, msg) }

func (m *memory) send(to, lane int, msg []byte) {
	l, sent := m.peers[to].lanes[lanes*m.self+lane], message{data: slices.Clone(msg)}
	if m.delay != nil {
		sent.due = time.Now().Add(m.delay(m.self, to, lane != dataLane))
	}
	l.mu.Lock()
	l.queue = append(l.queue, sent)
	l.mu.Unlock()
	select {
	case l.filled <- struct{}{}:
	default:
	}
}

func (m *memory) Listen(receive func(from int, msg []byte)) error {
	for i, l := range m.lanes {
		m.readers.Go(func() { m.read(l, func(msg []byte) { receive(i/lanes, msg) }) })
	}
	return nil
}

func (m *memory) read(l *lane, receive func([]byte)) {
	for {
		select {
		case <-l.filled:
		case <-m.closed:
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
				case <-m.closed:
					return
				}
			}
			receive(msg.data)
		}
	}
}

func (m *memory) Close() {
	close(m.closed)
	m.readers.Wait()
}
