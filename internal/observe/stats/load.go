package stats

import "time"

// Load is what one worker's tasks have done since they started. Nimbus uses it to place tasks.
type Load struct {
	// At is when the figures were read, on the worker's own clock.
	At    time.Duration `json:"at_ns"`
	Tasks []Task        `json:"tasks,omitempty"`
	Keys  []Keys        `json:"keys,omitempty"`
}

// Task is what has been counted for one task.
type Task struct {
	ID    int    `json:"id"`
	Calls uint64 `json:"calls,omitempty"`
	// Failed counts the tuples that it failed, and Busy is the time of its calls.
	Failed uint64        `json:"failed,omitempty"`
	Busy   time.Duration `json:"busy_ns,omitempty"`
}

// Keys is a sample of the keys that a worker has recently sent to a component. Its counts are in tuples, and decay
// with age.
type Keys struct {
	Component int                `json:"component"`
	Total     float64            `json:"total"`
	Commonest map[string]float64 `json:"commonest,omitempty"`
}
