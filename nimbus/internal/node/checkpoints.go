package node

import (
	"context"
	"time"

	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/store"
)

// chunkSweepPeriod is the time between two looks for parts of checkpoints that are needed no more.
const chunkSweepPeriod = 15 * time.Second

// tendCheckpoints deletes what has been of no use at two looks in a row. That leaves a worker that
// has just been told of a checkpoint the time to begin loading it.
func (d *Daemon) tendCheckpoints(ctx context.Context) {
	var spent map[checkpoint.Ref]bool
	for wait.For(ctx, chunkSweepPeriod) {
		var err error
		if !d.leads() {
			spent = nil
		} else if spent, err = d.sweepChunks(ctx, spent); err != nil && ctx.Err() == nil && d.leads() {
			d.note("some parts of old checkpoints were not deleted", err)
		}
	}
}

// sweepChunks deletes the chunks that are not needed, and were spent before. It returns the others
// that are not needed, also beside the error of a checkpoint that cannot be read.
func (d *Daemon) sweepChunks(ctx context.Context, before map[checkpoint.Ref]bool) (spent map[checkpoint.Ref]bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	// The list comes first, so that whoever wrote a chunk in it is known to the state.
	refs, err := d.store.ListChunks(ctx)
	if err != nil || len(refs) == 0 {
		return nil, err
	}
	records, open, err := d.node.Checkpoints()
	if err != nil {
		return nil, err
	}
	needs, unreadable := checkpoint.NeedsOf(ctx, store.Chunks{Store: d.store}, records)
	spent = map[checkpoint.Ref]bool{}
	for _, ref := range refs {
		writer, epoch := ref.Origin()
		switch committed, live := open[control.ID(writer)]; {
		case needs.Has(ref) || live && epoch > committed:
		case !before[ref]:
			spent[ref] = true
		default:
			if err := d.store.DeleteChunk(ctx, ref); err != nil {
				return before, err
			}
		}
	}
	return spent, unreadable
}
