package recovery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/keyed"
	"github.com/gale-stream/gale/internal/state/stored"
	"github.com/gale-stream/gale/perfguard"
)

// Checkpoint is a checkpoint whose index has been read.
type Checkpoint struct {
	*checkpoint.Record
	// Pieces holds the pieces of each component, by its name.
	Pieces map[string][]checkpoint.Piece
	// Skipped counts, for the pieces of live spouts, the records that their positions have been moved past.
	Skipped map[PieceID]perfguard.Tally
	// Tentative is set if its workers still run, so that a later checkpoint will be loaded in its place.
	Tentative bool
}

// PieceID names a piece.
type PieceID struct {
	Component string
	Task      int
}

// Load reads the index of a checkpoint. It refuses one that holds state which the topology would not take up.
func Load(ctx context.Context, g *graph.Graph, store checkpoint.Store, r *checkpoint.Record, tentative bool) (*Checkpoint, error) {
	pieces, err := r.Pieces(ctx, store)
	if err != nil {
		return nil, fmt.Errorf("%w; --fresh starts without it", err)
	}
	c := &Checkpoint{Record: r, Pieces: pieces, Skipped: map[PieceID]perfguard.Tally{}, Tentative: tentative}
	for _, name := range slices.Sorted(maps.Keys(pieces)) {
		if what := c.orphaned(g.Spec, name); what != "" {
			return nil, fmt.Errorf("it holds %s of %q, for which this topology has no place; keep the component, or give --drop-state %[2]s", what, name)
		}
	}
	c.skipOvertakers()
	if tentative { // the version that still runs will deal with those tuples, so they must not be reported as lost
		clear(c.Skipped)
	}
	c.passDown(g)
	return c, nil
}

// Finished reports whether a component has come to the end of its input, and has no need to do so
// again. All that may be left is to release what it had emitted.
func (c *Checkpoint) Finished(component string) bool {
	return !c.Reopened && allFinished(c.Pieces[component])
}

// CaughtUp reports whether a spout had caught up with its source, for a table that is loaded first. A spout that had
// ended, and now looks for more input, has to catch up anew.
func (c *Checkpoint) CaughtUp(spout string) bool {
	pieces := c.Pieces[spout]
	return len(pieces) > 0 && !slices.ContainsFunc(pieces, func(p checkpoint.Piece) bool { return !p.CaughtUp || p.Finished && c.Reopened })
}

func allFinished(pieces []checkpoint.Piece) bool {
	return len(pieces) > 0 && !slices.ContainsFunc(pieces, func(p checkpoint.Piece) bool { return !p.Finished })
}

// orphaned says what the pieces of a component hold that the topology would not take up, if anything.
func (c *Checkpoint) orphaned(s *spec.Spec, name string) string {
	var now spec.Component
	if i := s.Index(name); i >= 0 {
		now = s.Components[i]
	}
	for i := range c.Pieces[name] {
		switch p := &c.Pieces[name][i]; {
		case len(p.Layers) > 0 && !now.Calls.Stateful:
			return "the keyed state"
		case len(p.Positions) > 0 && !now.Source.Resumes:
			return "the positions"
		case len(p.Held) > 0 && !c.Clean && now.Calls.Shadow == 0:
			return "unreleased results"
		}
	}
	return ""
}

// passDown adds to each component's pieces what follows from those upstream. It lacks the epochs that
// they lack, and it has not finished if they go on, as a component that is new or was dropped does.
func (c *Checkpoint) passDown(g *graph.Graph) {
	lost, goesOn := make([]perfguard.Span, len(g.Components)), make([]bool, len(g.Components))
	for id, component := range g.Components {
		pieces := c.Pieces[component.Name]
		goesOn[id] = component.Saved() && !allFinished(pieces)
		for i := range pieces {
			lost[id] = lost[id].Cover(pieces[i].Lost)
		}
	}
	for _, e := range g.Edges {
		lost[e.To], goesOn[e.To] = lost[e.To].Cover(lost[e.From]), goesOn[e.To] || goesOn[e.From]
	}
	for id, component := range g.Components {
		pieces := c.Pieces[component.Name]
		for i := range pieces {
			pieces[i].Lost, pieces[i].Finished = lost[id], !goesOn[id]
		}
	}
}

// RestoreError adds to the error of a component's state that has not loaded how to go on without it.
func RestoreError(component string, err error) error {
	remedy := fmt.Sprintf("--drop-state %s starts without it", component)
	if loss, ok := errors.AsType[*stored.LossError](err); ok {
		var flags []string
		for _, f := range loss.Fields {
			flags = append(flags, fmt.Sprintf("--drop-state %s:%s", component, f.Name))
		}
		remedy = fmt.Sprintf("tag a renamed field with its old name, as in cbor:%q, or give up the values with %s",
			loss.Fields[0].Name, strings.Join(flags, " "))
	}
	if orphan, ok := errors.AsType[*keyed.OrphanError](err); ok {
		remedy = fmt.Sprintf("keep them, or give them up with --drop-state %s:%s", component, orphan.Name)
	}
	return fmt.Errorf("the state of %q: %w; %s", component, err, remedy)
}
