package timing

import (
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/wire"
)

// Under per-tuple timing, the paper's protocol, a spout or gate sends the deadline bolt a TTuple for each
// new root or fork, and a pair asks about each tuple before it runs it. With leases, none of this sends anything.

// Announcer sends the TTuples of one spout or gate task.
type Announcer struct {
	budgets *Budgets // nil with leases
	unsent  wire.TTuples
}

// NewAnnouncer returns the announcer of a task.
func (b *Budgets) NewAnnouncer(owner wire.TaskID) Announcer {
	if !b.PerTuple() {
		return Announcer{}
	}
	return Announcer{budgets: b, unsent: wire.TTuples{Owner: owner}}
}

// Add makes the TTuples of new roots or forks. All below floor have ended.
func (a *Announcer) Add(due deadline.Instant, floor uint64, tickets ...wire.Ticket) {
	if a.budgets == nil || due == deadline.Never {
		return
	}
	a.unsent.Floor = floor
	for _, ticket := range tickets {
		a.unsent.Roots = append(a.unsent.Roots, deadline.TTuple{Root: deadline.RootID{Owner: a.unsent.Owner, Seq: ticket.Seq}, Deadline: due})
	}
}

// Flush sends the TTuples that have been added.
func (a *Announcer) Flush() {
	if len(a.unsent.Roots) > 0 {
		a.SkipTo(a.unsent.Floor)
	}
}

// SkipTo flushes, and tells the deadline bolt to expect no more TTuples below floor.
func (a *Announcer) SkipTo(floor uint64) {
	if a.budgets != nil {
		a.unsent.Floor = floor
		a.budgets.send(BoltWorker, len(a.unsent.Roots), &wire.Control{TTuples: &a.unsent})
		a.unsent.Roots = a.unsent.Roots[:0]
	}
}

// PeerReplaced tells a new deadline bolt not to wait for the TTuples below next, which its predecessor had.
func (a *Announcer) PeerReplaced(peer int, next uint64) {
	if peer == BoltWorker {
		a.SkipTo(next)
	}
}

// maxQuestions is how many tuples a task asks about in one message.
const maxQuestions = 256

// Questions is what has been asked about the next tuples of one batch. The zero value is nothing.
type Questions struct {
	pending bool
	first   deadline.RootID
	// about holds the tuples' indexes in the batch, and replies the answers, once those have come.
	about   []int
	replies []deadline.ReverseTTuple
}

// Pending reports whether answers are awaited. The batch must not be recycled meanwhile.
func (q *Questions) Pending() bool { return q.pending }

// Asker finds the leases for one pair's tuples.
type Asker struct {
	budgets   *Budgets
	perTuple  bool
	task      wire.TaskID
	component uint16
	awaited   *Questions
}

// NewAsker returns the asker of a task.
func (b *Budgets) NewAsker(task wire.TaskID) Asker {
	return Asker{budgets: b, perTuple: b.PerTuple(), task: task, component: b.graph.ByTask[task].ID}
}

// LeaseFor returns the lease for h, which is the header at index next of a batch. It returns false while the
// task must wait for it.
func (a *Asker) LeaseFor(h *wire.Header, batch *wire.Headers, next int, q *Questions) (*deadline.Lease, bool) {
	lease, answered := a.find(h, batch, next, q)
	if answered && h.Kept > 0 {
		lease = a.inGather(lease, h)
	}
	return lease, answered
}

func (a *Asker) find(h *wire.Header, batch *wire.Headers, next int, q *Questions) (*deadline.Lease, bool) {
	switch {
	case q.pending:
		return nil, false
	case len(q.about) > 0 && q.about[0] == next:
		reply := &q.replies[0]
		q.about, q.replies = q.about[1:], q.replies[1:]
		if reply.Deadline != 0 {
			h.Deadline = reply.Deadline
		}
		return &reply.Lease, true
	case !a.perTuple || h.Deadline == deadline.Never || h.Token == 0:
		return a.budgets.Lease(a.component), true
	case a.awaited == nil:
		a.ask(batch, next, q)
	}
	return nil, false
}

func (a *Asker) ask(batch *wire.Headers, next int, q *Questions) {
	m := wire.Questions{Task: a.task}
	for i, h := range batch.From(next) {
		if len(q.about) == maxQuestions {
			break
		}
		if h.Deadline != deadline.Never {
			q.about = append(q.about, i)
			m.Requests = append(m.Requests, deadline.TTupleRequest{
				Node: int(a.component), Class: a.budgets.classes.reported, Root: deadline.RootID{Owner: h.Owner, Seq: h.Seq},
			})
		}
	}
	q.pending, q.first, a.awaited = true, m.Requests[0].Root, q
	a.budgets.send(BoltWorker, len(m.Requests), &wire.Control{Questions: &m})
}

// Answered takes the deadline bolt's answers, unless they are to questions that have been withdrawn.
func (a *Asker) Answered(m *wire.Answers) {
	if q := a.awaited; q != nil && len(m.Replies) == len(q.about) && m.Replies[0].Root == q.first {
		q.pending, q.replies, a.awaited = false, m.Replies, nil
	}
}

// PeerReplaced withdraws the questions that went to a dead deadline bolt, so that they are asked again.
func (a *Asker) PeerReplaced(peer int) {
	if a.awaited != nil && peer == BoltWorker {
		*a.awaited, a.awaited = Questions{}, nil
	}
}
