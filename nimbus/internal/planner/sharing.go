package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/internal/state"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Slots are shared by one rule: a topology that has fewer than it asked for gets more if they are free, or
// if each topology that gives some up is left with at least as many as the first then has. That is max-min
// fairness. Each step raises the poorest topology that it concerns, so the steps come to an end, and none
// undoes another.

// CheckRoom returns why a new submission cannot be placed even if slots are shared, or nil if it can.
func CheckRoom(s *state.Cluster, sub *control.Submission, own state.Slots) error {
	err := CheckFit(s, sub, own)
	if err == nil || !fitsAlone(s, sub) {
		return err
	}
	t := &state.Topology{Submission: *sub, Stage: state.Submitted}
	if _, ok := New(s).allocate(t, own); !ok {
		return fmt.Errorf("%w%s", err, whyNotShared(s, t))
	}
	return nil
}

// makeRoom finds slots for a generation or a worker that has none. It returns the commands that lead there,
// and why t waits meanwhile. If there is no way, it returns false, and the obstacle with an explanation.
func (p Planner) makeRoom(t *state.Topology, step state.Step, obstacle string) (commands []state.Command, why string, ok bool) {
	a, ok := p.allocate(t, p.s.BorrowableSlots(t))
	if !ok && len(p.s.AvoidedBy(t)) > 0 {
		a, ok = p.tolerant().allocate(t, p.s.BorrowableSlots(t))
	}
	switch {
	case !ok:
		return nil, obstacle + whyNotShared(p.s, t), false
	case len(a.shrinks) > 0:
		return shrinkDonors(p.s, a, t, step.At), "it waits for " + a.donorNames() + " to give up slots", true
	case a.width != t.Width():
		narrow := state.SetWidth{Move: state.Move{Step: step, Reason: "too few slots are free for all that it asked for"}, Width: a.width}
		return []state.Command{narrow}, t.Waiting, true
	}
	return nil, obstacle, false
}

// shrinkDonors returns the commands that free the slots of t's allocation. It returns none while any donor
// is not steady.
func shrinkDonors(s *state.Cluster, a allocation, t *state.Topology, now time.Time) (commands []state.Command) {
	for _, shrink := range a.shrinks {
		donor := shrink.donor
		if !s.Steady(donor) {
			return nil
		}
		move := state.Move{Step: donor.Step(now), Reason: "to share slots with " + t.Spec.Name, Streak: Streak(donor, now)}
		commands = append(commands, state.SetWidth{Move: move, Width: shrink.width, Keep: shrink.keep, MemoryLeft: shrink.memoryLeft})
	}
	return commands
}

// roomKept returns the part of the supervisors' room that a donor was left. The rest is meant for another
// topology.
func roomKept(t *state.Topology, supervisors []scheduler.Supervisor) []scheduler.Supervisor {
	slots := map[string]int{}
	for _, name := range t.Share.Keep {
		slots[name] += t.Slots
	}
	kept := only(supervisors, t.Share.Keep)
	for i := range kept {
		s := &kept[i]
		s.Free, s.Memory = min(s.Free, slots[s.Name]), max(0, s.Memory-t.Share.MemoryLeft[s.Name])
	}
	return kept
}

// grow takes one step towards more slots for the poorest topology that is short of slots and can have more.
func grow(s *state.Cluster, topologies []*state.Topology, now time.Time, keep Filter) []state.Command {
	if slices.ContainsFunc(topologies, func(t *state.Topology) bool { return t.Live() && !t.Placed() && t.Waiting == "" }) {
		return nil // a topology is between two generations, so its slots only look free
	}
	short := slices.DeleteFunc(slices.Clone(topologies), func(t *state.Topology) bool {
		return !t.ShortOfSlots() || !s.Steady(t) || !CooledDown(t, now) || WhyFixedWidth(t) != ""
	})
	slices.SortStableFunc(short, func(a, b *state.Topology) int { return cmp.Compare(a.Width().Total(), b.Width().Total()) })
	for _, t := range short {
		a, ok := New(s).allocate(t, t.HeldSlots())
		if !ok {
			continue
		}
		var commands []state.Command
		if len(a.shrinks) > 0 {
			commands = shrinkDonors(s, a, t, now)
		} else {
			move := state.Move{Step: t.Step(now), Reason: "more of the slots that it asked for are free", Streak: Streak(t, now) + 1}
			commands = []state.Command{state.SetWidth{Move: move, Width: a.width}}
		}
		if kept := keep(commands); kept != nil || len(commands) == 0 {
			return kept
		}
	}
	return nil
}

// WhyFixedWidth says why t must have all the slots that it asked for, or none. It returns "" if t can run
// on fewer.
func WhyFixedWidth(t *state.Topology) string {
	pinned := slices.IndexFunc(t.Spec.Components, func(c spec.Component) bool { return len(c.Needs.Pins) > 0 })
	switch unmovable := WhyUnmovable(t); {
	case !t.Policy().SharesSlots:
		return "it is a local run"
	case unmovable != "":
		return unmovable
	case pinned >= 0:
		return t.Spec.Components[pinned].Name + " is pinned"
	}
	return ""
}

// whyNoDonor says why a placed topology gives up no slots. It returns "" if it may give some up.
func whyNoDonor(s *state.Cluster, t *state.Topology) string {
	switch why := WhyFixedWidth(t); {
	case why != "":
		return why
	case s.OtherVersion(t) != nil:
		return "it is being replaced"
	case t.HasVacancy():
		return "it cannot drain while one of its workers is missing"
	}
	return ""
}

// whyNotShared returns sentences, to follow an obstacle, that say why t gets no slots from other topologies.
// It returns "" if their slots would not help.
func whyNotShared(s *state.Cluster, t *state.Topology) string {
	const maxNamed = 3
	least := 1
	if t.Placed() || WhyFixedWidth(t) != "" {
		least = t.Width().Total()
	}
	var reasons []string
	anyDonor := false
	for _, other := range s.OldestFirst() {
		if !other.Placed() || other.Spec.Name == t.Spec.Name || s.IsStandby(other) {
			continue
		}
		why, has := whyNoDonor(s, other), other.Width().Total()
		anyDonor = anyDonor || why == ""
		if has <= least || len(reasons) == maxNamed {
			continue
		}
		if why != "" {
			reasons = append(reasons, fmt.Sprintf(". The topology %s keeps its %d slots, since %s", other.Spec.Name, has, why))
		} else if failed := s.Profile(other.Spec.Name).Failures(&other.Spec); failed != nil {
			reasons = append(reasons, fmt.Sprintf(". The topology %s cannot use the slots of the class %s, since %s has failed there",
				other.Spec.Name, failed[0].Class, failed[0].Component))
		}
	}
	if why := WhyFixedWidth(t); anyDonor && least > 1 && why != "" {
		reasons = append(reasons, fmt.Sprintf(". The %d slots that %s asks for are more than its share, and it cannot run on fewer, since %s",
			least, t.Spec.Name, why))
	}
	if len(reasons) == 0 || !fitsAlone(s, &t.Submission) {
		return ""
	}
	return strings.Join(reasons, "")
}

// fitsAlone reports whether a submission could be placed if no other had any slots.
func fitsAlone(s *state.Cluster, sub *control.Submission) bool {
	used := state.Slots{}
	for host, n := range s.UsedSlots {
		used[host] += n
	}
	return CheckFit(s, sub, used) == nil
}
