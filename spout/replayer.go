package spout

// Replayer is a spout that emits the same tuples in the same order at every start, as a generator with a fixed seed does.
// Add SkipFirst to such a spout, and nimbus may move it, though it has no positions: Gale counts what each task has
// emitted, and tells the task that takes its place.
//
// Gale cannot check the order. Do not implement Replayer if the tuples follow a map's order, a clock or a folder's
// contents, or a move would lose some and repeat others.
//
// It keeps its place only when it is drained for a move or a rebalance, with the same number of tasks. After a
// failure and in a new submission it starts again. To do better, be a [Resumer].
type Replayer interface {
	// SkipFirst passes over the n tuples that earlier instances of the task have emitted. It is called once,
	// after Open and before the first Next, with 0 at a first start.
	SkipFirst(n uint64)
}
