package spout

// Replayer is a spout that emits the same tuples at every start, as a generator with a fixed seed does. That lets
// nimbus move it, though it has no positions.
//
// It keeps its place only when it is drained for a move or a rebalance, with the same number of tasks. After a
// failure and in a new submission it starts again. To do better, be a [Resumer].
type Replayer interface {
	// SkipFirst passes over the n tuples that earlier instances of the task have emitted. It is called once,
	// after Open and before the first Next.
	SkipFirst(n uint64)
}
