package link

// A receiver is the receiving end of a stream, with no I/O, clock or lock. It keeps no frame that
// comes out of order, since NATS loses runs of frames but does not reorder them.
type receiver struct {
	route route
	// next is the sequence number of the frame that it needs.
	next uint64
	// unreported is the first round in which it has not reported a gap.
	unreported uint32

	// partial is the start of a message that lacks missing bytes.
	partial *buffer
	missing int
}

// accept takes in data or a probe, delivers the messages that it completes, and returns the answer
// if one is due. A frame that gives an error has had no effect.
func (r *receiver) accept(h header, payload []byte, deliver func(msg []byte)) (answer []byte, err error) {
	if !h.faces(r.route) {
		return nil, nil
	}
	if h.seq == r.next && h.kind != kindProbe {
		if err := r.check(payload); err != nil {
			return nil, err
		}
		r.next++
		r.unpack(payload, deliver)
	}
	reply := header{route: r.route, kind: kindAck, seq: r.next, round: h.round}
	due := h.kind != kindData
	if h.seq > r.next {
		reply.kind = kindGap
		due = due || h.round+1 != r.unreported
		r.unreported = h.round + 1
	}
	if !due {
		return nil, nil
	}
	return reply.frame(), nil
}

func (r *receiver) check(payload []byte) (err error) {
	payload = payload[min(r.missing, len(payload)):]
	for len(payload) > 0 && err == nil {
		_, _, payload, err = cutMessage(payload)
	}
	return err
}

// unpack delivers from a payload that has passed check.
func (r *receiver) unpack(payload []byte, deliver func(msg []byte)) {
	if r.missing > 0 {
		n := min(r.missing, len(payload))
		r.partial.data, payload = append(r.partial.data, payload[:n]...), payload[n:]
		if r.missing -= n; r.missing == 0 {
			deliver(r.partial.data)
			r.partial.recycle()
			r.partial = nil
		}
	}
	for len(payload) > 0 {
		msg, size, rest, _ := cutMessage(payload)
		if len(msg) < size {
			r.partial, r.missing = newBuffer(size), size-len(msg)
			r.partial.data = append(r.partial.data, msg...)
			return
		}
		deliver(msg)
		payload = rest
	}
}
