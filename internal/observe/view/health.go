package view

import (
	"fmt"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/control"
)

// Health is the JSON of a verdict, with how to show it.
type Health struct {
	control.Health
	Label string `json:"label"`
	// Tone is "good", "bad" or "neutral".
	Tone string `json:"tone"`
}

func healthOf(h control.Health) Health {
	tone := "neutral"
	if h.Verdict.Bad() {
		tone = "bad"
	} else if h.Verdict == control.VerdictHealthy {
		tone = "good"
	}
	return Health{Health: h, Label: h.Verdict.Label(), Tone: tone}
}

// Age returns for how long the verdict has held, or "" if that is not known.
func (h Health) Age(now time.Time) string {
	if h.Since.IsZero() {
		return ""
	}
	return max(0, now.Sub(h.Since)).Round(time.Second).String()
}

// Text returns the verdict's line for a terminal. It goes under the troubles, which have the reason of a bad verdict.
func (h Health) Text(now time.Time) string {
	if h.Verdict == "" {
		return ""
	}
	line := "Health: " + h.Label
	if !h.Since.IsZero() {
		line += fmt.Sprintf(" since %s (%s)", h.Since.In(now.Location()).Format(time.DateTime), h.Age(now))
	}
	switch {
	case h.Clearing:
		line += ", and clearing; it was: " + h.Reason
	case !h.Verdict.Bad():
		line += "; " + h.Reason
	}
	return table.Safe(line) + "\n"
}

// Headline returns the line that a list of topologies has for t's gravest trouble, or "" if there is none.
func (t *Topology) Headline() string {
	if h := t.Health; h.Verdict.Bad() && !h.Clearing && (len(t.Troubles) == 0 || t.Troubles[0].Verdict == "") {
		// A list lacks some of what the leader has judged by.
		return table.Safe(t.Name+": "+strings.TrimPrefix(h.Reason, t.Name+" ")) + "\n"
	}
	return t.Troubles.Headline(t.Name)
}
