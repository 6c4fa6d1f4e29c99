package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/state"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Filter returns the commands that the caller is willing to commit, or nil if there are none.
type Filter func([]state.Command) []state.Command

// InTurn returns the order in which topologies get free slots. A topology that nimbus is moving goes first,
// so that it gets its own slots back. Then come those that ask for least, and among equals the oldest.
func InTurn(s *state.Cluster, oldestFirst []*state.Topology) []*state.Topology {
	claim := func(t *state.Topology) int {
		if s.IsStandby(t) { // so that it follows the version before it
			t = s.OtherVersion(t)
		}
		if t.Movement.Moving {
			return 0
		}
		return t.Width().Total()
	}
	return slices.SortedStableFunc(slices.Values(oldestFirst), func(a, b *state.Topology) int { return cmp.Compare(claim(a), claim(b)) })
}

// Place returns the commands that place t's next generation or, if t has workers, the replacements for the
// vacant ones with the given indexes. If there is no room, the commands make room or say why t waits.
// Commands that keep drops altogether take no slots.
func (p *Planner) Place(t *state.Topology, vacancies []int, now time.Time, keep Filter) []state.Command {
	free := maps.Clone(p.free)
	var planned []state.Command
	if t.Placed() {
		planned = p.placeReplacements(t, t.Step(now), vacancies)
	} else {
		planned = p.placeGeneration(t, t.Step(now))
	}
	commands := keep(planned)
	if commands == nil && len(planned) > 0 {
		p.free = free
	}
	for _, c := range commands {
		_, waits := c.(state.Wait)
		p.pending = p.pending || !waits
	}
	return commands
}

// placeGeneration places all of t's workers.
func (p Planner) placeGeneration(t *state.Topology, step state.Step) []state.Command {
	if p.awaitsSupervisors(t, step.At) {
		return nil
	}
	if former := p.atFormerWidth(t); former != nil {
		back := state.SetWidth{Move: state.Move{Step: step, Reason: "it cannot start where it was moved to"}, Width: former.Width()}
		return append([]state.Command{back}, p.assign(former, step, p.s.BorrowableSlots(former))...)
	}
	own := p.s.BorrowableSlots(t)
	if width := p.widthAwayFromFailures(t, own); width != t.Width() {
		resized := *t
		resized.Submission, resized.Share.Asked = t.At(width), t.AskedWidth()
		resize := state.SetWidth{Move: state.Move{Step: step, Reason: "its workers fail on a supervisor"}, Width: width}
		return append([]state.Command{resize}, p.assign(&resized, step, own)...)
	}
	return p.assign(t, step, own)
}

// assign places all of t's workers, at the width that it has.
func (p Planner) assign(t *state.Topology, step state.Step, own state.Slots) []state.Command {
	next := p.nextPlacement(t, own)
	switch {
	case next.Obstacle == "":
		assign := state.Assign{Step: step, Placement: next.Tasks, Tried: next.tried}
		for _, name := range next.Workers {
			assign.Hosts = append(assign.Hosts, p.take(t, name, own))
		}
		return []state.Command{assign}
	case t.FormerSize != nil:
		return []state.Command{state.Retire{Step: step, Cause: &control.Failure{Text: next.Obstacle}, Revert: true}}
	}
	return p.withoutRoom(t, step, next.Obstacle)
}

// nextPlacement returns where t's next generation goes. It puts several workers on one supervisor only to
// keep a topology going.
func (p Planner) nextPlacement(t *state.Topology, own state.Slots) round {
	origin := t.Movement.Origin
	if moveFailed(t) && p.hasRoomFor(t, origin) {
		return round{Placement: origin}
	}
	if t.Share.Keep != nil {
		kept := roomKept(t, p.candidates(&t.Submission, own))
		if placement := p.scheduleOn(&t.Submission, kept, true, origin.Supervisors()); placement.Obstacle == "" {
			return round{Placement: placement}
		}
	}
	if t.Movement.Trial.Active {
		if r := p.trialRound(t, own, nil); r.tried != nil {
			return r
		}
	}
	var placement scheduler.Placement
	colocate := t.Stage.Established() || len(p.s.AvoidedBy(t)) > 0
	for _, resort := range p.resorts(t) {
		if placement = resort.schedule(&t.Submission, own, colocate, origin.Supervisors()); placement.Obstacle == "" {
			break
		}
	}
	return round{Placement: placement}
}

// moveFailed reports whether t could not start where nimbus moved it to.
func moveFailed(t *state.Topology) bool {
	return t.Movement.Moving && t.Crashes > 0 && t.FormerSize == nil
}

// atFormerWidth returns a copy of t with the width that it had before a move, if the move changed the width
// and failed, and there is room to go back. Otherwise it returns nil.
func (p Planner) atFormerWidth(t *state.Topology) *state.Topology {
	width := control.Width{Workers: len(t.Movement.Origin.Workers), Slots: t.Movement.OriginSlots}
	if !moveFailed(t) || width.Total() == 0 || width == t.Width() {
		return nil
	}
	former := *t
	former.Submission = t.At(width)
	if !p.hasRoomFor(&former, t.Movement.Origin) {
		return nil
	}
	return &former
}

// hasRoomFor reports whether the free slots can hold t in a given placement.
func (p Planner) hasRoomFor(t *state.Topology, placement scheduler.Placement) bool {
	room := map[string]int{}
	for _, s := range p.candidates(&t.Submission, nil) {
		room[s.Name] = s.Free
	}
	for _, name := range placement.Workers {
		room[name] -= t.Slots
		if room[name] < 0 {
			return false
		}
	}
	return len(placement.Workers) == t.Spec.Workers
}

// placeReplacements launches each vacant worker where it was, unless that supervisor is lost or avoided.
func (p Planner) placeReplacements(t *state.Topology, step state.Step, vacancies []int) (commands []state.Command) {
	own, shunned := state.Slots{}, p.shunned(&t.Submission)
	own.Add(p.s.BorrowableSlots(t))
	at, reason := t.CurrentPlacement(), ""
	for _, i := range vacancies {
		host := t.Workers[i].Host
		if p.lost(host) || shunned[host] {
			room := maps.Clone(own)
			room[host] += t.Slots // it may stay where it is, as a last resort
			name, obstacle := p.relocate(t, room, at, i)
			switch {
			case p.lost(host) && name == "":
				at.Workers[i], reason = "", cmp.Or(reason, fmt.Sprintf("worker %d has lost its supervisor, and %s", i, obstacle))
				continue
			case p.lost(host) || name != "" && name != host.Name:
				at.Workers[i], host = name, p.take(t, name, own)
			}
		}
		commands = append(commands, state.Launch{Worker: t.WorkerID(i), Host: host})
	}
	if commands != nil {
		return commands
	}
	return p.withoutRoom(t, step, reason)
}

// lost reports whether a supervisor is gone or leaving.
func (p Planner) lost(host control.Host) bool { return !p.s.Joined(host) || p.s.Leaving(host) }

// relocate returns a supervisor for one of t's workers, or else why there is none.
func (p Planner) relocate(t *state.Topology, own state.Slots, at scheduler.Placement, worker int) (name, obstacle string) {
	for _, resort := range p.resorts(t) {
		candidates := resort.candidates(&t.Submission, own)
		name, obstacle = scheduler.Relocate(candidates, new(p.job(&t.Submission, candidates)), at, worker)
		if name != "" {
			break
		}
	}
	return name, obstacle
}

// take gives a worker of t its slots on a supervisor: out of own first, and then out of the free slots.
func (p Planner) take(t *state.Topology, supervisor string, own state.Slots) control.Host {
	host := p.s.Supervisors[supervisor].Host
	borrowed := min(own[host], t.Slots)
	if borrowed > 0 {
		own[host] -= borrowed
	}
	p.free[host] -= t.Slots - borrowed
	return host
}

// withoutRoom has other topologies make room for t, or makes t narrower. If neither is possible, a topology
// that has run waits, and a new one fails.
func (p Planner) withoutRoom(t *state.Topology, step state.Step, obstacle string) []state.Command {
	if p.pending {
		return nil
	}
	commands, why, ok := p.makeRoom(t, step, obstacle)
	if !ok && !t.Stage.Established() && t.Policy().NeedsRoom {
		return []state.Command{state.End{Step: step, Failure: &control.Failure{Text: why}}}
	}
	if why != t.Waiting {
		commands = append(commands, state.Wait{Step: step, Reason: why})
	}
	return commands
}
