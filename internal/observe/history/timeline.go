package history

import (
	"slices"
	"strings"
	"time"
	"unicode"
)

// The bounds of a timeline. The cluster's own events count as those of one more name.
const (
	MaxEvents        = 2048
	MaxEventsPerName = 256
)

// Timeline holds the latest events, oldest first. A topology with many events pushes out its own, and not those of others.
type Timeline []Event

// Add appends an event, with its text made one short line. Its Seq is raised to above that of the event before.
func (t *Timeline) Add(e Event) {
	e.Text = oneLine(e.Text)
	if n := len(*t); n > 0 {
		e.Seq = max(e.Seq, (*t)[n-1].Seq+1)
	}
	*t = append(*t, e)

	drop, most := e.Topology, 0
	counts := map[string]int{}
	for i := range *t {
		name := (*t)[i].Topology
		counts[name]++
		if counts[name] > most {
			drop, most = name, counts[name]
		}
	}
	if most > MaxEventsPerName || len(*t) > MaxEvents {
		i := slices.IndexFunc(*t, func(e Event) bool { return e.Topology == drop })
		*t = slices.Delete(*t, i, i+1)
	}
}

func oneLine(text string) string {
	text, _, _ = strings.Cut(text, "\n")
	for i := range text {
		if i >= MaxText {
			text = text[:i] + "..."
			break
		}
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, text)
}

// Filter chooses events. Its zero value chooses all.
type Filter struct {
	// Topology and Run leave out the events of other topologies and runs, but not the cluster's own.
	Topology string `json:"topology,omitempty"`
	Run      string `json:"run,omitempty"`
	// After leaves out the events up to that Seq, and Since those before that time.
	After uint64    `json:"after,omitempty"`
	Since time.Time `json:"since,omitzero"`
}

// Select returns a copy of the events that f chooses. It is never nil.
func (t Timeline) Select(f Filter) []Event {
	events := []Event{}
	for _, e := range t {
		other := f.Topology != "" && e.Topology != f.Topology || f.Run != "" && e.Run != f.Run
		if e.Seq > f.After && !e.At.Before(f.Since) && (e.Topology == "" || !other) {
			events = append(events, e)
		}
	}
	return events
}

// Latest returns the events of one run after a time. It looks at no earlier ones.
func (t Timeline) Latest(run string, after time.Time) (events []Event) {
	for i := len(t) - 1; i >= 0 && (t[i].Run == "" || t[i].At.After(after)); i-- {
		if t[i].Run == run {
			events = append(events, t[i])
		}
	}
	slices.Reverse(events)
	return events
}
