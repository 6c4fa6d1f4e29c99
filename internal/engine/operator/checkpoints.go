package operator

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/gale-stream/gale/internal/engine/recovery"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/keyed"
	"github.com/gale-stream/gale/perfguard"
)

func (p *pair) Begin(start recovery.Start) {
	origin := p.Env.Origin
	p.in.StartAt(start.Epoch)
	if p.shadow != nil {
		p.shadow.begin(start.Epoch)
	}
	p.ticker.from, p.epochs.from = cmp.Or(p.ticker.restoredFrom, start.Epoch), start.Epoch
	p.replay.owed = p.Env.Peers.Frontier(p.ID).Emission
	p.replay.spent = p.Env.Peers.SpentSince(p.ID, origin.Restored)
	if !origin.Replacement() {
		return
	}
	if !p.epochs.hadFinished {
		lost := perfguard.Span{First: p.Component.LostFrom(origin.Restored), Last: start.Epoch - 1}
		if start.FirstLost {
			lost.Last = start.Epoch
		}
		p.epochs.lost = p.epochs.lost.Cover(lost)
	}
	p.SkipTo(start, true)
}

// save hands over the pair's snapshot of an epoch that it has just ended, before its next step.
func (p *pair) save(epoch uint64, last bool) {
	if p.state == nil {
		p.snapshot(epoch, last)
		return
	}
	p.state.endEpoch(epoch, p.inputTime(), func() { p.snapshot(epoch, last) })
}

func (p *pair) snapshot(epoch uint64, last bool) {
	p.Save(epoch, last, p.in.Resumes(), func(s *recovery.Snapshot) {
		s.Piece.Watermark, s.Piece.Horizon = p.Stats.Watermark, p.epochs.horizon
		if p.dating != nil {
			s.Piece.Dated = p.dating.reached.horizon
		}
		if p.in.Ahead() > epoch && skipsAfterCrash(p.Task) {
			s.Piece.Overtakers = p.Env.Peers.Overtakers(p.Component, epoch)
		}
		switch {
		case p.state != nil:
			s.Store = p.state.Cut(epoch, last && p.in.Resumes())
			s.Piece.Window, s.Piece.Recalled = p.Component.Calls.Window, p.provenance.recalled
			if p.user.ticker != nil {
				s.Piece.Unticked = p.ticker.from
			}
			// The task that it replaces may have ended too, and then the sinks ignore its markers.
			if last && p.Env.Saver.Committed() == p.Env.Origin.Restored {
				s.Piece.Lost = p.epochs.lost
			}
		case p.shadow != nil:
			p.shadow.snapshot(s)
		}
	})
}

func (p *pair) Restore(ctx context.Context, c *recovery.Checkpoint) error {
	name := p.Component.Name
	all, err := mergePieces(c.Pieces[name], p.Component.Calls.Window)
	if err != nil {
		return err
	}
	keys := 0
	switch {
	case p.state != nil:
		err = p.loadState(ctx, c, &all)
		keys = p.state.Len()
	case p.shadow != nil:
		err = p.shadow.restore(ctx, c, eventTime{all.Watermark, all.Horizon})
	}
	p.Lock()
	defer p.Unlock()
	p.Stats.Keys, p.Stats.Watermark, p.provenance.recalled = uint64(keys), all.Watermark, all.Recalled || len(p.Component.Tables) > 0
	p.ticker.restored, p.ticker.restoredFrom = len(all.Layers) > 0 && (keys > 0 || p.state.HasCollections()), all.Unticked
	p.epochs.horizon, p.epochs.hadFinished, p.epochs.lost = all.Horizon, c.Finished(name), perfguard.Span{}
	if p.dating != nil {
		p.dating.reached = eventTime{horizon: all.Dated}
	}
	if p.Env.Origin.Replacement() { // or else the sinks take it into their histories now
		p.epochs.lost = all.Lost
	}
	return err
}

// loadState loads keyed state. The bolt must be made first, since its constructor declares its maps and lists.
func (p *pair) loadState(ctx context.Context, c *recovery.Checkpoint, all *checkpoint.Piece) error {
	if err := p.state.Open(); err != nil {
		return err
	}
	if len(all.Layers) > 0 && p.user.code == nil {
		p.unopened = p.construct()
	}
	return p.state.Follow(ctx, &keyed.Source{
		Store: p.Env.Saver.Store, Piece: all, Epoch: c.Epoch, Now: p.Env.Clock.HostTime(), Expendable: c.DroppedFields(p.Component.Name),
		TimeAll: p.Component.Calls.Window != "" && p.timers != nil && !all.Timers, Tentative: c.Tentative,
	})
}

// mergePieces returns what the pieces of a bolt's tasks say together. window is the shape of the bolt's windows now.
func mergePieces(pieces []checkpoint.Piece, window string) (all checkpoint.Piece, err error) {
	for i := range pieces {
		p := &pieces[i]
		if p.Window != "" && p.Window != window && len(p.Layers) > 0 {
			return all, fmt.Errorf("it holds %s, and this version has %s", p.Window, cmp.Or(window, "no windows"))
		}
		all.Layers, all.Recalled, all.Lost = append(all.Layers, p.Layers...), all.Recalled || p.Recalled, all.Lost.Cover(p.Lost)
		if all.Timers = all.Timers || p.Timers; p.Expiry != nil && (all.Expiry == nil || p.Expiry.Through > all.Expiry.Through) {
			all.Expiry = p.Expiry
		}
		if p.Unticked > 0 {
			all.Unticked = min(cmp.Or(all.Unticked, p.Unticked), p.Unticked)
		}
		// What any task has closed stays closed.
		all.Watermark, all.Closed = later(all.Watermark, p.Watermark), later(all.Closed, p.Closed)
		all.Horizon, all.Dated = later(all.Horizon, p.Horizon), later(all.Dated, p.Dated)
	}
	return all, nil
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (p *pair) Committed() {
	if p.shadow != nil {
		p.Wake()
	}
}
