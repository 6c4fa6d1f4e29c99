package explain

import (
	"fmt"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/observe/story"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
)

// MaxNamed is how many roots with one id a story has.
const MaxNamed = 8

// Story is what gale explain --id prints. Scripts rely on its JSON, so keys may be added, but never removed.
type Story struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	// Roots holds the roots that had the id, the latest first. More is set if there are others.
	Roots []NamedRoot `json:"roots"`
	More  bool        `json:"more"`
}

// NamedRoot is a root that had an id.
type NamedRoot struct {
	Root
	Spout string `json:"spout"`
	// Run is the id of the submission that it was in.
	Run   string  `json:"run"`
	Level float64 `json:"level"`
	// Followed is set if it asked to be.
	Followed bool `json:"followed"`
	// Note says what is known of the root, if its steps do not go beyond the spout.
	Note string `json:"note,omitempty"`
}

// Named explains some records of a run of a topology.
func Named(s *spec.Spec, figures *stats.Snapshot, run string, records []story.Record) (roots []NamedRoot) {
	e := explainer{spec: s, figures: figures}
	for i := range records {
		r := &records[i]
		roots = append(roots, NamedRoot{Root: e.root(&r.Trace), Spout: e.name(r.Spout), Run: run, Level: r.Level, Followed: r.Followed, Note: e.note(r)})
	}
	return roots
}

func (e *explainer) note(r *story.Record) string {
	if len(r.Hops) > 1 || r.Outcome == outcome.Shed {
		return ""
	}
	note := "It was not followed, so it has no waterfall."
	if len(r.Hops) == 1 {
		note = "No record of its way came back to " + e.name(r.Spout) + ", so its waterfall ends there."
	}
	if r.Admission > 0 {
		note += " It waited " + table.Duration(r.Admission) + " to be admitted."
	}
	if r.Longest > 0 {
		note += fmt.Sprintf(" Its longest wait or call took %s, and was due to %s.", table.Duration(r.Longest), e.name(r.Slowest))
	}
	if r.Longest > 0 && r.Queued > 0 {
		note += " In all, it spent " + table.Duration(r.Queued) + " in queues."
	}
	return note
}

// NoStory says that a topology has no root with an id, and which roots it would have.
func NoStory(name, id string, gaps story.Gaps) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s has no record of a root with the id %q. Nimbus keeps the roots with an id that missed, and those that asked "+
		"to be followed: the latest %d MiB of each kind, in memory. This one may have been on time and not followed, may still be "+
		"in flight, or may have died with its spout's worker", name, id, story.MaxKept>>20)
	if !gaps.MissesFrom.IsZero() {
		b.WriteString(". Misses go back to " + gaps.MissesFrom.Format(time.RFC3339))
	}
	if !gaps.FollowedFrom.IsZero() {
		b.WriteString(". Followed roots go back to " + gaps.FollowedFrom.Format(time.RFC3339))
	}
	if gaps.Dropped > 0 {
		b.WriteString(". " + table.Counted(gaps.Dropped, "record") + " came too fast to be kept")
	}
	return b.String()
}

// Text returns the story for a terminal.
func (s *Story) Text(now time.Time) string {
	var b strings.Builder
	switch n := len(s.Roots); {
	case s.More:
		fmt.Fprintf(&b, "More than %d roots of %s had the id %q. These are the latest.\n", n, s.Name, s.ID)
	case n > 1:
		fmt.Fprintf(&b, "%d roots of %s had the id %q. The latest comes first.\n", n, s.Name, s.ID)
	case n == 1:
		fmt.Fprintf(&b, "Root %q of %s, from the spout %s:\n", s.ID, s.Name, table.Safe(s.Roots[0].Spout))
	}
	drawn := false
	for i := range s.Roots {
		r := &s.Roots[i]
		var notes []string
		if r.Outcome.Finished() && r.Level < 1 {
			notes = append(notes, "Its level was "+table.Percent(r.Level)+".")
		}
		if r.Note != "" {
			notes = append(notes, r.Note)
		}
		r.write(&b, now, notes...)
		drawn = drawn || len(r.Steps) > 0
	}
	if drawn {
		b.WriteString(legend)
	}
	return b.String()
}
