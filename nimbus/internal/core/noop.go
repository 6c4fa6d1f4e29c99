package core

import (
	"slices"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// Each command from [Next] changes the state. If a bug made one a no-op, Next would return it again and
// again, fill the log, and never get to its other work. This file guards against that.

// retryEvery is how many ticks pass between two tries of a suppressed command.
const retryEvery = 4

// CommandKey identifies commands that differ only in their times and figures.
type CommandKey struct {
	Kind string
	// Subject is the submission, worker or supervisor that they concern, if they concern only one.
	Subject string
}

// KeyOf returns the key of a command that [Next] has returned.
func KeyOf(c state.Command) CommandKey {
	key := CommandKey{Kind: state.KindOf(c)}
	switch c := c.(type) {
	case interface{ Target() control.ID }:
		key.Subject = string(c.Target())
	case state.BeginTrial:
		key.Subject = string(c.ID)
	case state.Forget:
		key.Subject = string(c.ID)
	case state.Vacate:
		key.Subject = c.Cause.Worker.String()
	case state.Launch:
		key.Subject = c.Worker.String()
	case state.Join:
		key.Subject = c.Host.Name
	case state.Leave:
		key.Subject = c.Host.Name
	}
	return key
}

// Suppress notes that a command from [Next] was a no-op, and reports whether it is the first with its key.
// Next then leaves out the commands with that key, until one of them changes a copy of the state.
func (v *View) Suppress(key CommandKey) (first bool) {
	_, known := v.suppressed[key]
	v.suppressed[key] = v.ticks
	return !known
}

// unsuppressed returns the commands that are not suppressed, or nil if there are none.
func (p pass) unsuppressed(commands []state.Command) (kept []state.Command) {
	if len(p.v.suppressed) == 0 {
		return commands
	}
	for _, c := range commands {
		if !p.suppresses(kept, c) {
			kept = append(kept, c)
		}
	}
	return kept
}

// suppresses reports whether c is still taken to be a no-op, when it comes after the given commands.
func (p pass) suppresses(before []state.Command, c state.Command) bool {
	key := KeyOf(c)
	tried, suppressed := p.v.suppressed[key]
	if !suppressed || p.v.ticks-tried < retryEvery {
		return suppressed
	}
	if _, done := p.plan.retried[key]; !done {
		p.plan.retried[key] = wouldChange(p.s, append(slices.Clip(before), c))
	}
	return !p.plan.retried[key]
}

// wouldChange applies commands to a copy of s, and reports whether the last of them changed it.
func wouldChange(s *state.Cluster, commands []state.Command) (changed bool) {
	data, err := state.EncodeSnapshot(s)
	if err != nil {
		return false
	}
	clone, err := state.DecodeSnapshot(data)
	if err != nil {
		return false
	}
	for _, c := range commands {
		changed = clone.Apply(c)
	}
	return changed
}
