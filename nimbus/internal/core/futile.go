package core

import (
	"slices"

	"github.com/gale-stream/gale/internal/control"
)

// retrialEvery is how many ticks pass between two trials of a futile command.
const retrialEvery = 4

// Purpose is what a command is for. Commands with one purpose differ in their times and figures.
type Purpose struct {
	Kind string
	// Subject is the submission, worker or supervisor that it concerns, if it concerns only one.
	Subject string
}

// PurposeOf returns the purpose of a command that [Next] has returned.
func PurposeOf(c Command) Purpose {
	p := Purpose{Kind: c.kind()}
	switch c := c.(type) {
	case interface{ submission() control.ID }:
		p.Subject = string(c.submission())
	case Try:
		p.Subject = string(c.ID)
	case Forget:
		p.Subject = string(c.ID)
	case Vacate:
		p.Subject = c.Cause.Worker.String()
	case Launch:
		p.Subject = c.Worker.String()
	case Join:
		p.Subject = c.Host.Name
	case Leave:
		p.Subject = c.Host.Name
	}
	return p
}

func (c Step) submission() control.ID { return c.ID }

// Futile notes that a command from [Next] has changed nothing, which only a bug can bring about, and
// reports whether that is news. Next then holds back commands of the same purpose, and goes on to the
// rest of its work, until one of them has an effect on a copy of the state.
func (v *View) Futile(p Purpose) (news bool) {
	_, known := v.futile[p]
	v.futile[p] = v.ticks
	return !known
}

// useful returns the commands that are not held back as futile, or nil if there are none.
func (p pass) useful(commands []Command) (kept []Command) {
	if len(p.v.futile) == 0 {
		return commands
	}
	for _, c := range commands {
		if !p.holdsBack(kept, c) {
			kept = append(kept, c)
		}
	}
	return kept
}

// holdsBack reports whether c is still taken to be futile, when it comes after the given commands.
func (p pass) holdsBack(before []Command, c Command) bool {
	key := PurposeOf(c)
	tried, futile := p.v.futile[key]
	if !futile || p.v.ticks-tried < retrialEvery {
		return futile
	}
	if _, done := p.plan.retried[key]; !done {
		p.plan.retried[key] = p.s.wouldChange(append(slices.Clip(before), c))
	}
	return !p.plan.retried[key]
}

// wouldChange applies commands to a copy of s, and reports whether the last one changed it.
func (s *State) wouldChange(commands []Command) (changed bool) {
	data, err := EncodeState(s)
	if err != nil {
		return false
	}
	trial, err := DecodeState(data)
	if err != nil {
		return false
	}
	for _, c := range commands {
		changed = trial.Apply(c)
	}
	return changed
}
