package source

import (
	"slices"

	"github.com/gale-stream/gale/internal/engine/ingest"
	"github.com/gale-stream/gale/internal/engine/recovery"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/spout"
)

// replayedBefore returns how many tuples a [spout.Replayer] had emitted when a hand-over left the checkpoint. A new
// submission may have other tuples, so it starts from the first.
func (s *source[T]) replayedBefore(c *recovery.Checkpoint) uint64 {
	pieces := c.Pieces[s.Component.Name]
	own := slices.IndexFunc(pieces, func(p checkpoint.Piece) bool { return p.Task == s.Index })
	if c.Reopened || own < 0 || len(pieces) != s.Component.Parallelism { // other tasks would divide the tuples otherwise
		return 0
	}
	return pieces[own].Replayed
}

// replayedThrough returns what the piece of an epoch holds for [source.replayedBefore].
func (s *source[T]) replayedThrough(e *ingest.Epoch) uint64 {
	if !e.Last || !s.Component.Needs.Replays {
		return 0
	}
	return s.bookmark.replayed + s.feed.Passed()
}

func (s *source[T]) skipReplayed() {
	if user, ok := s.user.(spout.Replayer); ok && s.Component.Needs.Replays {
		user.SkipFirst(s.bookmark.replayed)
	}
}
