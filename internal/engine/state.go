package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/keyed"
	"github.com/gale-stream/gale/internal/state/keyhash"
	"github.com/gale-stream/gale/perfguard"
)

// State is the keyed state of a bolt. It is a *[Keyed], and hides its types.
type State[In, Out any] interface {
	newMemory(t *task) memory[In, Out]
	emptyTable() any
}

// Keyed makes the bolts that have a state of K and V.
type Keyed[In, Out any, K comparable, V any] struct {
	Kind keyed.Kind[K, V]
	New  func(*bolt.State[K, V]) bolt.Bolt[In, Out]
}

// memory is one task's keyed state. Between bind and unbind the table belongs to the bolt while a
// call runs, and to the task otherwise.
type memory[In, Out any] interface {
	newBolt() bolt.Bolt[In, Out]
	bind(call *int32)
	unbind()
	// begin comes before a run of calls, undo after those from the given one on have failed, and
	// confirm at the end. That returns the number of keys.
	begin()
	undo(call int32)
	confirm() int
	// written reports whether there are writes to confirm.
	written() bool
	endEpoch()
	anyTable() any
	save(sh *share)
	load(ctx context.Context, layers []checkpoint.Layer, expendable []string) error
}

func (k *Keyed[In, Out, K, V]) newMemory(t *task) memory[In, Out] {
	m := &keyedMemory[In, Out, K, V]{Keyed: k, t: t}
	m.table = m.emptyTable()
	return m
}

type keyedMemory[In, Out any, K comparable, V any] struct {
	*Keyed[In, Out, K, V]
	t      *task
	table  *keyed.Table[K, V]
	handle *keyed.Handle[K, V]
	call   *int32 // nil while it is not bound
	// chain belongs to the saver once the worker has started.
	chain keyed.Chain
}

func (m *keyedMemory[In, Out, K, V]) emptyTable() *keyed.Table[K, V] {
	c := m.t.c
	first, end := keyhash.Range(m.t.index, c.Parallelism)
	if c.Inputs[0].Grouping == spec.Global {
		first, end = min(m.t.index, 1)*keyhash.Groups, keyhash.Groups
	}
	return m.Kind.New(first, end, c.Calls.Expiry)
}

func (m *keyedMemory[In, Out, K, V]) newBolt() bolt.Bolt[In, Out] {
	m.handle = new(keyed.Handle[K, V])
	return m.New((*bolt.State[K, V])(m.handle))
}

func (m *keyedMemory[In, Out, K, V]) bind(call *int32) {
	m.call = call
	m.handle.Bind(m.table, call)
}

func (m *keyedMemory[In, Out, K, V]) unbind() {
	if m.call != nil {
		m.call = nil
		m.handle.Bind(nil, nil)
	}
}

func (m *keyedMemory[In, Out, K, V]) begin() {
	if m.t.c.Calls.Expiry > 0 {
		m.table.SetTime(m.t.w.clock.hostTime())
	}
}

func (m *keyedMemory[In, Out, K, V]) undo(call int32) { m.table.Undo(call) }

func (m *keyedMemory[In, Out, K, V]) written() bool { return m.table.Written() }

func (m *keyedMemory[In, Out, K, V]) confirm() int {
	m.table.Confirm()
	return m.table.Len()
}

func (m *keyedMemory[In, Out, K, V]) endEpoch() {
	if m.t.w.saver.store == nil {
		m.table.Discard()
	}
	m.begin()
	m.table.Expire()
}

func (m *keyedMemory[In, Out, K, V]) save(sh *share) {
	cut := m.table.Cut()
	sh.store = func(ctx context.Context, s checkpoint.Store, p *checkpoint.Piece) (err error) {
		if cut != nil {
			err = cut.Store(ctx, s, sh.epoch, &m.chain)
		}
		p.Layers = m.chain.Layers
		return err
	}
}

func (m *keyedMemory[In, Out, K, V]) load(ctx context.Context, layers []checkpoint.Layer, expendable []string) (err error) {
	if m.table = m.emptyTable(); m.call != nil {
		m.bind(m.call)
	}
	m.table.SetTime(m.t.w.clock.hostTime())
	m.chain, err = m.table.Load(ctx, m.t.w.saver.store, layers, expendable)
	return err
}

// undo takes back what the latest call of an invocation wrote to keyed state.
func (p *pair[In, Out]) undo(inv *invocation[Out]) {
	if p.memory == nil {
		return
	}
	p.noteWrites(inv)
	if len(inv.stride) > 0 {
		p.memory.undo(inv.call.Scope().Index)
	} else {
		p.memory.undo(0)
	}
}

// checkpoint hands over the pair's share of an epoch that it has just ended.
func (p *pair[In, Out]) checkpoint(epoch uint64, last bool) {
	if p.memory != nil {
		p.memory.endEpoch()
		p.stats.Keys = uint64(p.memory.confirm())
	}
	p.save(epoch, last, p.in.resumes(), func(sh *share) {
		sh.piece.Watermark, sh.piece.Horizon = p.stats.Watermark, p.horizon
		switch {
		case p.memory != nil:
			p.memory.save(sh)
			sh.piece.Window, sh.piece.Recalled = p.c.Calls.Window, p.provenance.recalled
			if p.user.ticker != nil {
				sh.piece.Unticked = p.tickFrom
			}
			// The task that it replaces may have ended too, and then the sinks ignore its marks.
			if last && p.w.saver.committed.Load() == p.w.restored {
				sh.piece.Lost = p.lost
			}
		case p.shadow != nil:
			p.shadow.save(sh)
		}
	})
}

func (p *pair[In, Out]) restore(ctx context.Context, r *checkpoint.Record, all map[string][]checkpoint.Piece) (err error) {
	pieces, recalled, unticked := all[p.c.Name], false, uint64(0)
	var layers []checkpoint.Layer
	var watermark, horizon time.Time
	var lost perfguard.Span
	for i := range pieces {
		if p.w.newcomer() { // or else the sinks take it into their histories now
			lost = lost.Cover(pieces[i].Lost)
		}
		if shape := pieces[i].Window; shape != "" && shape != p.c.Calls.Window && len(pieces[i].Layers) > 0 {
			return fmt.Errorf("it holds %s, and this version has %s", shape, cmp.Or(p.c.Calls.Window, "no windows"))
		}
		if first := pieces[i].Unticked; first > 0 {
			unticked = min(cmp.Or(unticked, first), first)
		}
		layers, recalled = append(layers, pieces[i].Layers...), recalled || pieces[i].Recalled
		if pieces[i].Watermark.After(watermark) { // what any task has closed stays closed
			watermark = pieces[i].Watermark
		}
		if pieces[i].Horizon.After(horizon) {
			horizon = pieces[i].Horizon
		}
	}
	keys := 0
	switch {
	case p.memory != nil:
		err = p.memory.load(ctx, layers, r.DroppedFields(p.c.Name))
		keys = p.memory.confirm()
	case p.shadow != nil:
		err = p.shadow.restore(ctx, r, all, eventTime{watermark, horizon})
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stats.Keys, p.stats.Watermark, p.horizon = uint64(keys), watermark, horizon
	p.holding.restored, p.provenance.recalled, p.unticked = keys > 0, recalled, unticked
	p.lost, p.hadFinished = lost, hadFinished(r, pieces)
	return err
}
