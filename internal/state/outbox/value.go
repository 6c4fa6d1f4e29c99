// Package outbox makes each value of an outbox count once, although a call may be made again after a
// worker's death. The engine stamps a [Value] with where it comes from, nimbus records its [Rewinds], and
// whoever receives the values passes them through a [Sieve].
//
// The package is pure: it starts no goroutine, reads no clock and does no I/O.
package outbox

// Value is what one Send sends. The tags of its fields are stored. A value with neither an Epoch nor a Call counts
// on arrival.
type Value struct {
	Outbox string `json:"outbox"`
	Data   []byte `json:"value"`
	// Epoch is set if a rewind would undo the call. The value counts once that epoch has committed.
	Epoch uint64 `json:"epoch,omitempty"`
	// Call is set if a dead sink's replacement may make the same call again. Part numbers the call's values from
	// 0, and More is set on all but the last. The values of the first attempt that completes count.
	Call Call `json:"call,omitzero"`
	Part int  `json:"part,omitempty"`
	More bool `json:"more,omitempty"`
}

// Call names one of the calls in which a shadowed sink releases an epoch.
type Call struct {
	// Writer and Epoch are the epoch's key. A writer finishes one epoch before it begins a later one.
	Writer string `json:"writer"`
	Epoch  uint64 `json:"epoch"`
	// Index is the result's index in the epoch, or [EndEpoch].
	Index int `json:"index"`
}

// EndEpoch is the index of the call that ends an epoch.
const EndEpoch = -1
