package engine

import "github.com/gale-stream/gale/deadline"

// In a topology with priorities, each channel has two lanes. A batch holds tuples of one priority,
// and takes the express lane unless that is 0. It may overtake marks there, and keeps its own epoch.
// No mark may overtake it, so marks are sent on both lanes, and each lane counts as a sender.

// sendData sends tuples, or what must keep its order with them.
func (w *Worker) sendData(to int, express bool, msg []byte) {
	if express {
		w.network.SendExpress(to, msg)
	} else {
		w.network.Send(to, false, msg)
	}
}

// outOfReserve is [task.blocked] for a task that holds tuples with a priority. Those have a credit of
// their own, so that ordinary tuples which fill a channel do not stop them.
func (t *task) outOfReserve() bool {
	if !t.blocked() {
		return false
	}
	for _, c := range t.overdrawn {
		if c.overdrawn() && c.express.Load() >= t.w.credit {
			return true
		}
	}
	return false
}

// blocked reports whether the task must wait for credit before it takes more input.
func (in *inbox[T]) blocked() bool {
	if in.urgent.len() > 0 {
		return in.t.outOfReserve()
	}
	return in.t.blocked()
}

// pushUrgent queues a batch with a priority, which keeps its epoch open until it is done.
func (in *inbox[T]) pushUrgent(b *batch[T]) {
	if in.aligned && b.Epoch > in.marks.open {
		in.park(b)
		return
	}
	b.parked = true
	in.hold(b.Epoch)
	in.rank(b)
}

func (in *inbox[T]) rank(b *batch[T]) {
	in.urgent.push(deadline.Rank{Priority: b.priority, Since: b.Sent}, b)
}

// front returns the batch that holds the next tuple. It returns nil if there is none, and also
// after a mark, so that an epoch ends before more work is taken; moved tells the two apart.
func (in *inbox[T]) front() (b *batch[T], moved bool) {
	if p := in.serving; p != nil {
		if in.serving = nil; p.item.next == len(p.item.values) {
			in.discard(in.urgent.remove(p))
			return nil, true
		}
	}
	if b, moved = in.frontInOrder(); in.urgent.len() == 0 || b == nil && moved {
		return b, moved
	}
	in.serving = in.urgent.first()
	switch oldest := in.urgent.oldest; {
	case b != nil && b.Sent <= oldest.Since:
		if in.ageing.OldestFirst(in.t.now.Sub(b.Sent)) {
			in.serving = nil
			return b, moved
		}
	case in.ageing.OldestFirst(in.t.now.Sub(oldest.Since)):
		in.serving = oldest
	}
	return in.serving.item, moved
}

func (in *inbox[T]) demand() demand {
	d := demand{priority: in.urgent.top(), since: deadline.Never}
	if oldest := in.urgent.oldest; oldest != nil {
		d.add(in.t.demandOf(&oldest.item.envelope))
	}
	for _, p := range in.queue.all() {
		if e := p.head(); e.next < e.headers.Len() {
			d.add(in.t.demandOf(e))
			break
		}
	}
	return d
}

func (p *pair[In, Out]) demand() demand      { return p.in.demand() }
func (g *gate[In, Acc, Out]) demand() demand { return g.in.demand() }
