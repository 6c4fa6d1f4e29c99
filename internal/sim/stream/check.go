package stream

import (
	"errors"
	"maps"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/yamlfile"
	"github.com/gale-stream/gale/internal/observe/capture"
	"github.com/gale-stream/gale/internal/sim"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// The limits of a scenario, besides those of a topology.
const (
	maxSupervisors = 10_000
	maxFailures    = 1000
	maxSlots       = 4096
	maxClasses     = 64
	// maxChannels bounds the pairs of tasks whose load is tracked, which take four bytes each.
	maxChannels = 50_000_000
)

// Check returns the mistakes of a scenario that was decoded from f, a file in the given folder.
func (s *Scenario) Check(f *yamlfile.File, folder string) error {
	c, components := new(sim.Checker), f.Key("components")
	s.checkSettings(c, f)
	s.checkCluster(c, f)
	if !c.Require(len(s.Components) > 0 && len(s.Components) <= spec.MaxComponents, components,
		"there are %d components; list from 1 to %d", len(s.Components), spec.MaxComponents) {
		return c.Err()
	}
	for i := range s.Components {
		s.checkComponent(c, components.Index(i), i, folder)
	}
	if err := c.Err(); err != nil {
		return err
	}
	t := s.spec()
	if faults, invalid := errors.AsType[spec.Faults](t.Validate()); invalid {
		for _, fault := range faults {
			at := components
			if i := t.Index(fault.Component); i >= 0 {
				at = components.Index(i)
			}
			c.Require(false, at, "%v", fault)
		}
		return c.Err()
	}
	s.checkSize(c, f, t)
	s.checkFailures(c, f)
	if c.Err() == nil {
		_, _, err := s.place(t)
		c.Require(err == nil, f.Key("supervisors"), "%w", err)
	}
	return c.Err()
}

func (s *Scenario) checkSettings(c *sim.Checker, f *yamlfile.File) {
	if s.Duration != 0 || f.Key("duration").Present() {
		sim.Within(c, f, "duration", s.Duration, time.Millisecond, sim.MaxTime)
	}
	sim.Within(c, f, "load", s.Load, 1e-6, 1e6)
	sim.Within(c, f, "workers", s.Workers, 1, spec.MaxWorkers)
	sim.Within(c, f, "slots", s.Slots, 1, maxSlots)
	sim.Within(c, f, "ageing", s.Ageing, time.Millisecond, sim.MaxTime)
	sim.Within(c, f, "takeover", s.Takeover, 0, sim.MaxTime)
	c.Require(s.Budgets == deadline.Forking || s.Budgets == deadline.Static, f.Key("budgets"), "budgets are %.40q; choose forking or static", s.Budgets)
	c.Require(slices.Contains([]scheduler.Policy{"", scheduler.Fastest, scheduler.RoundRobin}, s.Placement), f.Key("placement"),
		"the placement %.40q is unknown; choose fastest or round-robin", s.Placement)
	if s.Policy != "" {
		_, err := deadline.ParsePolicy(string(s.Policy))
		c.Require(err == nil, f.Key("policy"), "%w", err)
	}
}

func (s *Scenario) checkCluster(c *sim.Checker, f *yamlfile.File) {
	s.Links.Local.Check(c, f.Key("links").Key("local"))
	s.Links.Remote.Check(c, f.Key("links").Key("remote"))
	total := 0
	for i, v := range s.Supervisors {
		at := f.Key("supervisors").Index(i)
		c.Require(spec.ValidName(v.Name), at.Key("name"), "a supervisor cannot be named %.80q; %s", v.Name, spec.NameRule)
		sim.Within(c, at, "slots", v.Slots, 1, maxSlots)
		if (v.Count == 0 && !at.Key("count").Present()) || sim.Within(c, at, "count", v.Count, 1, maxSupervisors) {
			total += max(v.Count, 1)
		}
	}
	c.Require(total <= maxSupervisors, f.Key("supervisors"), "there are %d supervisors, and the limit is %d", total, maxSupervisors)
}

func (s *Scenario) checkFailures(c *sim.Checker, f *yamlfile.File) {
	all, named, failures := s.supervisors(), map[string]bool{}, f.Key("failures")
	for _, v := range all {
		c.Require(!named[v.Name], f.Key("supervisors"), "two supervisors are named %q", v.Name)
		named[v.Name] = true
	}
	c.Require(len(s.Failures) <= maxFailures, failures, "there are more than %d failures", maxFailures)
	for i, failure := range s.Failures {
		at := failures.Index(i)
		c.Require(named[failure.Supervisor], at.Key("supervisor"), "there is no supervisor %.80q; the first is %q", failure.Supervisor, all[0].Name)
		sim.Within(c, at, "at", failure.At, 0, s.duration())
		sim.Within(c, at, "for", failure.For, 0, sim.MaxTime)
	}
}

func (s *Scenario) checkComponent(c *sim.Checker, at yamlfile.Value, i int, folder string) {
	own := &s.Components[i]
	if !c.Require(slices.Contains([]spec.Kind{spec.Spout, spec.Bolt, spec.Sink, spec.Race, spec.Join, spec.Gather}, own.Kind), at.Key("kind"),
		"the kind %.40q is unknown; choose spout, bolt, sink, race, join or gather", own.Kind) {
		return
	}
	if own.Kind.IsGate() {
		c.Require(own.Parallelism == 0, at.Key("parallelism"), "a %s has the parallelism of its input; remove its own", own.Kind)
	} else {
		sim.Within(c, at, "parallelism", own.Parallelism, 1, spec.MaxParallelism)
	}
	c.Require(own.AtLeast == 0 || own.Kind == spec.Gather, at.Key("at_least"), "only a gather has at_least; remove it")
	if own.Items != 0 && c.Require(own.Kind == spec.Join || own.Kind == spec.Gather, at.Key("items"), "only a join or gather has items; remove them") {
		sim.Within(c, at, "items", own.Items, max(own.AtLeast, 1), spec.MaxItems)
	}
	if own.Kind == spec.Spout {
		own.check(c, at, folder)
	} else {
		c.Require(reflect.ValueOf(own.Source).IsZero(), at, "%.80q has arrivals, a deadline or another setting of a spout; remove that, or add kind: spout", own.Name)
		c.Require(len(own.Inputs) > 0 && len(own.Inputs) <= spec.MaxInputs, at, "%.80q needs from 1 to %d inputs, such as [{from: NAME}]", own.Name, spec.MaxInputs)
	}
	if own.Kind == spec.Bolt || own.Kind == spec.Sink {
		own.Cost.Check(c, at.Key("cost"))
		sim.Within(c, at, "fails", own.Fails, 0, 1)
		sim.Within(c, at, "length", own.Length, 0, sim.MaxTime)
	} else {
		c.Require(reflect.ValueOf(own.Calls).IsZero(), at, "a %s makes no calls, so it has no cost or other setting of a bolt; give its time as overhead", own.Kind)
	}
	sim.Within(c, at, "overhead", own.Overhead, 0, time.Second)
	for _, class := range slices.Sorted(maps.Keys(own.Speeds)) {
		sim.Within(c, at.Key("speeds"), class, own.Speeds[class], 0.01, 1e6)
		c.Require(slices.ContainsFunc(s.Supervisors, func(v Supervisor) bool { return v.Class == class }),
			at.Key("speeds").Key(class), "no supervisor has the class %.80q", class)
	}
	for j := range own.Inputs[:min(len(own.Inputs), spec.MaxInputs)] {
		own.Inputs[j].check(c, at.Key("inputs").Index(j), s.Components[:i])
	}
	for j := range own.Returns[:min(len(own.Returns), spec.MaxBranches)] {
		own.Returns[j].check(c, at.Key("returns").Index(j), s.Components)
	}
}

func (s *Source) check(c *sim.Checker, at yamlfile.Value, folder string) {
	sim.Within(c, at, "deadline", s.Deadline, 0, sim.MaxTime)
	sim.Within(c, at, "guarantee", s.Guarantee, 0, 1)
	if s.Arrivals != nil {
		s.Arrivals.Check(c, at.Key("arrivals"), folder)
	}
	c.Require(s.Arrivals != nil || !s.Live, at, "a live spout needs arrivals, such as {rate: 1000}")
	if !c.Require(len(s.Classes) <= maxClasses, at.Key("classes"), "there are more than %d classes", maxClasses) {
		return
	}
	for i, class := range s.Classes {
		at := at.Key("classes").Index(i)
		c.Require(spec.ValidName(class.Name), at.Key("name"), "a class cannot be named %.80q; %s", class.Name, spec.NameRule)
		sim.Within(c, at, "share", class.Share, 1e-9, 1e9)
		if class.Deadline != 0 {
			sim.Within(c, at, "deadline", class.Deadline, s.Margin+1, sim.MaxTime)
		}
	}
}

func (in *Input) check(c *sim.Checker, at yamlfile.Value, senders []Component) {
	i := slices.IndexFunc(senders, func(from Component) bool { return from.Name == in.From })
	if !c.Require(i >= 0, at.Key("from"), "%.80q is not a component further up; check the name, and list each component after its inputs", in.From) {
		return
	}
	from := &senders[i]
	c.Require(from.Kind != spec.Sink, at.Key("from"), "%q is a sink, which emits nothing", in.From)
	c.Require(in.Output == "" || (from.Kind == spec.Bolt && spec.ValidName(in.Output)), at.Key("output"),
		"%q cannot have the output %.80q; only a bolt's are named, as components are", in.From, in.Output)
	if in.Branch != nil && c.Require(len(from.Returns) > 0, at.Key("branch"), "%q has no branches; a race or join lists their ends under returns", in.From) {
		sim.Within(c, at, "branch", *in.Branch, 0, len(from.Returns)-1)
	}
	groupings := []spec.Grouping{"", spec.Shuffle, spec.RoundRobin, spec.ByKey, spec.PartialKey, spec.All, spec.Global}
	c.Require(slices.Contains(groupings, in.Grouping), at.Key("grouping"),
		"the grouping %.40q is unknown; choose shuffle, round-robin, key, partial-key, all or global", in.Grouping)
	sim.Within(c, at, "tuples", in.tuples(), 0, capture.MaxFanOut)
	sim.Within(c, at, "hot", in.Hot, 0, 1)
	c.Require(in.Hot == 0 || in.Grouping == spec.ByKey || in.Grouping == spec.PartialKey, at.Key("hot"), "a hot key needs the grouping key or partial-key")
}

// checkSize refuses a run that would be too long or too large.
func (s *Scenario) checkSize(c *sim.Checker, f *yamlfile.File, t *spec.Spec) {
	at, span := f.Key("duration"), s.duration()
	c.Require(span <= sim.MaxTime, at, "the trace spans more than %v; its numbers are read as seconds, and a duration cuts it short", sim.MaxTime)
	c.Require(s.Warmup >= 0 && s.Warmup < span, f.Key("warmup"), "warmup is %v; choose from 0 to less than the duration, %v", s.Warmup, span)
	channels := 0
	for _, e := range t.Edges() {
		if tracksLoad(e.Grouping) {
			channels += t.Components[e.From].Parallelism * t.Components[e.To].Parallelism
		}
	}
	c.Require(channels <= maxChannels, f.Key("components"), "shuffles join %d pairs of tasks, and the limit is %d", channels, maxChannels)
	perSecond := s.eventRate(t)
	_ = c.Require(!math.IsInf(perSecond, 0) && !math.IsNaN(perSecond), f.Key("components"),
		"tuples would flow without limit; give each spout arrivals, or its bolts a cost") &&
		c.Require(perSecond*span.Seconds() <= sim.MaxEvents, at,
			"the run would take about %.3g events, and the limit is %d; choose a duration below %.3gs",
			perSecond*span.Seconds(), sim.MaxEvents, sim.MaxEvents/perSecond)
}

// eventRate returns about how many events a simulated second takes.
func (s *Scenario) eventRate(t *spec.Spec) float64 {
	var tuples float64
	for _, rate := range s.rates(t) {
		tuples += rate
	}
	return capture.EventRate(tuples, len(s.Components))
}
