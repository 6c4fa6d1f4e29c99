package operator

// An I/O bolt's calls are flying: each runs on a goroutine of its own, and holds its tuple's epoch open meanwhile.

// spareInvocation returns an invocation that is not in use.
func (p *pair[In, Out]) spareInvocation() *invocation[Out] {
	n := len(p.spare)
	if n == 0 {
		return p.newInvocation()
	}
	inv := p.spare[n-1]
	p.spare = p.spare[:n-1]
	inv.call.SetHedge(false)
	return inv
}

// fly runs an attempt on a goroutine of its own.
func (p *pair[In, Out]) fly(inv *invocation[Out], a *attempt[In]) {
	p.prepareAttempt(inv, a)
	p.holdEpoch(inv)
	p.takeOff(inv)
	go func(user instance[In, Out], a attempt[In], release func()) {
		defer release()
		p.try(inv, user, &a)
		p.land(inv)
	}(p.user, *a, inv.release)
}

// takeOff records that a call is about to start on a goroutine, which must end with inv.release.
func (p *pair[In, Out]) takeOff(inv *invocation[Out]) {
	inv.running, inv.release = true, p.Env.Life.Track()
	p.flying[inv] = struct{}{}
}

// land ends a flying call that has been dealt with, and lets go of the task's lock.
func (p *pair[In, Out]) land(inv *invocation[Out]) {
	delete(p.flying, inv)
	p.recycle(inv)
	p.Port.Flush()
	p.Unlock()
	p.Wake()
}

func (p *pair[In, Out]) recycle(inv *invocation[Out]) {
	p.releaseEpoch(inv)
	p.spare = append(p.spare, inv)
}

func (p *pair[In, Out]) holdEpoch(inv *invocation[Out]) {
	inv.holds = true
	p.in.Hold(inv.epoch)
	p.Port.Keep(inv.extra)
}

func (p *pair[In, Out]) releaseEpoch(inv *invocation[Out]) {
	if inv.holds {
		inv.holds = false
		p.in.Release(inv.epoch)
		p.Port.LetGo(inv.extra)
	}
}

// awaitsLastCalls reports whether a complete epoch is the last, and calls still fly. The bolt is closed after that
// epoch, so it waits even for calls that were dismissed.
func (p *pair[In, Out]) awaitsLastCalls() bool { return len(p.flying) > 0 && p.in.Marker().Last }

// dismissTuples dismisses those of a running call's undecided tuples that are over, once it has called end for each.
// A batch is dismissed with the last of its tuples.
func (p *pair[In, Out]) dismissTuples(inv *invocation[Out], over func(*invocation[Out]) bool, end func(*invocation[Out])) {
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
func (p *pair[In, Out]) dismiss(inv *invocation[Out]) {
	inv.fate = decided
	if scope := inv.call.Scope(); !scope.Hard || p.Now < scope.Deadline { // else its context ends with the right error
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
