package wire

import "errors"

// MaxBatch is the number of tuples at which a batch leaves although its task has more to do.
const MaxBatch = 1024

// Network carries messages between the workers of one topology.
type Network interface {
	// Send copies msg and does not block. Messages to one worker with the same urgency arrive once
	// each, in order; urgent ones do not wait behind the others. A worker may send to itself.
	Send(to int, urgent bool, msg []byte)
	// SendExpress is Send on a third stream, for tuples with a priority.
	SendExpress(to int, msg []byte)
	// SendReceipt is an urgent Send of a message that nothing waits for. While such messages come thick and fast, they
	// may be held for about a millisecond, to travel together.
	SendReceipt(to int, msg []byte)
}

// SendOnLane sends tuples, or a message that must keep its order with the tuples of a lane.
func SendOnLane(n Network, to int, express bool, msg []byte) {
	if express {
		n.SendExpress(to, msg)
	} else {
		n.Send(to, false, msg)
	}
}

// ErrUnknownID is the error of a message that is well formed, but not meant for its receiver.
var ErrUnknownID = errors.New("a message names a task, edge or component that is not here")
