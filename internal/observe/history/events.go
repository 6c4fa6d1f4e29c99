package history

import "time"

// Event is something that happened to a topology, or to the cluster.
type Event struct {
	// Seq is higher in each later event, but not always by 1.
	Seq  uint64    `json:"seq"`
	At   time.Time `json:"at"`
	Kind Kind      `json:"kind"`
	// Topology, Run and Version are set if it concerns a topology. Run is the submission's id.
	Topology string `json:"topology,omitempty"`
	Run      string `json:"run,omitempty"`
	Version  int    `json:"version,omitempty"`
	// Worker is the index of the worker that it concerns, if any. Host names a supervisor, or a node of nimbus.
	Worker *int   `json:"worker,omitempty"`
	Host   string `json:"host,omitempty"`
	// Uncounted lists the spouts, by their index in the spec, that lost an unknown number of roots in it.
	Uncounted []int `json:"uncounted,omitempty"`
	// Text says what happened, in one line of at most about [MaxText] bytes.
	Text string `json:"text"`
}

// MaxText is where an event's text is cut.
const MaxText = 300

// Kind says what sort of thing an event is.
type Kind string

// The kinds of a topology's events.
const (
	Submitted  Kind = "submitted"
	Replacing  Kind = "replacing"   // a new version was submitted
	RolledBack Kind = "rolled-back" // the version before was submitted again
	Started    Kind = "started"     // tuples flow in a new set of workers
	Paused     Kind = "paused"
	Resumed    Kind = "resumed"
	Killed     Kind = "killed" // it was told to stop
	Finished   Kind = "finished"
	Failed     Kind = "failed"
	WorkerDied Kind = "worker-died"
	Restarted  Kind = "restarted" // a dead worker's replacement was launched
	Waiting    Kind = "waiting"   // it, or one of its workers, cannot be placed
	Moved      Kind = "moved"
	Rebalanced Kind = "rebalanced"
	Scaled     Kind = "scaled"
	Abandoned  Kind = "abandoned" // a move or a rebalance was given up
	Unhealthy  Kind = "unhealthy" // its verdict has changed to a fault, such as a stall
	Recovered  Kind = "recovered"
)

// The kinds of the cluster's events.
const (
	SupervisorJoined Kind = "supervisor-joined"
	SupervisorLeft   Kind = "supervisor-left"
	SupervisorDown   Kind = "supervisor-down"
	NodeDown         Kind = "node-down"
	NodeUp           Kind = "node-up"
	NodeRemoved      Kind = "node-removed"
	LinkDown         Kind = "link-down"
	LinkUp           Kind = "link-up"
	LeaderLost       Kind = "leader-lost"
	LeaderElected    Kind = "leader-elected"
)

// Fault reports whether events of the kind are bad news.
func (k Kind) Fault() bool {
	switch k {
	case Failed, WorkerDied, Waiting, Abandoned, Unhealthy, SupervisorDown, NodeDown, LinkDown, LeaderLost:
		return true
	}
	return false
}
