package recovery

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/state/checkpoint"
)

// assembler stores snapshots, and makes a save of an epoch once it has one from each of the worker's tasks.
type assembler struct {
	store   checkpoint.Store // nil if nothing is to be stored
	tasks   int
	byEpoch map[uint64][]*Snapshot
	finals  []*Snapshot
	// index is the latest index that was written, and object where it lies.
	index  []byte
	object checkpoint.Object
}

// add stores a snapshot, and offers the saves that were waiting only for it.
func (a *assembler) add(ctx context.Context, s *Snapshot, offer func(checkpoint.Save)) error {
	if s.Store != nil && a.store != nil {
		if err := guard.Call(func() error { return s.Store(ctx, a.store, &s.Piece) }); err != nil {
			return fmt.Errorf("%s: %w", s.Piece.Component, err)
		}
	}
	s.Store = nil
	if s.Last {
		a.finals = append(a.finals, s)
	} else {
		a.byEpoch[s.Epoch] = append(a.byEpoch[s.Epoch], s)
	}
	if len(a.finals) == a.tasks {
		latest := slices.MaxFunc(a.finals, func(a, b *Snapshot) int { return cmp.Compare(a.Epoch, b.Epoch) })
		return a.complete(ctx, checkpoint.Save{Epoch: latest.Epoch, Last: true}, a.finals, offer)
	}
	for _, epoch := range slices.Sorted(maps.Keys(a.byEpoch)) {
		all := slices.Clip(a.byEpoch[epoch])
		for _, final := range a.finals {
			if final.Epoch <= epoch {
				all = append(all, final)
			}
		}
		if len(all) < a.tasks {
			break
		}
		if err := a.complete(ctx, checkpoint.Save{Epoch: epoch}, all, offer); err != nil {
			return err
		}
	}
	return nil
}

// complete writes the index of a save, unless it is the same as the last, and offers the save.
func (a *assembler) complete(ctx context.Context, save checkpoint.Save, snapshots []*Snapshot, offer func(checkpoint.Save)) error {
	slices.SortFunc(snapshots, func(a, b *Snapshot) int { return cmp.Compare(a.Task, b.Task) })
	pieces := make([]checkpoint.Piece, len(snapshots))
	for i, s := range snapshots {
		pieces[i] = s.Piece
		save.Books.Add(&s.Books)
	}
	if a.store != nil {
		index, err := checkpoint.EncodeIndex(pieces)
		if err == nil && !bytes.Equal(index, a.index) {
			a.object, err = checkpoint.Write(ctx, a.store, save.Epoch, index)
		}
		if err != nil {
			return err
		}
		a.index, save.Index = index, a.object
	}
	maps.DeleteFunc(a.byEpoch, func(e uint64, _ []*Snapshot) bool { return e <= save.Epoch })
	offer(save)
	return nil
}
