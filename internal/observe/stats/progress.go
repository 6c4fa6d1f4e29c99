package stats

// Progress is how far a worker has come through the epochs. Its size does not depend on the number of tasks.
type Progress struct {
	// Tasks holds, for each component with an unfinished task in the worker, the task that is furthest behind.
	Tasks []TaskProgress `json:"tasks,omitempty"`
	// Save is set while all the worker's tasks have ended an epoch that it has yet to save.
	Save *SaveProgress `json:"save,omitempty"`
}

// TaskProgress is how far one task has come.
type TaskProgress struct {
	// Component is an index into the spec's components, and Task the task's index within it.
	Component int `json:"component"`
	Task      int `json:"task,omitempty"`
	// Epoch is the oldest epoch that the task has not finished.
	Epoch uint64 `json:"epoch"`
	// Work rises as the task works through that epoch's tuples. It is 0 while the task has none.
	Work uint64 `json:"work,omitempty"`
	Wait Wait   `json:"wait,omitempty"`
	// Receiver is the component that owes credit. It is set with WaitCredit.
	Receiver int `json:"receiver,omitempty"`
	// Error is the latest error. It is set with WaitOutage.
	Error string `json:"error,omitempty"`
}

// Behind reports whether p is in an earlier epoch than other, or in the same epoch and nearer to the cause of the
// delay.
func (p *TaskProgress) Behind(other *TaskProgress) bool {
	return p.Epoch < other.Epoch || p.Epoch == other.Epoch && p.Wait > other.Wait
}

// Wait is what keeps a task from finishing an epoch. A higher value is nearer to the cause.
type Wait uint8

// What a task may wait for.
const (
	WaitInput    Wait = iota // the end of the epoch: its senders' marks or, at a spout, the clock
	WaitRoots                // the outcomes of roots in flight
	WaitBranches             // the branches of a race or join
	WaitCredit               // a receiver to take what was sent to it
	WaitTurn                 // an executor, for the tuples that it has
	WaitRetry                // the next try of a failed call
	WaitCall                 // a call to return
	WaitOutage               // EndEpoch to stop returning ErrUnavailable
	WaitObserve              // Observe to make room for more outcomes
)

// OnOthers reports whether the wait is for other tasks.
func (w Wait) OnOthers() bool { return w <= WaitCredit }

// SaveProgress is how far a worker has come in saving its part of a checkpoint.
type SaveProgress struct {
	Epoch uint64 `json:"epoch"`
	// Chunks counts the chunks that the worker has stored. Storing is set while it waits for the store to take a
	// chunk.
	Chunks  uint64 `json:"chunks,omitempty"`
	Storing bool   `json:"storing,omitempty"`
	// Error is why the store has not taken that chunk, if known.
	Error string `json:"error,omitempty"`
}
