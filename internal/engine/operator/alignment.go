package operator

import (
	"slices"

	"github.com/gale-stream/gale/internal/engine/exchange"
	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/spec"
)

// epochBlind is a bolt with EndEpoch to which it is all the same in which epoch a tuple comes, as to the sinks of
// package connector. Unless it is shadowed, it may also be told to end an epoch several times.
type epochBlind interface{ IgnoresEpochOrder() }

// alignment returns which tuples must wait at a bolt for their epoch to open. Live tuples wait briefly where
// it costs something to let them pass: the order that EndEpoch counts on, or a reading of them after a crash.
func (i *instance) alignment(t *task.Task) exchange.Alignment {
	c := t.Component
	_, blind := i.code.(epochBlind)
	switch {
	case c.Shadowed(), i.ender == nil && !c.Calls.Stateful:
		return exchange.NoneWait
	case skipsAfterCrash(t) && slices.ContainsFunc(c.Spouts, func(s *graph.Component) bool { return s.Source.Live && s.Source.AtLeastOnce }):
		return exchange.AllWait
	case skipsAfterCrash(t), i.ender != nil && !blind && c.Calls.Window == "":
		return exchange.LiveWaitBriefly
	}
	return exchange.LiveOvertake
}

// skipsAfterCrash reports whether a live spout would have to skip the tuples that have overtaken a checkpoint at the
// task. A sink without keyed state is simply given them again.
func skipsAfterCrash(t *task.Task) bool {
	c := t.Component
	return t.Env.Saver.Store != nil && (c.Calls.Stateful || c.Kind != spec.Sink) &&
		slices.ContainsFunc(c.Spouts, func(s *graph.Component) bool { return s.Source.Live && s.Source.Resumes })
}
