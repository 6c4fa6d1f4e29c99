package bolt

import "time"

// OptionChecker is a bolt or spout that would work wrongly under some options, and refuses them.
//
// topology.Build makes one extra instance to ask, in the program that builds the topology, and neither opens nor
// closes it. It does so if the constructor's result type has the method, or is an interface. Each task asks
// again before Open, since a rebalance changes the parallelism.
type OptionChecker interface {
	// CheckOptions returns a refusal for each option that the component cannot work under.
	CheckOptions(o Options) []Refusal
}

// MoveChecker is a bolt or spout that knows whether nimbus may move it. Implement it in a component that others use, so
// that they need not declare it topology.Movable, or in one that looks movable and is not, such as a spout that resumes
// from a local disk. Its answer replaces Gale's own judgement, and topology.Movable overrides it.
//
// topology.Build makes one extra instance to ask, and neither opens nor closes it. So CheckMove must go by the
// component's configuration alone.
type MoveChecker interface {
	// CheckMove returns nil if nothing is lost or repeated when, after a drain, the component is closed and a new
	// instance is opened on another machine. Otherwise the whole topology stays where it is, and its status shows the
	// error, which should read like "it prints on /dev/lp0".
	CheckMove() error
}

// Options says how a component was added. Each field is named after an option of package topology, and holds its
// value or its default. Fields that do not apply to the kind of component are zero.
type Options struct {
	Parallelism int

	// These are the options of a bolt or sink. Retry is the number of further tries.
	WaitsOnIO   int
	Retry       int
	HangAfter   time.Duration
	TickEvery   time.Duration
	ExpireAfter time.Duration
	Shadowed    bool
	// Hedge is set by HedgeAfter and HedgeAtMost too. Batch is the most tuples in one call of a batch bolt.
	Hedge bool
	Batch int
	// RevisedBy is no option, but names a window whose early results or corrections are in the input, if there is
	// one. A component that adds its input up would count those twice.
	RevisedBy string

	// These are the options of a spout.
	Deadline    time.Duration
	Guarantee   float64
	Live        bool
	AtLeastOnce bool
}

// Refusal says why a component cannot have an option. It is shown as
//
//	"NAME": it refuses OPTION, because REASON; REMEDY
type Refusal struct {
	Option, Reason, Remedy string
}
