package operator

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/engine/recovery"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/engine/typed"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/perfguard"
)

// snapshot fills in the sink's snapshot: the levels so far, and the epochs that it has not released.
func (s *shadow) snapshot(snapshot *recovery.Snapshot) {
	sink := s.task.Component
	if s.task.Env.Saver.Store == nil {
		return
	}
	snapshot.Piece.Histories = map[string]perfguard.History{}
	for i, source := range sink.Spouts {
		snapshot.Piece.Histories[source.Name] = s.store.Sources[i].History()
	}
	epochs := slices.Clone(s.sealed.All())
	snapshot.Store = func(ctx context.Context, store checkpoint.Store, p *checkpoint.Piece) error {
		for _, e := range epochs {
			if len(e.results) == 0 && !e.Last {
				continue
			}
			if err := s.write(ctx, e, store, snapshot.Epoch); err != nil {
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

// write stores an epoch's results, unless an earlier checkpoint has.
func (s *shadow) write(ctx context.Context, e *sealedEpoch, store checkpoint.Store, epoch uint64) error {
	if e.object != nil {
		return nil
	}
	verdicts, strictest := make([]typed.Verdict, len(e.results)), s.task.Component.Guarantee
	for i, r := range e.results {
		verdicts[i] = typed.Verdict{From: r.From, Level: r.Level, Met: r.Met && !perfguard.Meets(r.Level, strictest)}
	}
	data, err := s.part.Results.Encode(e.values, verdicts)
	if err == nil {
		e.object, err = checkpoint.Write(ctx, store, epoch, data)
	}
	return err
}

// restore takes up the epochs that a checkpoint has not released. at is the event time of the sink's input.
func (s *shadow) restore(ctx context.Context, c *recovery.Checkpoint, at eventTime) error {
	t, name := s.task, s.task.Component.Name
	var epochs []*sealedEpoch
	for _, piece := range c.Pieces[name] {
		if c.Clean || !t.Inherits(&piece) {
			continue
		}
		for _, h := range piece.Held {
			e, err := s.load(ctx, h, c.DroppedFields(name))
			if err != nil {
				return err
			}
			e.Last = e.Last && c.Finished(name) // or else more is to come
			e.Resumes = e.Resumes && e.Last
			epochs = append(epochs, e)
		}
	}
	slices.SortStableFunc(epochs, func(a, b *sealedEpoch) int { return cmp.Compare(a.Number, b.Number) })

	t.Lock()
	defer t.Unlock()
	s.sealed.Truncate(0)
	s.sealed.Push(epochs...)
	s.waiting, s.bytes, s.released = 0, 0, at
	if len(epochs) > 0 {
		s.released = epochs[0].at
	}
	for _, e := range epochs {
		s.waiting, s.bytes = s.waiting+len(e.results), s.bytes+e.bytes
	}
	for i, source := range t.Component.Spouts {
		s.store.Sources[i].Resume(history(t, c, source))
	}
	return nil
}

func (s *shadow) load(ctx context.Context, h checkpoint.Held, expendable []string) (*sealedEpoch, error) {
	env := s.task.Env
	data, err := checkpoint.Read(ctx, env.Saver.Store, h.Results)
	if err != nil {
		return nil, err
	}
	values, verdicts, dropped, err := s.part.Results.Decode(data, expendable)
	if err != nil {
		return nil, fmt.Errorf("its unreleased results were stored with another type: %w", err)
	}
	e := &sealedEpoch{
		Epoch: bolt.Epoch{Number: h.Epoch, Last: h.Last, Resumes: h.Resumes, Writer: h.Writer, Missing: h.Missing},
		at:    eventTime{h.Watermark, h.Horizon}, object: h.Results,
		held: held{values: values, bytes: values.Weighed(s.part.Types.Scale, 0, len(verdicts)).Bytes()},
	}
	if dropped { // the next checkpoint stores them anew, so that no later version finds the field again
		e.object = nil
	}
	for _, v := range verdicts {
		e.results = append(e.results, perfguard.Result[deadline.Instant]{
			Value: env.Now(), From: v.From, Level: v.Level, Met: v.Met || perfguard.Meets(v.Level, s.task.Component.Guarantee),
		})
	}
	return e, nil
}

// history returns the lowest history that any of a sink's tasks had of a spout, less what has been lost since.
// A sink that is new goes by the other sinks, since the state upstream may lack what they know to be missing.
func history(t *task.Task, c *recovery.Checkpoint, source *graph.Component) perfguard.History {
	sink, env := t.Component, t.Env
	pieces := c.Pieces[sink.Name]
	if len(pieces) == 0 && !slices.Contains(c.Dropped, sink.Name) {
		for _, name := range slices.Sorted(maps.Keys(c.Pieces)) {
			pieces = append(pieces, c.Pieces[name]...)
		}
	}
	var h perfguard.History
	found := false
	for i := range pieces {
		if own, ok := pieces[i].HistoryOf(source.Name); ok && (!found || own.Without(pieces[i].Lost).Level() < h.Level()) {
			h, found = own.Until(c.Epoch).Without(pieces[i].Lost), true
		}
	}
	h = h.Until(c.Epoch)
	// With no checkpoint yet, the roots that were lost are the first of this topology.
	if !found && (c.Epoch > 0 || !c.Interrupted || !env.Saver.On) {
		return h
	}
	if env.Origin.Replacement() || c.Clean && !c.Interrupted { // the other workers have run on, or all have drained
		return h
	}
	if sink.Volatile && env.Origin.Policy == recovery.Continue {
		h = h.Without(perfguard.Span{First: 1, Last: h.Last})
	}
	if !source.Source.Resumes && !c.Finished(source.Name) {
		h = h.Interrupted()
	}
	return h
}
