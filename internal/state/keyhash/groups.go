package keyhash

// Groups is the number of key groups: the units in which keys, and their state, belong to tasks.
const Groups = 1 << groupBits

const groupBits = 10

// Group returns the key group of a hash.
func Group(hash uint64) int { return int(hash >> (64 - groupBits)) }

// Task returns the task that owns the hash's key group. There may be 1 to Groups tasks. Each owns one range of
// groups, and the ranges differ in length by at most one.
func Task(hash uint64, tasks int) int { return Group(hash) * tasks >> groupBits }

// Second returns the other task that partial key grouping may choose. It differs from Task unless
// there is only one. It comes from other bits, so one task's keys spill evenly over all the rest.
func Second(hash uint64, tasks int) int {
	second := Task(hash, tasks) + 1 + int(uint64(uint32(hash))*uint64(tasks-1)>>32)
	if second >= tasks {
		second -= tasks
	}
	return second
}

// Range returns the key groups that a task owns, which are [first, end).
func Range(task, tasks int) (first, end int) {
	start := func(task int) int { return (task*Groups + tasks - 1) / tasks }
	return start(task), start(task + 1)
}
