package wire

import (
	"fmt"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/perfguard"
)

// Control is any message that is not sent for every batch. One field is set.
type Control struct {
	Settled   *Settled                `cbor:"2,keyasint,omitempty"`
	Pause     *Pause                  `cbor:"3,keyasint,omitempty"`
	Cancel    *Cancel                 `cbor:"4,keyasint,omitempty"`
	Request   *deadline.TTupleRequest `cbor:"5,keyasint,omitempty"`
	Lease     *deadline.ReverseTTuple `cbor:"6,keyasint,omitempty"`
	TTuples   *TTuples                `cbor:"7,keyasint,omitempty"`
	Questions *Questions              `cbor:"8,keyasint,omitempty"`
	Answers   *Answers                `cbor:"9,keyasint,omitempty"`
	Hello     *Hello                  `cbor:"10,keyasint,omitempty"`
	Welcome   *Welcome                `cbor:"11,keyasint,omitempty"`
	// Rejoined says that the sender, which took a dead worker's place, has started.
	Rejoined  bool       `cbor:"12,keyasint,omitempty"`
	Frontiers []Frontier `cbor:"13,keyasint,omitempty"`
	// Loaded is a table, by its component, of which the sender's copy has caught up.
	Loaded *uint16 `cbor:"14,keyasint,omitempty"`
	Spent  []Spent `cbor:"15,keyasint,omitempty"`
}

// Frontier is how far a spout task has read, or a bolt's task has emitted from its keyed state. It goes
// ahead of the tuples that it covers.
type Frontier struct {
	Task TaskID
	// Count orders a task's frontiers. For a spout, it counts the records that the task has got past.
	Count uint64
	// Uncounted is what Count was just after the spout's latest loss of unknown size, or 0.
	Uncounted uint64 `cbor:",omitempty"`
	Positions map[string]Position
	Emission  Emission
}

// Position is the offset of a partition's next tuple, and the spout's note on it.
type Position struct {
	Offset int64
	Note   string
}

// Emission describes the latest calls of Tick, EndEpoch and OnTimer that have emitted anything.
type Emission struct {
	// Ticked and Ended are their epochs, or 0. OnTimer counts as EndEpoch.
	Ticked, Ended uint64
	// Watermark is the one that EndEpoch saw, in Unix nanoseconds, if Timed is set.
	Watermark int64
	Timed     bool
	// Clock is how far timers of processing time have fired.
	Clock int64
	// Last is set if EndEpoch gave the bolt's final results.
	Last bool
}

// Spent says what a bolt's task has emitted and taken out of its keyed state. It goes ahead of those tuples.
type Spent struct {
	SpentID
	// Epoch is that of the first checkpoint that lacks it.
	Epoch uint64
	// Marks are hashes of fields of the state's entries.
	Marks []uint64
}

// SpentID is the same for all copies of a [Spent].
type SpentID struct {
	Task                TaskID
	Incarnation, Number uint64
}

// EveryMark stands for all of a task's keyed state.
const EveryMark = 0

// Settled tells a shadowed sink how a spout task's roots of one epoch have ended.
type Settled struct {
	From, To TaskID
	Epoch    uint64
	Last     bool
	perfguard.Report
	// Alone says that it does not stand for any epochs before it that the sink has missed.
	Alone bool
}

// Pause tells a spout task that a shadow store is full, or no longer is.
type Pause struct {
	From, To TaskID
	Full     bool
}

// Cancel tells a worker that some forks of a gate task are decided, and so are all below Floor.
type Cancel struct {
	Owner TaskID
	Seqs  []uint64
	Floor uint64
}

// TTuples tells the deadline bolt of an owner's new roots, and that all below Floor have ended.
type TTuples struct {
	Owner TaskID
	Roots []deadline.TTuple
	Floor uint64
}

// Questions asks the deadline bolt about the next tuples of a task.
type Questions struct {
	Task     TaskID
	Requests []deadline.TTupleRequest
}

// Answers answers Questions, in the same order.
type Answers struct {
	Task    TaskID
	Replies []deadline.ReverseTTuple
}

// Hello comes from a worker that takes a dead one's place.
type Hello struct {
	Round int
	// Asked is the sender's own clock.
	Asked time.Duration
}

// Welcome answers a Hello.
type Welcome struct {
	Hello
	// Now is the topology's clock, if Timed says that the sender has it.
	Now   deadline.Instant
	Timed bool
	// Ended holds the spout tasks that the sender knows to have stopped reading.
	Ended     map[TaskID]End
	Frontiers []Frontier
	// Entered is the latest epoch in which an earlier replacement may have begun.
	Entered uint64
}

// End is how a spout task has stopped reading. Of two reports on one task, the greater holds.
type End uint8

const (
	// NotEnded is a task that reads on, as far as is known.
	NotEnded End = iota
	// Interrupted is one that may have more input, which a later run will read.
	Interrupted
	// Finished is one that has no more.
	Finished
)

// Encode returns the message of c.
func (c *Control) Encode() []byte {
	body, err := cbor.Marshal(c)
	if err != nil {
		panic(fmt.Sprintf("wire: a control message holds only plain data: %v", err))
	}
	return append([]byte{byte(KindControl)}, body...)
}

// decoder takes any bytes as a partition's name.
var decoder, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode()

// ReadControl reads a message of KindControl.
func ReadControl(msg []byte) (*Control, error) {
	if KindOf(msg) != KindControl {
		return nil, ErrMalformed
	}
	var c Control
	if err := decoder.Unmarshal(msg[1:], &c); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return &c, nil
}
