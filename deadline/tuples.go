package deadline

import "time"

// RootID identifies a root.
type RootID struct {
	// Owner is whoever numbered the root and will learn its outcome.
	Owner uint16
	Seq   uint64
}

// TTuple tells the deadline bolt a root's deadline, under [PerTuple] timing.
type TTuple struct {
	Root     RootID
	Deadline Instant
}

// Measurement holds samples of one node's calls.
type Measurement struct {
	Node    int
	Samples []Sample
}

// Transit is the time that a tuple spent on an edge.
type Transit struct {
	Edge int
	Time time.Duration
}

// TTupleRequest asks the deadline bolt for leases, and tells it what has been measured.
type TTupleRequest struct {
	// Asked is a reading of the asker's own monotonic clock. The answer repeats it.
	Asked time.Duration
	// Version is that of the leases that the asker holds, or 0.
	Version      uint64
	Measurements []Measurement
	Transits     []Transit
	// Class is that of the asker's hardware, if it is to have lengths of its own.
	Class string

	// Node and Root say which pair asks about which tuple, under [PerTuple] timing.
	Node int
	Root RootID
}

// ClassLengths holds the length of a node's calls by class.
type ClassLengths struct {
	Node    int
	Lengths map[string]time.Duration
}

// ReverseTTuple answers a [TTupleRequest].
type ReverseTTuple struct {
	Asked time.Duration
	// Now is when the deadline bolt answered. [Bolt.AnswerTuple] leaves it zero.
	Now     Instant
	Version uint64
	// Leases holds a lease for each node, or is nil if the asker has this version.
	Leases []Lease
	// ByClass comes with Leases. It lists the nodes that have been measured on any class.
	ByClass []ClassLengths

	// Root, Deadline and Lease answer for one tuple, under [PerTuple] timing. A Deadline of zero
	// means that the asker keeps the one it has.
	Root     RootID
	Deadline Instant
	Lease    Lease
}
