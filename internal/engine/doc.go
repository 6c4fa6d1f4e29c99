// Package engine runs one worker's part of a topology. A [Worker] only puts the engine's parts together,
// starts and stops them, and passes messages to the right one. No part knows the worker, and each imports
// only those above it in this list:
//
//	queue     queues in order, by priority and by epoch (pure)
//	graph     the topology as one worker sees it (pure)
//	lineage   roots and forks in flight, and their ack tokens (pure)
//	ingest    admission, shedding, priorities, positions and the cutting of epochs (pure)
//	timing    the topology's clock, and budgets
//	call      the state of one call, which packages bolt and spout show to users
//	tuning    the threads and the collector of the Go runtime
//	sched     turns, executors and the watchdog
//	exchange  routing, batches, markers and credit
//	recovery  checkpoints, and the replacement of a dead worker
//	task      what all tasks have in common
//	source    the role of a spout
//	gate      the role of a race, join or gather
//	typed     a bolt's calls, with the types of its tuples hidden
//	operator  the roles of a bolt and a shadowed sink
//	table     the role of a table, and each worker's copy of its rows
//
// Locks are taken in this order:
//
//  1. A spout's task, then a task downstream and, if that is a gate's, a task in its branches. No other tasks
//     are locked at once.
//  2. At most one lock of a part, such as a mailbox's, the ready queue's, a partition table's or the saver's.
//  3. The frontiers' lock or the clock's.
//  4. The network's locks. Its Send may come under any of the above, so it never calls [Worker.Receive].
//
// User code runs under none of them, and always under package guard. No executor waits for anything else.
package engine
