// Package spec describes a topology as plain data. A [Spec] holds no code, and is all that nimbus
// knows of a topology. Package topology builds one.
package spec

import (
	"slices"
	"time"

	"github.com/gale-stream/gale/deadline"
)

// Spec is a whole topology. Its components are in an order in which each one's inputs come before
// it, so it has no cycles.
type Spec struct {
	Name       string          `json:"name"`
	Workers    int             `json:"workers"`
	Budgets    deadline.Rule   `json:"budgets"`
	Timing     deadline.Timing `json:"timing"`
	Epoch      time.Duration   `json:"epoch_ns"`
	Recovery   Recovery        `json:"recovery,omitempty"`
	Components []Component     `json:"components"`

	// Ageing is how long a tuple may be passed over in a queue. Zero means [DefaultAgeing].
	Ageing time.Duration `json:"ageing_ns,omitempty"`
	// Applications, if there are any, make the topology a pool. An empty Policy means [DefaultPolicy].
	Applications []Application   `json:"applications,omitempty"`
	Policy       deadline.Policy `json:"policy,omitempty"`

	Bounds Bounds `json:"bounds,omitzero"`
}

// Recovery says how a topology recovers from the death of a worker. Empty means [Continue].
type Recovery string

const (
	// Continue puts deadlines first. The other workers run on, and what the dead worker held is lost.
	Continue Recovery = "continue"
	// Rewind puts data first. State returns to the last checkpoint, as do the spouts that can resume, with their
	// ledgers.
	Rewind Recovery = "rewind"
)

// Checkpoints reports whether the topology has anything to keep from one run to the next.
func (s *Spec) Checkpoints() bool {
	return slices.ContainsFunc(s.Components, func(c Component) bool { return c.Source.Resumes || c.Calls.Stateful })
}

// Kind says what a component does.
type Kind string

// The kinds of component. Race, Join and Gather are gates: a gate sends each tuple down all its branches,
// and takes their results back.
const (
	Spout  Kind = "spout"
	Bolt   Kind = "bolt"
	Sink   Kind = "sink"
	Race   Kind = "race"
	Join   Kind = "join"
	Gather Kind = "gather"
)

// IsGate reports whether k forks tuples and merges the results.
func (k Kind) IsGate() bool { return k == Race || k == Join || k == Gather }

// Component is one node of a topology. Each of its Parallelism tasks is one instance.
type Component struct {
	Name        string   `json:"name"`
	Kind        Kind     `json:"kind"`
	Parallelism int      `json:"parallelism"`
	Inputs      []Input  `json:"inputs,omitempty"`
	Outputs     []Output `json:"outputs,omitempty"`

	// Application names the application that the component belongs to, in a pool.
	Application string `json:"application,omitempty"`
	// Mappings give a spout's tuples their priority.
	Mappings []Mapping `json:"mappings,omitempty"`

	// Within is the innermost branch that holds the component, or zero.
	Within Branch `json:"within,omitzero"`
	// Returns holds, for a gate, the stream that ends each branch.
	Returns []Input `json:"returns,omitempty"`
	// AtLeast is how many branches of a gather must answer.
	AtLeast int `json:"at_least,omitempty"`
	// Each is set for a gate that sends the items of a list down its one branch. Each item counts as a branch.
	Each bool `json:"each,omitempty"`

	Source Source `json:"source,omitzero"`
	Calls  Calls  `json:"calls,omitzero"`
	Needs  Needs  `json:"needs,omitzero"`
}

// Source holds the settings of a spout.
type Source struct {
	// Deadline is the time that each root has. Zero means no deadline.
	Deadline  time.Duration `json:"deadline_ns,omitempty"`
	Guarantee float64       `json:"guarantee,omitempty"`
	// Live starts the clock at a tuple's arrival and makes the deadline hard.
	Live bool `json:"live,omitempty"`
	// Margin is how long before its deadline an unfinished live root is given up. See [Source.MarginOf].
	Margin time.Duration `json:"margin_ns,omitempty"`
	// Port is set if each root is a request, whose caller waits for an answer.
	Port bool `json:"port,omitempty"`
	// Shown puts the values of sampled roots in their traces.
	Shown bool `json:"shown,omitempty"`
	// Resumes is set if the spout can start from a position, and AtLeastOnce if it emits lost roots again.
	Resumes     bool `json:"resumes,omitempty"`
	AtLeastOnce bool `json:"at_least_once,omitempty"`
	// Commits is set if the spout acknowledges records to its source.
	Commits bool `json:"commits,omitempty"`
	// Halts is set if the topology must halt rather than withhold a result because of this spout's roots.
	Halts bool `json:"halts,omitempty"`
}

// Rereadable reports whether the spout waits and can resume, so that no record of it need be lost.
func (s Source) Rereadable() bool { return s.Resumes && !s.Live }

// Calls holds the settings of a bolt or a sink.
type Calls struct {
	// Length is the expected time of one call, used until it has been measured.
	Length time.Duration `json:"length_ns,omitempty"`
	Tick   time.Duration `json:"tick_ns,omitempty"`
	// Waits is how many calls a task of an I/O bolt runs at once. Zero for any other bolt.
	Waits   int           `json:"waits,omitempty"`
	Retries int           `json:"retries,omitempty"`
	Backoff time.Duration `json:"backoff_ns,omitempty"`
	// Hedge is the most that hedges add to the calls, as a share. HedgeAfter is their delay, or zero if that is learnt.
	Hedge      float64       `json:"hedge,omitempty"`
	HedgeAfter time.Duration `json:"hedge_after_ns,omitempty"`
	// Batch is the most tuples in one call of a batch bolt, and zero for any other bolt. BatchWait is the longest
	// that a tuple waits for more, or zero if that is learnt.
	Batch     int           `json:"batch,omitempty"`
	BatchWait time.Duration `json:"batch_wait_ns,omitempty"`
	// HangAfter is how long a call may run before it is given up.
	HangAfter time.Duration `json:"hang_after_ns,omitempty"`
	// Shadow is how many results a task of a shadowed sink holds before it pauses the spouts.
	// Zero for any other component.
	Shadow int `json:"shadow,omitempty"`
	// Stateful is set if the bolt has keyed state. Keys are removed after Expiry, unless that is zero.
	Stateful bool          `json:"stateful,omitempty"`
	Expiry   time.Duration `json:"expiry_ns,omitempty"`
	// ExpiryByEventTime is set if Expiry goes by the watermark, and not by the clock.
	ExpiryByEventTime bool `json:"expiry_by_event_time,omitempty"`
	// Timers is set if the bolt has an OnTimer method, and OnDisk if its keyed state is kept on disk.
	Timers bool `json:"timers,omitempty"`
	OnDisk bool `json:"on_disk,omitempty"`
	// Table is set if other bolts read its keyed state.
	Table *Table `json:"table,omitempty"`
	// Gathers is set if the bolt may have a Tick, EndEpoch or OnTimer method, and so may hold tuples that it has seen.
	Gathers bool `json:"gathers,omitempty"`
	// RevisedBy names a bolt upstream whose early results or corrections reach this one.
	RevisedBy string `json:"revised_by,omitempty"`
	// Dates is set if the bolt gives its output event time.
	Dates bool `json:"dates,omitempty"`
	// HoldsNothing makes the bolt pass the watermark on as it arrives.
	HoldsNothing bool `json:"holds_nothing,omitempty"`
	// Window is the shape of the bolt's windows, if its keyed state holds only windows.
	Window string `json:"window,omitempty"`
	// Shaped is set if the state of that shape is not windows, so that Execute may emit from it.
	Shaped bool `json:"shaped,omitempty"`
	// Retracts is set if each of its results replaces an earlier one.
	Retracts bool `json:"retracts,omitempty"`
	// PassesLevel is set if what Execute emits does not depend on how complete its keyed state is.
	PassesLevel bool `json:"passes_level,omitempty"`
	// Detached is set if the tuples that the bolt is given leave their roots.
	Detached bool `json:"detached,omitempty"`
	// HandlesWithheld is set for a shadowed sink with a Withheld method.
	HandlesWithheld bool `json:"handles_withheld,omitempty"`
}

// Branch names one branch of a gate.
type Branch struct {
	Gate  string `json:"gate"`
	Index int    `json:"index"`
}

// Output is a stream that a component emits.
type Output struct {
	Name string `json:"name"`
	// Type identifies the tuples' type and its encoding.
	Type string `json:"type"`
}

// The names of the outputs that Gale makes. A side output cannot have either name.
const (
	// MainOutput is the stream that Call.Emit writes to.
	MainOutput = ""
	// MissedOutput is a spout's stream of missed roots.
	MissedOutput = "(missed)"
)

// Input subscribes a component to another's output.
type Input struct {
	From     string   `json:"from"`
	Output   string   `json:"output,omitempty"`
	Grouping Grouping `json:"grouping"`
}

// Grouping says which of a component's tasks get a tuple.
type Grouping string

// The groupings. Package topology describes the ones that users choose.
const (
	Shuffle    Grouping = "shuffle"
	RoundRobin Grouping = "round-robin"
	ByKey      Grouping = "key"
	PartialKey Grouping = "partial-key"
	All        Grouping = "all"
	Global     Grouping = "global"
	Direct     Grouping = "direct"
	Custom     Grouping = "custom"
	// Forward feeds a gate: task i sends to task i.
	Forward Grouping = "forward"
	// Return ends a branch: a tuple goes to the gate's task that forked it.
	Return Grouping = "return"
)
