package engine

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/observe/stats"
)

// longCall is the age from which a call is reported as what its task waits for.
const longCall = time.Second

// Progress returns how far a worker that has started has come through the epochs.
func (w *Worker) Progress() (progress stats.Progress) {
	oldest := uint64(math.MaxUint64)
	for _, c := range w.components {
		if p, ok := c.furthestBehind(); ok {
			progress.Tasks, oldest = append(progress.Tasks, p), min(oldest, p.Epoch)
		}
	}
	if epoch, ok := w.saver.unsaved(len(progress.Tasks) == 0); ok && epoch < oldest {
		progress.Save = &stats.SaveProgress{Epoch: epoch}
	}
	return progress
}

// furthestBehind returns the progress of the component's slowest task here, unless all have finished.
func (c *component) furthestBehind() (last stats.TaskProgress, found bool) {
	for _, t := range c.local {
		if p, ok := t.position(); ok && (!found || p.Behind(&last)) {
			last, found = p, true
		}
	}
	return last, found
}

func (t *task) position() (p stats.TaskProgress, unfinished bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.finished {
		return p, false
	}
	p, unfinished = t.role.progress()
	if all := &t.asides; all.running && all.watched && all.age >= longCall {
		p.Wait = max(p.Wait, stats.WaitCall)
	}
	p.Component, p.Task = int(t.c.id), t.index
	return p, unfinished
}

// unsaved returns the oldest epoch that is to be saved and has not been. Once the worker's tasks have
// finished, their last epoch is one of those.
func (s *saver) unsaved(finished bool) (epoch uint64, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.open) > 0 {
		return slices.Min(slices.Collect(maps.Keys(s.open))), true
	}
	savedLast := len(s.saves) > 0 && s.saves[len(s.saves)-1].Last
	return s.decided, s.on && finished && !savedLast
}

// awaitCredit makes p a wait for credit, if a channel is overdrawn. Unlike blocked, it changes nothing in the task.
func (t *task) awaitCredit(p *stats.TaskProgress) {
	if i := slices.IndexFunc(t.overdrawn, (*channel).overdrawn); i >= 0 {
		p.Wait, p.Receiver = stats.WaitCredit, int(t.overdrawn[i].edge.to.id)
	}
}

// progress is that of the oldest epoch that has not been both cut and settled.
func (s *source[T]) progress() (stats.TaskProgress, bool) {
	p := stats.TaskProgress{Epoch: s.epoch + 1 - uint64(len(s.epochs))}
	if s.roots.inFlight > 0 {
		p.Wait = stats.WaitRoots
	}
	if p.Epoch == s.epoch && s.passed() < s.accountOf(s.epoch).reach { // the cut waits for the backlog
		p.Work = s.passed()
		s.awaitCredit(&p)
	}
	if s.awaitsObserver() { // the epochs since it last read do end, but are empty
		p.Epoch, p.Wait, p.Work = min(p.Epoch, s.takenIn), stats.WaitObserve, s.observer.observed.Load()
	}
	return p, true
}

// progress is that of the open epoch, as far as the queue tells.
func (in *inbox[T]) progress() stats.TaskProgress {
	p := stats.TaskProgress{Epoch: in.marks.open}
	due := func(queued parcel) bool { return queued.head().Epoch <= p.Epoch }
	if slices.ContainsFunc(in.queue.all(), due) || in.urgent.len() > 0 && due(in.urgent.oldest.item) {
		p.Wait, p.Work = stats.WaitTurn, in.t.stats.Calls
		in.t.awaitCredit(&p)
	}
	return p
}

func (g *gate[In, Acc, Out]) progress() (stats.TaskProgress, bool) {
	p := g.in.progress()
	held := p.Wait == stats.WaitInput && g.in.busy[p.Epoch] > 0
	if full := p.Wait == stats.WaitTurn && (len(g.forks) >= maxForks || g.congested()); held || full {
		p.Wait = stats.WaitBranches
	}
	return p, true
}

// progress is that of the epoch being released, if there is one, and otherwise of the input. Results
// that wait for a commit do not count: whatever holds the commit is reported in its own right.
func (p *pair[In, Out]) progress() (stats.TaskProgress, bool) {
	at, releasing := p.in.progress(), p.releasing()
	switch {
	case releasing != nil:
		at = stats.TaskProgress{Epoch: releasing.Number, Work: p.stats.Released + p.stats.Withheld, Wait: stats.WaitTurn}
	case p.passedLast && !p.closing:
		return at, false
	case p.shadow != nil && p.in.complete():
		at.Wait = stats.WaitRoots
	}
	switch {
	case p.outage.tries > 0:
		at.Wait, at.Work, at.Error = stats.WaitOutage, 0, p.outage.cause
	case p.inLongCall(at.Epoch):
		at.Wait = stats.WaitCall
	case p.retries.Len() >= maxRetrying || slices.ContainsFunc(p.retries, func(a *attempt[In]) bool { return a.epoch <= at.Epoch }):
		at.Wait = stats.WaitRetry
	}
	return at, true
}

// inLongCall reports whether such a call keeps an epoch from ending.
func (p *pair[In, Out]) inLongCall(epoch uint64) bool {
	long := func(inv *invocation[Out]) bool { return inv.running && inv.watched && inv.age >= longCall }
	for inv := range p.flying {
		if long(inv) && (inv.epoch <= epoch || p.saturated()) {
			return true
		}
	}
	return long(p.inline)
}
