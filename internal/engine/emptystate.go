package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/spout"
)

// resumption returns what a spout is told of its start, beside its positions and notes.
//
// A source such as a consumer group remembers a position of its own. Going on from there would leave
// keyed state that starts empty without the records before it, for good. Windows are no reason to refuse,
// since a run that ends emits them all. A run that is told to start over may have given up open ones.
func (s *source[T]) resumption(pieces map[string][]checkpoint.Piece) spout.Resumption {
	r := spout.Resumption{CommitsAtEnd: s.commitsAtEnd()}
	own := pieces[s.c.Name]
	if slices.ContainsFunc(own, func(p checkpoint.Piece) bool { return len(p.Positions) > 0 }) {
		return r
	}
	// Epochs commit while a spout still waits for its source. Such a checkpoint has settled nothing.
	unsettled := len(own) > 0
	var empty, unchosen []string
	for _, c := range s.c.downstream {
		if c.Calls.Stateful && (unsettled || len(pieces[c.Name]) == 0) {
			empty = append(empty, c.Name)
			if c.Calls.Window == "" && !slices.Contains(s.w.dropped, c.Name) {
				unchosen = append(unchosen, c.Name)
			}
		}
	}
	switch {
	case len(empty) == 0:
	case s.w.fresh || slices.Contains(s.w.dropped, s.c.Name):
		r.StartOver = true
	case len(unchosen) > 0:
		r.Refusal = &Halt{Text: fmt.Sprintf("the state of %q starts empty, and would lack what has been acknowledged; "+
			"go on from a checkpoint with --state or submit --replace, read it all again with --fresh, or do without it with --drop-state %s",
			unchosen[0], strings.Join(unchosen, " --drop-state "))}
	}
	return r
}

// commitsAtEnd reports whether the effect of the spout's roots may exist only in memory until its input has ended.
func (s *source[T]) commitsAtEnd() bool {
	return !s.w.saver.durable && slices.ContainsFunc(s.c.downstream, func(c *component) bool { return c.Calls.Stateful || c.Calls.Tick > 0 })
}
