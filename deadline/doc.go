// Package deadline splits an end-to-end deadline into a time budget for each stage of a stream topology, and
// says when the deadline cannot be met. Gale's engine runs on it, and it also works by itself.
//
// A root is a tuple from a spout, with all the tuples that derive from it. A bolt's length is the time of one
// call, and a call's level is the fraction of its work that it did.
//
// # Checking a deadline
//
// Describe the topology in a [Config], call [NewBolt], and read [Bolt.Warnings]. For a topology that was built
// with package topology, Topology.CheckDeadlines does these steps.
//
// # Giving budgets
//
// Each topology has one deadline [Bolt]. About ten times a second, each worker does the following:
//
//   - It takes samples of its calls from its [Meter]s, and sends them in a [TTupleRequest].
//   - It gets a [ReverseTTuple] from [Bolt.Answer], with a [Lease] for each node. [Lease.BudgetFor] then gives
//     the budget of any tuple without a round trip.
//   - It passes the time in the answer to its [Clock], so that all workers agree on deadlines.
//
// The messages are named as in Munshi, Saha and Goswami, "Theories of Real Time Stream Processing Architecture
// Using Task Forking Model".
//
// # Sharing executors
//
// When several applications run in one pool, [FairShares] divides the slots between them, and a [Policy] chooses
// whose work runs next.
//
// The package starts no goroutine, reads no clock and does no I/O: times come in as arguments. Nothing in it
// locks, so goroutines may share only values that none of them changes, such as a Lease.
package deadline
