package source

import (
	"fmt"
	"slices"

	"github.com/gale-stream/gale/internal/engine/ingest"
	"github.com/gale-stream/gale/internal/engine/recovery"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/stored"
	"github.com/gale-stream/gale/spout"
)

// list is a [spout.Replayer] whose tuples may differ from one process to the next, as those of [spout.Values] may.
// Its place is the tuples that it has left.
type list[T any] interface {
	ValuesAfter(n uint64) []T
	SetValues(rest []T)
}

// replay is the place of a [spout.Replayer] in a hand-over.
type replay struct {
	emitted uint64
	// unsent is the stored form of what a [list] has left, or nil.
	unsent []byte
}

// replayedBefore returns the place at which a hand-over left the checkpoint. A new submission may have other tuples,
// so it starts from the first.
func (s *source[T]) replayedBefore(c *recovery.Checkpoint) replay {
	pieces := c.Pieces[s.Component.Name]
	own := slices.IndexFunc(pieces, func(p checkpoint.Piece) bool { return p.Task == s.Index })
	if c.Reopened || own < 0 || len(pieces) != s.Component.Parallelism { // other tasks would divide the tuples otherwise
		return replay{}
	}
	return replay{pieces[own].Replayed, pieces[own].Unsent}
}

// replayedThrough returns what the piece of an epoch holds for [source.replayedBefore].
func (s *source[T]) replayedThrough(e *ingest.Epoch) (r replay) {
	if !e.Last || !s.Component.Needs.Replays {
		return r
	}
	r.emitted = s.bookmark.replayed.emitted + s.feed.Passed()
	if user, ok := s.user.(list[T]); ok && s.bookmark.resumes {
		var err error
		if r.unsent, err = stored.Encode(new(user.ValuesAfter(s.feed.Passed()))); err != nil {
			s.Log().Warn("the values that are left cannot be stored, so the next worker will go by their number", "error", err)
		}
	}
	return r
}

// skipReplayed brings the spout to its place.
func (s *source[T]) skipReplayed() {
	user, replays := s.user.(spout.Replayer)
	if !replays || !s.Component.Needs.Replays {
		return
	}
	place := s.bookmark.replayed
	own, isList := user.(list[T])
	if !isList || place.unsent == nil {
		user.SkipFirst(place.emitted)
		return
	}
	var rest []T
	if err := stored.Decode(place.unsent, &rest); err != nil {
		s.Env.Life.Fail(fmt.Errorf("the values that %s had left cannot be read: %w; --fresh starts without them", s.Component.Name, err))
	}
	own.SetValues(rest)
}
