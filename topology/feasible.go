package topology

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/spec"
)

// Estimate holds the times that you expect of a topology, for [Topology.CheckDeadlines].
type Estimate struct {
	// Lengths holds the time of one call of each bolt and sink, by the component's name. An entry overrides
	// the component's [Length] option. Give 0 for a bolt whose time does not count, such as one that gets
	// only aggregates. For a bolt that can stop early, give the time that it needs to meet the guarantee.
	Lengths map[string]time.Duration
	// Transit is the time that a tuple spends in queues and on the network on each hop from one component
	// to the next. Entering a race, join or gather is not a hop.
	Transit time.Duration
}

// CheckDeadlines returns nil if every spout's [Deadline], less its [Margin], can be met with the estimated
// times. It runs none of the topology's code. It asks a [deadline.Bolt], as the running topology does.
//
// A race takes as long as its quickest branch, a join as long as its slowest, and a gather as long as the last
// branch that it needs. A stream with several
// readers, and a bolt with several outputs, must meet the deadline on every path. Shadowed sinks and the
// readers of [Missed] are on no path.
//
// The error wraps a [deadline.Warning] for each spout whose deadline is too short. It is a different error if
// no spout has a deadline, if the estimate has a name that is not a bolt or sink, or if a bolt on a path
// has no length.
func (t *Topology) CheckDeadlines(e Estimate) error {
	s := (*engine.Program)(t).Spec()
	if !slices.ContainsFunc(s.Components, func(c spec.Component) bool { return c.Source.Deadline > 0 }) {
		return errors.New("there is nothing to check, because no spout has a deadline; give one with topology.Deadline")
	}
	config := s.DeadlineConfig()
	if err := errors.Join(e.checkEntries(&s), e.checkComplete(&config)); err != nil {
		return err
	}
	for name, length := range e.Lengths {
		if node := &config.Graph.Nodes[s.Index(name)]; !node.Passive {
			node.Length = length
		}
	}
	for i, edge := range s.Edges() {
		if edge.Grouping != spec.Forward && edge.From != edge.To { // a branch with no bolts stays in its gate
			config.Graph.Edges[i].Transit = e.Transit
		}
	}
	deadlineBolt, err := deadline.NewBolt(config)
	if err != nil {
		return err
	}
	var tooShort []error
	for _, w := range deadlineBolt.Warnings() {
		tooShort = append(tooShort, w)
	}
	return errors.Join(tooShort...)
}

// checkEntries returns an error for each negative time, and for each name that is not a bolt or sink.
func (e Estimate) checkEntries(s *spec.Spec) error {
	var bolts []string
	for i := range s.Components {
		if c := &s.Components[i]; c.Kind == spec.Bolt || c.Kind == spec.Sink {
			bolts = append(bolts, c.Name)
		}
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(e.Lengths)) {
		switch i := s.Index(name); {
		case i < 0:
			errs = append(errs, fmt.Errorf("there is no component %q; the bolts and sinks are %s", name, strings.Join(bolts, ", ")))
		case !slices.Contains(bolts, name):
			errs = append(errs, fmt.Errorf("%q is a %s, which has no length; remove it from Lengths", name, s.Components[i].Kind))
		case e.Lengths[name] < 0:
			errs = append(errs, fmt.Errorf("the length of %q is %v; give 0 or more", name, e.Lengths[name]))
		}
	}
	if e.Transit < 0 {
		errs = append(errs, fmt.Errorf("the transit time is %v; give 0 or more", e.Transit))
	}
	return errors.Join(errs...)
}

// checkComplete returns an error for each bolt that works under a deadline and has no length. The deadline
// bolt would count that length as 0, and the check might pass wrongly.
func (e Estimate) checkComplete(config *deadline.Config) error {
	paths, err := config.Graph.Delays()
	if err != nil {
		return err
	}
	timed := make([]bool, len(config.Graph.Nodes))
	for _, source := range config.Sources {
		timed[source.Node] = source.Deadline > 0
	}
	for _, n := range paths.Order() {
		for _, edge := range paths.Edges(n) {
			to := config.Graph.Edges[edge].To
			timed[to] = timed[to] || timed[n]
		}
	}
	var errs []error
	for n, node := range config.Graph.Nodes {
		if _, given := e.Lengths[node.Name]; timed[n] && !node.Passive && node.Length == 0 && !given {
			errs = append(errs, fmt.Errorf("%q has no length; add it to Lengths, or give it the option topology.Length", node.Name))
		}
	}
	return errors.Join(errs...)
}
