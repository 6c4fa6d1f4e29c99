package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/outbox"
	"github.com/gale-stream/gale/internal/state/stored"
	"github.com/gale-stream/gale/perfguard"
)

// sealed is a settled epoch of a shadowed sink. Its results have their levels, and are on their way out.
type sealed[In any] struct {
	bolt.Epoch
	at      eventTime
	results []perfguard.Result[held[In]]
	next    int // the first that has not left
	// object holds the results in the checkpoints. It belongs to the saver.
	object checkpoint.Object
}

// storedResult is a result in a checkpoint. The tags of its fields are stored.
type storedResult[In any] struct {
	Value In      `cbor:"Value"`
	From  uint64  `cbor:"From"`
	Level float64 `cbor:"Level"`
	// Met is set if it is to be released though its level is below the strictest guarantee upstream.
	Met bool `cbor:"Met,omitempty"`
}

// releasing returns the sealed epoch whose results may leave, or nil. Where a later run could compute them
// again, they wait for the epoch's commit.
func (p *pair[In, Out]) releasing() *sealed[In] {
	if p.shadow == nil || p.shadow.sealed.len() == 0 {
		return nil
	}
	if e := p.shadow.sealed.all()[0]; !p.w.saver.durable || e.Number <= p.w.saver.committed.Load() {
		return e
	}
	return nil
}

// stepSealed takes one step towards releasing the oldest sealed epoch, if it can.
func (p *pair[In, Out]) stepSealed() bool {
	s, e := p.shadow, p.releasing()
	if e == nil {
		return false
	}
	s.released = e.at
	switch {
	case e.next < len(e.results):
		if p.saturated() {
			return false
		}
		p.releaseNext(e)
	case len(p.flying)+p.retries.Len() > 0:
		return false
	default:
		done, moved := p.stepEnd(s.ending(e))
		if done {
			s.spoiled = p.stats.Spoiled
			delete(p.damage, e.Number)
			s.sealed.drop(1)
			s.waiting -= len(e.results)
			s.throttle()
		}
		return moved
	}
	return true
}

// ending returns what EndEpoch is told of an epoch, once the sink has been given its results. Those
// on which it has failed are missing too.
func (s *shadow[In]) ending(e *sealed[In]) bolt.Epoch {
	if s.spoiled < s.t.stats.Spoiled {
		s.store.Forfeit(e.Number)
		s.spoiled, s.dropped = s.t.stats.Spoiled, true
	}
	ending := e.Epoch
	if s.dropped { // perhaps since this epoch was sealed
		ending.Missing = max(ending.Missing, s.store.Missing())
	}
	return ending
}

// releaseNext hands a result to the sink, or to its handler if it has missed the guarantee.
func (p *pair[In, Out]) releaseNext(e *sealed[In]) {
	r := &e.results[e.next]
	e.next++
	p.shadow.waits.Record(p.now.Sub(r.Value.since), 1)
	if r.Met {
		p.stats.Released++
	} else {
		p.stats.Withheld++
	}
	if r.Met || p.user.withheld != nil {
		h := p.rootless(r.From)
		h.Level = r.Level
		p.launch(&attempt[In]{header: h, epoch: e.Number, value: r.Value.value, lease: p.lease(), withheld: !r.Met, settled: true, result: e.next - 1})
	}
}

// call names a call in the release of the oldest sealed epoch, by the index of its result.
func (s *shadow[In]) call(index int) outbox.Call {
	e := s.sealed.all()[0]
	return outbox.Call{Writer: e.Writer, Epoch: e.Number, Index: index}
}

func (p *pair[In, Out]) committed() {
	if p.shadow != nil {
		p.wake()
	}
}

// save fills in the sink's share: the levels so far, and the epochs that it has not released.
func (s *shadow[In]) save(sh *share) {
	if s.t.w.saver.store == nil {
		return
	}
	sh.piece.Histories = map[string]perfguard.History{}
	for i, c := range s.t.c.spouts {
		sh.piece.Histories[c.Name] = s.store.Sources[i].History()
	}
	epochs := slices.Clone(s.sealed.all())
	sh.store = func(ctx context.Context, store checkpoint.Store, p *checkpoint.Piece) error {
		for _, e := range epochs {
			if len(e.results) == 0 && !e.Last {
				continue
			}
			if err := e.store(ctx, store, sh.epoch, s.t.c.guarantee); err != nil {
				return err
			}
			p.Held = append(p.Held, checkpoint.Held{
				Writer: e.Writer, Epoch: e.Number, Last: e.Last, Resumes: e.Resumes, Missing: e.Missing,
				Watermark: e.at.watermark, Horizon: e.at.horizon, Results: e.object,
			})
		}
		return nil
	}
}

func (e *sealed[In]) store(ctx context.Context, store checkpoint.Store, epoch uint64, strictest float64) error {
	if e.object != nil {
		return nil
	}
	results := make([]storedResult[In], len(e.results))
	for i, r := range e.results {
		results[i] = storedResult[In]{Value: r.Value.value, From: r.From, Level: r.Level, Met: r.Met && !perfguard.Meets(r.Level, strictest)}
	}
	data, err := stored.Encode(&results)
	if err == nil {
		e.object, err = checkpoint.Write(ctx, store, epoch, data)
	}
	return err
}

func (s *shadow[In]) restore(ctx context.Context, r *checkpoint.Record, all map[string][]checkpoint.Piece, at eventTime) error {
	pieces := all[s.t.c.Name]
	var epochs []*sealed[In]
	for i := range pieces {
		if r.Clean || !s.t.inherits(&pieces[i]) {
			continue
		}
		for _, h := range pieces[i].Held {
			e, err := s.load(ctx, h, r.DroppedFields(s.t.c.Name))
			if err != nil {
				return err
			}
			e.Last = e.Last && hadFinished(r, pieces) // or else more is to come
			e.Resumes = e.Resumes && e.Last
			epochs = append(epochs, e)
		}
	}
	slices.SortStableFunc(epochs, func(a, b *sealed[In]) int { return cmp.Compare(a.Number, b.Number) })
	s.t.mu.Lock()
	defer s.t.mu.Unlock()
	s.sealed, s.waiting = fifo[*sealed[In]]{items: epochs}, 0
	if s.released = at; len(epochs) > 0 {
		s.released = epochs[0].at
	}
	for _, e := range epochs {
		s.waiting += len(e.results)
	}
	for i, c := range s.t.c.spouts {
		s.store.Sources[i].Resume(s.history(r, all, c))
	}
	return nil
}

func (s *shadow[In]) load(ctx context.Context, h checkpoint.Held, expendable []string) (*sealed[In], error) {
	data, err := checkpoint.Read(ctx, s.t.w.saver.store, h.Results)
	if err != nil {
		return nil, err
	}
	var results []storedResult[In]
	dropped, err := stored.DecodeWithout(data, &results, expendable)
	if err != nil {
		return nil, fmt.Errorf("its unreleased results were stored with another type: %w", err)
	}
	e := &sealed[In]{
		Epoch: bolt.Epoch{Number: h.Epoch, Last: h.Last, Resumes: h.Resumes, Writer: h.Writer, Missing: h.Missing},
		at:    eventTime{h.Watermark, h.Horizon}, object: h.Results,
	}
	if dropped { // the next checkpoint stores them anew, so that no later version finds the field again
		e.object = nil
	}
	for _, r := range results {
		e.results = append(e.results, perfguard.Result[held[In]]{
			Value: held[In]{value: r.Value, since: s.t.w.Now()}, From: r.From, Level: r.Level, Met: r.Met || perfguard.Meets(r.Level, s.t.c.guarantee),
		})
	}
	return e, nil
}

// history returns the lowest that any of the sink's tasks had of a spout, less what has been lost since.
// A sink that is new goes by the others, since the state upstream may lack what they know to be missing.
func (s *shadow[In]) history(r *checkpoint.Record, all map[string][]checkpoint.Piece, source *component) perfguard.History {
	pieces := all[s.t.c.Name]
	if len(pieces) == 0 && !slices.Contains(r.Dropped, s.t.c.Name) {
		for _, name := range slices.Sorted(maps.Keys(all)) {
			pieces = append(pieces, all[name]...)
		}
	}
	var h perfguard.History
	found := false
	for i := range pieces {
		if p, ok := pieces[i].HistoryOf(source.Name); ok && (!found || p.Without(pieces[i].Lost).Level() < h.Level()) {
			h, found = p.Until(r.Epoch).Without(pieces[i].Lost), true
		}
	}
	// With no checkpoint yet, the roots that were lost are the first of this topology.
	if h = h.Until(r.Epoch); !found && (r.Epoch > 0 || !r.Interrupted || !s.t.w.saver.on) {
		return h
	}
	if s.t.w.newcomer() || r.Clean && !r.Interrupted { // the other workers have run on, or all have drained
		return h
	}
	if s.t.c.volatile && !s.t.w.rewinds {
		h = h.Without(perfguard.Span{First: 1, Last: h.Last})
	}
	if !source.Source.Resumes && !hadFinished(r, all[source.Name]) {
		h = h.Interrupted()
	}
	return h
}
