package recovery

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/wake"
	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/engine/timing"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
)

// Peers is how a replacement takes a dead worker's place while the others run on. It is safe for concurrent use.
//
// The replacement greets every other worker. An answer proves that nothing more from that worker goes
// to the dead one, and brings the topology's clock. The replacement then starts at an epoch that
// nobody has reached, and declares those before it lost. Last, it says that it has rejoined,
// and every spout and gate gives up all that it has in flight: which of that was in the dead worker cannot
// be known, and a level may understate.
//
// After two deaths within one epoch, the first replacement has reached the second's first epoch. That
// epoch then counts as lost too. To start later still would let a crash loop outrun the clock.
type Peers struct {
	frontiers

	origin *Origin
	clock  *timing.Clock

	mu sync.Mutex
	// ended holds the spout tasks that are known to have stopped reading.
	ended map[wire.TaskID]wire.End
	// round is the round of this worker's greeting, and awaited the workers that have not answered it.
	round    int
	awaited  map[int]struct{}
	answered wake.Signal
	// entered is the latest epoch in which a replacement may have begun. joining holds the replacements
	// that have greeted this worker, and not rejoined.
	entered uint64
	joining map[int]bool
	// begun is set once the tasks have their first epoch. early holds the peers that have rejoined before that.
	begun bool
	early []int
}

// NewPeers returns a worker's view of the others. stored says whether checkpoints hold anything.
func NewPeers(g *graph.Graph, origin *Origin, clock *timing.Clock, network wire.Network, stored bool) *Peers {
	return &Peers{
		frontiers: frontiers{
			graph: g, network: network, stored: stored, replaces: origin.Policy == Continue && stored && g.Spec.Workers > 1,
			sent: make([]struct{ ordinary, express atomic.Uint64 }, g.Spec.Workers), byTask: map[wire.TaskID]*frontier{}, spent: newSpentLog(),
		},
		origin: origin, clock: clock,
		ended: map[wire.TaskID]wire.End{}, awaited: map[int]struct{}{}, answered: wake.NewSignal(), joining: map[int]bool{},
	}
}

func (p *Peers) send(peer int, c *wire.Control) { p.network.Send(peer, true, c.Encode()) }

// Greet waits until all the other workers have answered a replacement, a few times over. Any other worker returns at once.
func (p *Peers) Greet(ctx context.Context) error {
	if !p.origin.Replacement() {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.round = 1; p.round <= timing.SyncRounds; p.round++ {
		for peer := range p.graph.Peers {
			p.awaited[peer] = struct{}{}
			p.hello(peer)
		}
		for len(p.awaited) > 0 && ctx.Err() == nil {
			p.mu.Unlock()
			select {
			case <-p.answered:
			case <-ctx.Done():
			}
			p.mu.Lock()
		}
	}
	return ctx.Err()
}

func (p *Peers) hello(peer int) {
	p.send(peer, &wire.Control{Hello: &wire.Hello{Round: p.round, Asked: p.clock.Local()}})
}

// Receive acts on a greeting, its answer, frontiers or notices of spent state, and reports whether the message was one that makes sense.
func (p *Peers) Receive(from int, c *wire.Control) bool {
	switch {
	case c.Hello != nil:
		p.welcome(from, c.Hello)
		return true
	case c.Welcome != nil:
		defer p.welcomed(from, c.Welcome)
		return p.hear(c.Welcome.Frontiers)
	case c.Spent != nil:
		return p.hearSpent(c.Spent)
	}
	return c.Frontiers != nil && p.hear(c.Frontiers)
}

func (p *Peers) welcome(replacement int, hello *wire.Hello) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.joining[replacement] = true
	for _, c := range p.bequest(replacement) {
		p.send(replacement, c)
	}
	p.send(replacement, &wire.Control{Welcome: &wire.Welcome{
		Hello: *hello, Timed: p.clock.Synchronised(), Now: p.clock.Now(), Ended: p.ended, Frontiers: p.all(), Entered: p.entered,
	}})
}

func (p *Peers) welcomed(by int, m *wire.Welcome) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, ok := p.awaited[by]; !ok || m.Round != p.round {
		return
	}
	if m.Timed {
		p.clock.Correct(m.Asked, m.Now)
	}
	for id, end := range m.Ended {
		p.ended[id] = max(p.ended[id], end)
	}
	p.entered = max(p.entered, m.Entered)
	delete(p.awaited, by)
	p.answered.Raise()
}

// UnreachedEpoch returns the epoch after the current one, which no worker has ended yet, even if its clock
// is a little ahead. A replacement begins there.
func (p *Peers) UnreachedEpoch() uint64 {
	const clockError = 20 * time.Millisecond
	return p.origin.Base + 2 + uint64(p.clock.Now().Add(clockError)/deadline.Instant(p.graph.Spec.Epoch))
}

// Begin has the worker's tasks begin, through begin. It returns the peers that have rejoined before that,
// which the tasks must now be told of.
func (p *Peers) Begin(begin func(Start)) (replaced []int) {
	const seqBits = 44
	start := Start{Epoch: p.origin.Base + 1, Seq: p.origin.Incarnation << seqBits}
	if p.origin.Replacement() {
		start.Epoch = p.UnreachedEpoch()
		p.mu.Lock()
		start.FirstLost, p.entered = p.entered >= start.Epoch, max(p.entered, start.Epoch)
		p.mu.Unlock()
	}
	begin(start)
	p.mu.Lock()
	defer p.mu.Unlock()
	replaced, p.begun, p.early = p.early, true, nil
	return replaced
}

// Rejoin tells all workers that this one has started, if it is a replacement.
func (p *Peers) Rejoin() {
	if p.origin.Replacement() {
		for peer := range p.graph.Peers {
			p.send(peer, &wire.Control{Rejoined: true})
		}
	}
}

// Rejoined records that a peer's replacement has started, and reports whether the tasks must be told
// now. They must not read their mail before they know their first epoch, so until then Begin tells.
func (p *Peers) Rejoined(peer int) (tell bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.noteEntry()
	delete(p.joining, peer)
	if !p.begun {
		p.early = append(p.early, peer)
	}
	return p.begun
}

// PeerDied records that the network has dropped a dead peer, and now leads to its replacement.
func (p *Peers) PeerDied(peer int) {
	p.mu.Lock()
	if _, ok := p.awaited[peer]; ok {
		p.hello(peer)
	}
	if p.joining[peer] { // its tuples may have come, though word of its start has not
		p.noteEntry()
	}
	delete(p.joining, peer)
	p.mu.Unlock()
	p.forgetSent(peer)
}

// noteEntry records that a replacement may have begun by now. The lock must be held.
func (p *Peers) noteEntry() {
	if p.clock.Synchronised() {
		p.entered = max(p.entered, p.UnreachedEpoch())
	}
}

// TaskEnded records what follows from a task's last marker, so that no replacement reads an input again, or
// takes an input that was interrupted for finished.
func (p *Peers) TaskEnded(id wire.TaskID, resumes bool) {
	c, end := p.graph.ByTask[id], wire.Finished
	if resumes {
		end = wire.Interrupted
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case c.Kind == spec.Spout:
		p.ended[id] = max(p.ended[id], end)
	case !c.Kind.IsGate(): // a gate's task hears from only one task upstream
		for _, source := range c.Spouts {
			for i := range source.Parallelism {
				p.ended[source.Task(i)] = max(p.ended[source.Task(i)], end)
			}
		}
	}
}

// EndOf returns how an earlier run of a spout task is known to have stopped reading.
func (p *Peers) EndOf(id wire.TaskID) wire.End {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ended[id]
}
