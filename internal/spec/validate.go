package spec

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/gale-stream/gale/deadline"
)

// The limits of a topology.
const (
	MaxComponents  = 1024
	MaxInputs      = 256 // of one component
	MaxParallelism = 1024
	MaxTasks       = 60_000
	MaxWorkers     = 1024
	MaxBranches    = 64
	MaxWaits       = 65_536
	MaxRetries     = 100
	MaxBackoff     = time.Hour
	// MinPeriod is the shortest epoch or tick.
	MinPeriod = time.Millisecond
	MaxEpoch  = 24 * time.Hour
)

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

// NameRule says in words what [ValidName] accepts.
const NameRule = "use 1 to 64 ASCII letters, digits, '-' and '_', starting with a letter or digit"

// ValidName reports whether a name is safe in a NATS subject and a file's path.
func ValidName(name string) bool { return namePattern.MatchString(name) }

// Validate returns nil, or [Faults].
func (s *Spec) Validate() error {
	v := validator{spec: s, index: map[string]int{}}
	v.whole()
	v.priorities()
	v.pool()
	if len(s.Components) <= MaxComponents {
		for i := range s.Components {
			v.component(i)
		}
		for i := range s.Components {
			v.returns(i)
		}
	}
	if len(v.faults) == 0 {
		v.gathers()
		v.loadOrder()
		v.bounds()
	}
	if len(v.faults) == 0 {
		return nil
	}
	return v.faults
}

type validator struct {
	spec   *Spec
	index  map[string]int // the components checked so far
	about  string
	faults Faults
}

func (v *validator) require(kind FaultKind, ok bool, problem, remedy string) bool {
	if !ok {
		v.faults = append(v.faults, Fault{Component: v.about, Kind: kind, Problem: problem, Remedy: remedy})
	}
	return ok
}

func (v *validator) within(what string, n, least, most int) {
	v.require(InvalidValue, n >= least && n <= most, fmt.Sprintf("%s is %d", what, n), fmt.Sprintf("choose from %d to %d", least, most))
}

func (v *validator) atLeast(what string, d, least time.Duration) {
	v.require(InvalidValue, d >= least, fmt.Sprintf("%s is %v", what, d), fmt.Sprintf("choose %v or more", least))
}

func (v *validator) whole() {
	s := v.spec
	v.require(InvalidName, ValidName(s.Name), fmt.Sprintf("the topology's name %.80q is not allowed", s.Name), NameRule)
	v.within("the number of workers", s.Workers, 1, MaxWorkers)
	v.require(InvalidValue, s.Budgets == deadline.Forking || s.Budgets == deadline.Static,
		fmt.Sprintf("budgets are %.80q", s.Budgets), "choose forking or static")
	v.require(InvalidValue, s.Timing == deadline.Leased || s.Timing == deadline.PerTuple,
		fmt.Sprintf("timing is %.80q", s.Timing), "choose leased or per-tuple")
	v.require(InvalidValue, s.Recovery == "" || s.Recovery == Continue || s.Recovery == Rewind,
		fmt.Sprintf("recovery is %.80q", s.Recovery), "choose continue or rewind")
	v.require(InvalidValue, s.Epoch >= MinPeriod && s.Epoch <= MaxEpoch, fmt.Sprintf("the epoch is %v", s.Epoch), fmt.Sprintf("choose from %v to %v", MinPeriod, MaxEpoch))
	v.require(InvalidWiring, slices.ContainsFunc(s.Components, func(c Component) bool { return c.Kind == Spout }),
		"there is no spout", "add one with AddSpout")
	v.require(InvalidValue, len(s.Components) <= MaxComponents,
		fmt.Sprintf("there are %d components", len(s.Components)), fmt.Sprintf("use at most %d", MaxComponents))
	tasks := 0
	for i := range s.Components {
		tasks += min(s.Components[i].Parallelism, MaxParallelism)
	}
	v.require(InvalidValue, tasks <= MaxTasks, fmt.Sprintf("there are %d tasks", tasks), fmt.Sprintf("use at most %d", MaxTasks))
}

func (v *validator) component(i int) {
	c := &v.spec.Components[i]
	v.about = c.Name
	v.membership(c)
	_, taken := v.index[c.Name]
	v.require(DuplicateName, !taken, "two components have this name", "rename one")
	v.within("parallelism", c.Parallelism, 1, MaxParallelism)

	switch c.Kind {
	case Spout:
		v.spout(c)
	case Bolt, Sink:
		v.calls(c)
	case Race, Join, Gather:
		v.gate(c)
	default:
		v.require(InvalidValue, false, fmt.Sprintf("the kind %.80q is unknown", c.Kind), "build the spec with package topology")
	}
	if c.Kind != Spout {
		v.inputs(c)
	}
	v.branch(c)
	v.needs(c)
	if !taken {
		v.index[c.Name] = i
	}
}

// ResumeRemedy tells a user how to make a spout able to resume.
const ResumeRemedy = "give it positions and a Resume method (see spout.Resumer)"

func (v *validator) spout(c *Component) {
	s := c.Source
	v.require(InvalidWiring, len(c.Inputs) == 0, "a spout has inputs", "remove them")
	v.require(InvalidBranch, c.Within == Branch{}, "a spout is inside a branch", "add it before the race, join or gather")
	v.require(InvalidValue, s.Deadline >= 0, fmt.Sprintf("the deadline is %v", s.Deadline), "choose a positive deadline, or 0 for none")
	v.require(InvalidValue, s.Guarantee >= 0 && s.Guarantee <= 1,
		fmt.Sprintf("the guarantee is %v", s.Guarantee), "give a fraction from 0 to 1, such as 0.95")
	v.require(Unrecoverable, s.Resumes || !s.AtLeastOnce, "it cannot read lost roots again", ResumeRemedy+", or remove AtLeastOnce")
	if s.Margin != 0 {
		v.require(InvalidOption, s.Live, "only a live spout can have a margin", "add Live, or remove Margin")
		v.require(InvalidValue, s.Margin > 0 && (s.Margin < s.Deadline || s.Deadline == 0),
			fmt.Sprintf("the margin is %v of a %v deadline", s.Margin, s.Deadline), "choose a positive margin that is shorter than the deadline")
	}
}

func (v *validator) calls(c *Component) {
	v.atLeast("the length", c.Calls.Length, 0)
	v.require(InvalidValue, c.Calls.Backoff >= 0 && c.Calls.Backoff <= MaxBackoff, fmt.Sprintf("the back-off is %v", c.Calls.Backoff), fmt.Sprintf("choose from 0 to %v", MaxBackoff))
	v.atLeast("the time after which a call has hung", c.Calls.HangAfter, MinPeriod)
	// Package topology stores -1 for an option that was given as 0, so these messages show no value.
	v.require(InvalidValue, c.Calls.Tick == 0 || c.Calls.Tick >= MinPeriod, "the period of its ticks is too short", fmt.Sprintf("choose %v or more", MinPeriod))
	v.require(InvalidValue, c.Calls.Waits >= 0 && c.Calls.Waits <= MaxWaits, "the limit of calls at once is out of range", fmt.Sprintf("choose from 1 to %d", MaxWaits))
	v.within("the number of retries", c.Calls.Retries, 0, MaxRetries)
	v.require(InvalidValue, c.Calls.Shadow >= 0, "the shadow store's limit is not positive", "choose 1 or more")
	v.require(InvalidOption, c.Calls.Shadow == 0 || c.Kind == Sink, "only a sink can be Shadowed", "use AddSink, or remove the option")
	v.hedges(&c.Calls)
	v.batches(&c.Calls)
	v.state(c)
	v.require(InvalidOption, c.Calls.Table == nil || c.Parallelism == 1, "a table has one task, whose rows every worker gets a copy of", "leave its parallelism at 1")
}

func (v *validator) state(c *Component) {
	v.require(InvalidValue, c.Calls.Expiry >= 0, "the time after which keys expire is not positive", "choose a time above 0")
	if !c.Calls.Stateful {
		v.require(InvalidOption, c.Calls.Expiry == 0, "it has no keyed state to expire", "use AddStateful, or remove ExpireAfter")
		v.require(InvalidOption, c.Calls.Window == "", "it has no keyed state to hold windows", "use AddStateful, or remove Windowed")
		v.require(InvalidOption, !c.Calls.Timers, "it has an OnTimer method, but no keyed state to hold timers", "use AddStateful, or rename the method")
		v.require(InvalidOption, !c.Calls.OnDisk, "it has no keyed state to keep on disk", "use AddStateful, or remove StateOn")
		return
	}
	v.require(InvalidOption, c.Calls.Waits == 0, "a bolt that waits on I/O cannot have keyed state", "remove WaitsOnIO, or do the I/O in a bolt of its own")
	v.require(InvalidOption, c.Calls.Shadow == 0, "a shadowed sink cannot have keyed state", "remove Shadowed, or keep the state in a bolt before it")
	v.require(InvalidBranch, c.Within == Branch{}, "it has keyed state inside a race, join or gather", "move it out of the branch")
	all := func(g Grouping) bool {
		return !slices.ContainsFunc(c.Streams(), func(in Input) bool { return in.Grouping != g })
	}
	v.require(InvalidWiring, all(ByKey) || all(Global), "its keys would not stay with their state", "group all its inputs with ByKey, or all with Global")
}

func (v *validator) inputs(c *Component) {
	v.require(InvalidWiring, len(c.Streams()) > 0, "it has no input", "give it a grouped stream, such as s.Shuffle()")
	if !v.require(InvalidValue, len(c.Inputs) <= MaxInputs, "it has too many inputs", fmt.Sprintf("merge at most %d", MaxInputs)) {
		return
	}
	for i, in := range c.Inputs {
		if in.Grouping == Replicate {
			v.table(in)
			continue
		}
		from := v.stream(in, c.Within)
		if from == nil {
			continue
		}
		v.require(InvalidWiring, !slices.ContainsFunc(c.Inputs[:i], func(o Input) bool { return o.From == in.From && o.Output == in.Output }),
			fmt.Sprintf("it reads %q twice", in.From), "merge each stream once")
		switch in.Grouping {
		case Shuffle, RoundRobin, ByKey, PartialKey, All, Global, Custom:
		case Direct:
			v.require(InvalidWiring, from.Kind == Bolt, fmt.Sprintf("%q is not a bolt, so it cannot choose a task with EmitTo", in.From), "use Custom instead of Direct")
		case Forward:
			v.require(InvalidWiring, from.Parallelism == c.Parallelism, fmt.Sprintf("its parallelism differs from that of %q", in.From), "make them equal")
		default:
			v.require(InvalidWiring, false, fmt.Sprintf("the grouping %.80q cannot be used for an input", in.Grouping), "build the spec with package topology")
		}
	}
}

// stream checks that in names an output that is known and belongs to the given branch, and
// returns its component.
func (v *validator) stream(in Input, within Branch) *Component {
	i, known := v.index[in.From]
	if !v.require(InvalidWiring, known, fmt.Sprintf("it reads %.80q, which is not an earlier component", in.From), "use a stream from the same builder") {
		return nil
	}
	from := &v.spec.Components[i]
	v.require(InvalidWiring, slices.ContainsFunc(from.Outputs, func(o Output) bool { return o.Name == in.Output }),
		fmt.Sprintf("%q has no output %.80q", in.From, in.Output), "read an output that it declares")
	home := from.Within
	for b := range min(len(from.Returns), MaxBranches) {
		if in.Output == BranchOutput(b) {
			home = Branch{Gate: from.Name, Index: b}
		}
	}
	v.require(InvalidBranch, home == within, fmt.Sprintf("the stream of %q crosses the border of a branch", in.From),
		"a branch may use only the stream that it is given, and only the stream that it returns leaves it")
	return from
}

// branch checks the rules for a component inside a race, join or gather.
func (v *validator) branch(c *Component) {
	if c.Within == (Branch{}) {
		return
	}
	v.require(InvalidBranch, c.Calls.Tick == 0, "it has Tick inside a race, join or gather, where every result must come from one input tuple", "move it out of the branch")
	v.require(InvalidBranch, !c.Calls.Detached, "a detached bolt is inside a branch, which waits for all its bolts", "move it out of the branch")
	v.require(InvalidBranch, c.Calls.Shadow == 0, "a shadowed sink is inside a branch", "add it after the join")
	for in, depth := c.Within, 0; in != (Branch{}) && depth < MaxComponents; depth++ {
		i, known := v.index[in.Gate]
		if !v.require(InvalidBranch, known && in.Index >= 0 && in.Index < len(v.spec.Components[i].Returns),
			fmt.Sprintf("it is in branch %d of %.80q, which does not exist", in.Index, in.Gate), "build the spec with package topology") {
			return
		}
		gate := &v.spec.Components[i]
		if !v.require(InvalidBranch, c.Kind != Sink || gate.Kind == Join,
			fmt.Sprintf("a sink inside the %s %q would act for a branch that loses", gate.Kind, gate.Name), "add it after the "+string(gate.Kind)) {
			return
		}
		in = gate.Within
	}
}

func (v *validator) returns(i int) {
	c := &v.spec.Components[i]
	v.about = c.Name
	if !v.require(InvalidBranch, c.Kind.IsGate() || len(c.Returns) == 0, "only a race, join or gather has branches", "remove them") {
		return
	}
	for b, in := range c.Returns[:min(len(c.Returns), MaxBranches)] {
		v.stream(in, Branch{Gate: c.Name, Index: b})
		v.require(InvalidBranch, in.Grouping == Return, "a branch does not return to its gate", "build the spec with package topology")
	}
}
