package recovery

import (
	"maps"

	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/perfguard"
)

// Live tuples may overtake the end of an epoch at a bolt, and their effects are then in its piece of that epoch's
// checkpoint. If their spout went on from its own positions in that checkpoint, they would count twice. So the
// bolt's piece says how far they may have come, and the spout resumes from there. The tuples in between count as lost.

// Overtakers returns how far the live spouts upstream of a bolt have read, for its piece of an epoch.
func (fs *frontiers) Overtakers(bolt *graph.Component, epoch uint64) (all []checkpoint.Overtaker) {
	for _, spout := range bolt.Spouts {
		for i := 0; spout.Source.Live && i < spout.Parallelism; i++ {
			f := fs.Frontier(spout.Task(i))
			if len(f.Positions) == 0 {
				continue
			}
			o := checkpoint.Overtaker{Spout: spout.Name, Task: i, Roots: f.Count, Uncounted: f.Uncounted, Positions: map[string]checkpoint.Position{}}
			for name, at := range f.Positions {
				o.Positions[name] = checkpoint.Position{Offset: at.Offset, Note: at.Note, Epoch: epoch + 1}
			}
			all = append(all, o)
		}
	}
	return all
}

// skipOvertakers moves the pieces of live spouts on, past the tuples whose effects other pieces may hold.
func (c *Checkpoint) skipOvertakers() {
	for _, pieces := range c.Pieces {
		for i := range pieces {
			for _, o := range pieces[i].Overtakers {
				c.skip(&o)
			}
		}
	}
}

// Missing returns the tally of the records that a spout leaves out by going from one count on to a later one.
// uncounted is as in a [checkpoint.Overtaker].
func Missing(from, to, uncounted uint64) perfguard.Tally {
	return perfguard.Tally{Roots: to - from, Shortfall: float64(to - from), Uncounted: uncounted > from}
}

func (c *Checkpoint) skip(o *checkpoint.Overtaker) {
	for i := range c.Pieces[o.Spout] {
		p := &c.Pieces[o.Spout][i]
		if p.Task != o.Task || p.Roots >= o.Roots {
			continue
		}
		id := PieceID{o.Spout, o.Task}
		c.Skipped[id] = c.Skipped[id].Plus(Missing(p.Roots, o.Roots, o.Uncounted))
		positions := map[string]checkpoint.Position{}
		maps.Copy(positions, p.Positions)
		maps.Copy(positions, o.Positions)
		p.Roots, p.Positions = o.Roots, positions
	}
}
