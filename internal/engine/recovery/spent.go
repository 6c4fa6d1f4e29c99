package recovery

import (
	"slices"
	"sort"

	"github.com/gale-stream/gale/internal/wire"
)

const (
	// maxSpent bounds the weight of what a task has spent since the last commit. Past it, all its state counts as spent.
	maxSpent = 1 << 20
	// A notice weighs as much as its marks, and noticeWeight more.
	noticeWeight = 16
	// These keep a message far below the limit of a link.
	marksPerNotice, noticesPerMessage = 1024, 128
)

// spentLog holds the notices of what tasks have emitted and taken out of their keyed state since the last commit. They
// travel as frontiers do, but each goes to a peer only once on a lane. The lock of the [frontiers] guards it.
type spentLog struct {
	// notices is in the order of their versions.
	notices []notice
	known   map[wire.SpentID]bool
	weights map[wire.TaskID]int
	// told holds the marks that each task here has announced in its latest epoch.
	told      map[wire.TaskID]*told
	committed uint64
}

type notice struct {
	wire.Spent
	version uint64
}

func (n *notice) weight() int { return noticeWeight + len(n.Marks) }

type told struct {
	epoch uint64
	marks map[uint64]bool
}

func newSpentLog() spentLog {
	return spentLog{known: map[wire.SpentID]bool{}, weights: map[wire.TaskID]int{}, told: map[wire.TaskID]*told{}}
}

// Replaces reports whether a dead worker may be replaced from a checkpoint, while the others run on.
func (fs *frontiers) Replaces() bool { return fs.replaces }

// Spent records that a task here is about to send the results of calls that have spent some marks of its keyed state.
// epoch is that of the first checkpoint that will have their writes.
func (p *Peers) Spent(task wire.TaskID, epoch uint64, marks []uint64) {
	fs := &p.frontiers
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for some := range slices.Chunk(fs.spent.news(task, epoch, marks), marksPerNotice) {
		id := wire.SpentID{Task: task, Incarnation: p.origin.Incarnation, Number: fs.version.Load()}
		fs.logSpent(wire.Spent{SpentID: id, Epoch: epoch, Marks: some})
	}
}

// news returns those of a task's marks that it has yet to announce in an epoch.
func (l *spentLog) news(task wire.TaskID, epoch uint64, marks []uint64) (news []uint64) {
	t := l.told[task]
	if t == nil || t.epoch != epoch {
		t = &told{epoch: epoch, marks: map[uint64]bool{}}
		l.told[task] = t
	}
	for _, mark := range marks {
		if l.weights[task]+len(news) >= maxSpent {
			mark = wire.EveryMark
		}
		if !t.marks[mark] {
			t.marks[mark], news = true, append(news, mark)
		}
	}
	return news
}

// logSpent adds a notice, unless it is known or has no use any more. The lock must be held.
func (fs *frontiers) logSpent(s wire.Spent) {
	if l := &fs.spent; s.Epoch > l.committed && !l.known[s.SpentID] {
		n := notice{s, fs.version.Add(1)}
		l.notices, l.known[s.SpentID] = append(l.notices, n), true
		l.weights[s.Task] += n.weight()
	}
}

// hearSpent takes a peer's notices, and reports whether they are all of tasks that exist.
func (fs *frontiers) hearSpent(heard []wire.Spent) bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for _, s := range heard {
		if !fs.graph.HasTask(s.Task) {
			return false
		}
		fs.logSpent(s)
	}
	return true
}

// spentAfter returns the messages for a peer with the notices after a version: those of its own tasks, or else all others.
// The lock must be held.
func (fs *frontiers) spentAfter(version uint64, peer int, own bool) (messages []*wire.Control) {
	all := fs.spent.notices
	var news []wire.Spent
	for _, n := range all[sort.Search(len(all), func(i int) bool { return all[i].version > version }):] {
		if (fs.graph.Placement[n.Task] == peer) == own {
			news = append(news, n.Spent)
		}
	}
	for some := range slices.Chunk(news, noticesPerMessage) {
		messages = append(messages, &wire.Control{Spent: some})
	}
	return messages
}

// bequest returns the messages that tell a replacement what its tasks have spent in earlier workers.
func (fs *frontiers) bequest(replacement int) []*wire.Control {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.spentAfter(0, replacement, true)
}

// SpentSince returns the marks that a task is known to have spent since the checkpoint of an epoch.
func (fs *frontiers) SpentSince(task wire.TaskID, epoch uint64) map[uint64]bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	marks := map[uint64]bool{}
	for _, n := range fs.spent.notices {
		if n.Task == task && n.Epoch > epoch {
			for _, mark := range n.Marks {
				marks[mark] = true
			}
		}
	}
	return marks
}

// Commit forgets what was spent up to the checkpoint of an epoch, since no replacement will restore an earlier one.
func (fs *frontiers) Commit(epoch uint64) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	l := &fs.spent
	l.committed = epoch
	l.notices = slices.DeleteFunc(l.notices, func(n notice) bool {
		if n.Epoch <= epoch {
			delete(l.known, n.SpentID)
			l.weights[n.Task] -= n.weight()
		}
		return n.Epoch <= epoch
	})
}
