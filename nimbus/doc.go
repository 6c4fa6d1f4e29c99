// Package nimbus starts the nodes of a cluster's master, and manages the topologies on a cluster.
//
// [Start] runs a node inside your process, as the command gale nimbus does. Package supervisor adds the
// machines that do the work. [Dial] returns a [Client] for any cluster, however it was started, which
// submits, watches, lists, pauses, rebalances, replaces and kills topologies.
//
// A submission is a topology together with a program, which every worker runs in order to build that
// topology again. The program calls either gale.Main or [RunIfWorker].
//
// Test errors with [errors.Is] for the variables of this package, and with [errors.As] for a [*Failure].
package nimbus
