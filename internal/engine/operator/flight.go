package operator

// An I/O bolt's calls are flying: each runs on a goroutine of its own, and holds its tuple's epoch open meanwhile.

// spareInvocation returns an invocation that is not in use.
func (p *pair) spareInvocation() *invocation {
	n := len(p.spare)
	if n == 0 {
		return p.newInvocation()
	}
	inv := p.spare[n-1]
	p.spare = p.spare[:n-1]
	inv.scope.Hedge = false
	return inv
}

// fly runs an attempt on a goroutine of its own.
func (p *pair) fly(inv *invocation, a *attempt) {
	p.prepareAttempt(inv, a)
	p.holdEpoch(inv)
	p.takeOff(inv)
	go func(user instance, a attempt, release func()) {
		defer release()
		p.try(inv, user, &a)
		p.land(inv)
	}(p.user, *a, inv.release)
}

// takeOff records that a call is about to start on a goroutine, which must end with inv.release.
func (p *pair) takeOff(inv *invocation) {
	inv.running, inv.release = true, p.Env.Life.Track()
	p.flying[inv] = struct{}{}
}

// land ends a flying call that has been dealt with, and lets go of the task's lock.
func (p *pair) land(inv *invocation) {
	delete(p.flying, inv)
	p.recycle(inv)
	p.Port.Flush()
	p.Unlock()
	p.Wake()
}

func (p *pair) recycle(inv *invocation) {
	p.releaseEpoch(inv)
	p.spare = append(p.spare, inv)
}

func (p *pair) holdEpoch(inv *invocation) {
	inv.holds = true
	p.in.Hold(inv.epoch)
	p.Port.Keep(inv.extra)
}

func (p *pair) releaseEpoch(inv *invocation) {
	if inv.holds {
		inv.holds = false
		p.in.Release(inv.epoch)
		p.Port.LetGo(inv.extra)
	}
}

// awaitsLastCalls reports whether a complete epoch is the last, and calls still fly. The bolt is closed after that
// epoch, so it waits even for calls that were dismissed.
func (p *pair) awaitsLastCalls() bool { return len(p.flying) > 0 && p.in.Marker().Last }

// dismissTuples dismisses those of a running call's undecided tuples that are over, once it has called end for each.
// A batch is dismissed with the last of its tuples.
func (p *pair) dismissTuples(inv *invocation, over func(*invocation) bool, end func(*invocation)) {
	wanted := false
	for _, t := range inv.tuples {
		if t.fate == undecided && over(t) {
			end(t)
			p.dismiss(t)
		}
		wanted = wanted || t.fate == undecided
	}
	if !wanted && inv.fate == undecided {
		p.dismiss(inv)
	}
}

// dismiss records that the result of a call no longer counts, nor do its rivals', and tells them to stop.
//
// Their epoch may end without them. A call that takes effect later, even after a checkpoint, cannot count twice,
// since its tuple has had its outcome. But what a bolt gathers must not slip into a later epoch.
func (p *pair) dismiss(inv *invocation) {
	inv.fate = decided
	if scope := inv.scope; !scope.Hard || p.Now < scope.Deadline { // else its context ends with the right error
		scope.Cancel()
	}
	if inv.holds && !p.user.gathers() {
		p.releaseEpoch(inv)
		p.Wake()
	}
	if rival := inv.leaveRivals(); rival != nil {
		p.dismiss(rival)
	}
}
