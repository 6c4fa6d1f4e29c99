package operator

import "github.com/gale-stream/gale/bolt"

// maxBuffered is the weight of the tuples that a plain [epochBlind] sink gathers before it is made to write them.
const maxBuffered = 1 << 16

// buffer says when a sink last wrote what it had gathered: by its count of calls, and by the weight of its input.
type buffer struct{ calls, consumed uint64 }

// bufferFull reports whether the sink has been given maxBuffered since it last ended an epoch.
func (p *pair) bufferFull() bool {
	if p.buffer.calls != p.epochs.calls {
		p.buffer = buffer{p.epochs.calls, p.in.Consumed()}
	}
	return p.in.Consumed()-p.buffer.consumed >= maxBuffered && p.Stats.Calls > p.epochs.calls
}

// writeEarly calls EndEpoch in the midst of an epoch, and reports whether it did. In an outage it is repeated, and
// the task does nothing else.
func (p *pair) writeEarly() bool {
	if p.Now < p.epochs.retryAt {
		return false
	}
	p.epochs.retryAt = 0
	p.callEndEpoch(bolt.Epoch{Number: p.in.Epoch()})
	return true
}
