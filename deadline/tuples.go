package deadline

import "time"

// RootID identifies a root.
type RootID struct {
	// Owner identifies the task that numbered the root, and that will learn its outcome.
	Owner uint16
	// Seq is the root's number among its owner's roots.
	Seq uint64
}

// TTuple tells the deadline bolt a root's deadline, under [PerTuple] timing.
type TTuple struct {
	Root     RootID
	Deadline Instant
}

// Measurement holds samples of one node's calls. Node is an index into the graph's nodes.
type Measurement struct {
	Node    int
	Samples []Sample
}

// Transit is the time that a tuple spent on an edge. Edge is an index into the graph's edges.
type Transit struct {
	Edge int
	Time time.Duration
}

// TTupleRequest is a worker's message to the deadline bolt. It reports measurements, and asks for leases.
type TTupleRequest struct {
	// Asked is a reading of the worker's own monotonic clock. The answer repeats it.
	Asked time.Duration
	// Version is the version of the leases that the worker holds, or 0 if it has none.
	Version uint64
	// Measurements and Transits hold what the worker has measured since its last request.
	Measurements []Measurement
	Transits     []Transit
	// Limits holds the time that a sample of its latest roots had. [Bolt.Warnings] goes by them.
	Limits []Limit
	// Class names the worker's kind of hardware. If it is set, lengths are also learned for that class alone,
	// and the worker's leases use them.
	Class string

	// Node and Root say which bolt asks about which root, under [PerTuple] timing.
	Node int
	Root RootID
}

// ClassLengths holds the length of one node's calls on each class of hardware.
type ClassLengths struct {
	Node    int
	Lengths map[string]time.Duration
}

// ReverseTTuple answers a [TTupleRequest].
type ReverseTTuple struct {
	// Asked repeats [TTupleRequest.Asked].
	Asked time.Duration
	// Now is when the deadline bolt answered. [Bolt.AnswerTuple] leaves it zero.
	Now Instant
	// Version is the current version of the leases.
	Version uint64
	// Leases holds a lease for each node, or is nil if the worker already has this version.
	Leases []Lease
	// ByClass comes with Leases. It lists the nodes that have been measured on any class.
	ByClass []ClassLengths

	// Root, Deadline and Lease answer for one tuple, under [PerTuple] timing. A Deadline of zero means that the
	// worker keeps the deadline that came with the tuple.
	Root     RootID
	Deadline Instant
	Lease    Lease
}
