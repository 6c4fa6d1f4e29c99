// Package deadline splits a root's deadline into a budget for each bolt on its way.
//
// Each topology has one deadline [Bolt]. Workers send it what their [Meter]s have seen in a
// [TTupleRequest], and it answers with a [ReverseTTuple]: a [Lease] for each node, from which a
// pair works out a tuple's budget, and a reading of the topology's clock, which the worker's
// [Clock] follows. The messages are named as Munshi, Saha and Goswami name them.
//
// The package starts no goroutine and reads no clock: time comes in as arguments. Nothing in it
// locks, so only a Lease that nobody changes may be shared between goroutines.
package deadline
