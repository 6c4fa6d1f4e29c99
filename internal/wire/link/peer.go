package link

import (
	"sync"
	"time"
)

// A peer holds the streams to and from one worker, whichever process that is at the time.
type peer struct {
	in          [lanes]inbound
	out         [lanes]outbound
	ackSubject  string
	incarnation uint64 // guarded by lock
}

type inbound struct {
	// mu is held while messages are delivered.
	mu sync.Mutex
	receiver
}

type outbound struct {
	subject string
	writer  chan<- *outbound

	mu sync.Mutex
	sender
	// queued says that the writer has the stream, or will come to it.
	queued bool
	// timer is set only while it runs, so an idle stream costs nothing.
	timer *time.Timer
	// holding is set while receipts wait for their pace.
	holding *time.Timer
	pace    pace
}

func newPeer(cfg *Config, index int, writers [lanes]chan *outbound) *peer {
	p := &peer{ackSubject: cfg.ackSubject(index)}
	for l := range lanes {
		p.out[l].subject, p.out[l].writer = cfg.laneSubject(index, l), writers[l]
	}
	p.reset(cfg, cfg.Incarnations[index])
	return p
}

// lock takes all the peer's locks. The inbound ones come first, since a delivery may send.
func (p *peer) lock() {
	for l := range lanes {
		p.in[l].mu.Lock()
	}
	for l := range lanes {
		p.out[l].mu.Lock()
	}
}

func (p *peer) unlock() {
	for l := range lanes {
		p.out[l].mu.Unlock()
		p.in[l].mu.Unlock()
	}
}

// reset starts all the streams afresh.
func (p *peer) reset(cfg *Config, incarnation uint64) {
	p.incarnation = incarnation
	for l := range lanes {
		r := route{lane: l, from: uint32(cfg.Self), fromIncarnation: cfg.Incarnation, toIncarnation: incarnation}
		p.in[l].receiver = receiver{route: r}
		out := &p.out[l]
		out.sender = sender{route: r, limits: limitsFor(cfg.Peers)}
		if out.timer != nil {
			out.timer.Stop()
			out.timer = nil
		}
		if out.holding != nil {
			out.holding.Stop()
			out.holding = nil
		}
	}
}

// wake hands the stream to the writer if it has a frame. The caller holds mu.
func (o *outbound) wake() {
	if !o.queued && o.ready() {
		o.queued = true
		o.writer <- o
	}
}

// wakePaced is wake for a receipt.
func (o *outbound) wakePaced() {
	if o.queued || o.holding != nil {
		return
	}
	if wait := o.pace.reserve(time.Now()); wait > 0 {
		o.holding = time.AfterFunc(wait, o.release)
	} else {
		o.wake()
	}
}

func (o *outbound) release() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.holding = nil
	o.wake()
}

// take returns a frame for the writer, which then calls published, or else nil.
func (o *outbound) take() []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	frame := o.next()
	o.queued = frame != nil
	return frame
}

func (o *outbound) published() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.returned()
	o.queued = false
	o.wake()
	o.arm()
}

// arm starts the timer if an answer is awaited. The caller holds mu.
func (o *outbound) arm() {
	if o.timer == nil && o.waiting() {
		o.timer = time.AfterFunc(o.wait(), o.expire)
	}
}

func (o *outbound) expire() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.timer = nil
	o.timeout()
	o.wake()
	o.arm()
}
