package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Slots are shared by one rule: a topology that has fewer than it asked for gets more, if they are free,
// or if those that give them up still have as many as it then has. That is max-min fairness. Each step
// raises the poorest of those that it concerns, so the steps come to an end, and none undoes another.

// shareEvery is how many ticks pass between looks at the topologies that run on fewer slots.
const shareEvery = 4

// Share is what the sharing of slots has made of a topology's width.
type Share struct {
	// Asked is the width that it was submitted with, if it has another.
	Asked control.Width `json:"asked,omitzero"`
	// Next is the width of the next generation, and Keep names the supervisor of each of its workers.
	Next control.Width `json:"next,omitzero"`
	Keep []string      `json:"keep,omitempty"`
	// Spared holds, by supervisor, the bytes of memory that this leaves for another.
	Spared map[string]int64 `json:"spared,omitempty"`
}

// Allot gives a topology another width. For one that runs, it is a [Move].
type Allot struct {
	Move
	Width  control.Width    `json:"width"`
	Keep   []string         `json:"keep,omitempty"`
	Spared map[string]int64 `json:"spared,omitempty"`
}

func (Allot) kind() string { return "allot" }

func (c Allot) apply(s *State) bool {
	t := c.of(s)
	if t == nil || c.Width.Workers < 1 || c.Width.Slots < 1 || c.Width == t.Width() || t.active() && !c.Move.apply(s) {
		return false
	}
	if t.Share.Next, t.Share.Keep, t.Share.Spared, t.Revision = c.Width, c.Keep, c.Spared, s.Revision; !t.active() {
		t.reshare()
	}
	return true
}

// reshare gives t, which has no workers, the width that it was allotted.
func (t *Topology) reshare() {
	if t.Share.Next == (control.Width{}) {
		return
	}
	if t.Share.Asked = t.asked(); t.Share.Asked == t.Share.Next {
		t.Share.Asked = control.Width{}
	}
	t.Submission, t.Share.Next = t.At(t.Share.Next), control.Width{}
}

// kept returns the part of the supervisors' room that t was left. The rest is meant for another.
func (t *Topology) kept(supervisors []scheduler.Supervisor) []scheduler.Supervisor {
	left := map[string]int{}
	for _, name := range t.Share.Keep {
		left[name] += t.Slots
	}
	kept := only(supervisors, t.Share.Keep)
	for i := range kept {
		s := &kept[i]
		s.Free, s.Memory = min(s.Free, left[s.Name]), max(0, s.Memory-t.Share.Spared[s.Name])
	}
	return kept
}

func (t *Topology) asked() control.Width { return cmp.Or(t.Share.Asked, t.Width()) }

// short reports whether t has fewer slots than it asked for.
func (t *Topology) short() bool { return t.Width().Total() < t.asked().Total() }

// rigid says why t has all the slots that it asked for or none, if that is so.
func (t *Topology) rigid() string {
	pinned := slices.IndexFunc(t.Spec.Components, func(c spec.Component) bool { return len(c.Needs.Pins) > 0 })
	switch anchor := t.anchor(); {
	case !t.Policy().SharesSlots:
		return "it is a local run"
	case anchor != "":
		return anchor
	case pinned >= 0:
		return t.Spec.Components[pinned].Name + " is pinned"
	case !t.explores():
		return "it has a live deadline, and was not submitted with --moves explore"
	}
	return ""
}

// steady reports whether t runs, with nothing else under way.
func (s *State) steady(t *Topology) bool {
	return t.Stage == Running && t.Wanted == nil && !t.vacant() && s.partner(t) == nil
}

// relieve finds slots for a generation or a worker that has none. It returns the commands that lead
// there, and why it waits meanwhile. If there is no way, it returns false, and adds why to the obstacle.
func (p planner) relieve(t *Topology, step Step, obstacle string) (commands []Command, why string, ok bool) {
	credit := spare(t, p.s.partner(t))
	d, ok := p.divide(t, credit)
	switch {
	case !ok:
		return nil, obstacle + p.s.unshared(t), false
	case len(d.cuts) > 0:
		return p.s.shrink(d, t, step.At), "it waits for " + d.donors() + " to give up slots", true
	case d.width != t.Width():
		return []Command{Allot{Move: Move{Step: step, Reason: "there is no room for more"}, Width: d.width}}, t.Waiting, true
	}
	return nil, obstacle, false
}

// shrink makes a division's cuts for the sake of t, unless a donor is in the middle of something.
func (s *State) shrink(d division, t *Topology, now time.Time) (commands []Command) {
	for _, c := range d.cuts {
		if !s.steady(c.of) {
			return nil
		}
		move := Move{Step{c.of.ID, c.of.Generation, now}, "to share slots with " + t.Spec.Name, c.of.streak(now)}
		commands = append(commands, Allot{move, c.width, c.keep, c.spared})
	}
	return commands
}

// regrowth takes one step towards more slots for the poorest topology that is short of them, and can have more.
func regrowth(p pass, topologies []*Topology) []Command {
	s, now := p.s, p.now
	if slices.ContainsFunc(topologies, func(t *Topology) bool { return t.Stage.Public() == control.Submitted && t.Waiting == "" }) {
		return nil // it is between two generations, so its slots only look free
	}
	short := slices.DeleteFunc(slices.Clone(topologies), func(t *Topology) bool {
		return !t.short() || !s.steady(t) || !t.rested(now) || t.rigid() != ""
	})
	slices.SortStableFunc(short, func(a, b *Topology) int { return cmp.Compare(a.Width().Total(), b.Width().Total()) })
	for _, t := range short {
		var commands []Command
		switch d, ok := s.planner().divide(t, t.held()); {
		case ok && len(d.cuts) > 0:
			commands = s.shrink(d, t, now)
		case ok:
			move := Move{Step{t.ID, t.Generation, now}, "more of the slots that it asked for are free", t.streak(now) + 1}
			commands = []Command{Allot{Move: move, Width: d.width}}
		default:
			continue
		}
		if kept := p.useful(commands); kept != nil || len(commands) == 0 {
			return kept
		}
	}
	return nil
}

// fitsAlone reports whether a submission could be placed if no other had any slots.
func (s *State) fitsAlone(sub *control.Submission) bool {
	used := slots{}
	s.use(func(host control.Host, n int) { used[host] += n })
	return s.fit(sub, used) == nil
}

// unshared returns sentences that say why no slots are taken from others for t, if that is what it lacks.
func (s *State) unshared(t *Topology) string {
	const mostNamed = 3
	least := 1
	if t.active() || t.rigid() != "" {
		least = t.Width().Total()
	}
	var reasons []string
	elastic := false
	for _, other := range s.oldestFirst() {
		if !other.active() || other.Spec.Name == t.Spec.Name || s.standsBy(other) {
			continue
		}
		why, has := s.unyielding(other), other.Width().Total()
		if elastic = elastic || why == ""; why != "" && has > least && len(reasons) < mostNamed {
			reasons = append(reasons, fmt.Sprintf(". The topology %s keeps its %d slots, since %s", other.Spec.Name, has, why))
		}
		if failed := s.failures(other); why == "" && failed != nil && has > least && len(reasons) < mostNamed {
			reasons = append(reasons, fmt.Sprintf(". The topology %s needs slots off the class %s, since %s has failed there",
				other.Spec.Name, failed[0].Class, failed[0].Component))
		}
	}
	if why := t.rigid(); elastic && least > 1 && why != "" {
		reasons = append(reasons, fmt.Sprintf(". The %d slots that %s asks for are more than its share, and it cannot run on fewer, since %s", least, t.Spec.Name, why))
	}
	if len(reasons) == 0 || !s.fitsAlone(&t.Submission) {
		return ""
	}
	return strings.Join(reasons, "")
}

// unyielding says why an active topology gives up no slots, if it does not.
func (s *State) unyielding(t *Topology) string {
	switch why := t.rigid(); {
	case why != "":
		return why
	case s.partner(t) != nil:
		return "it is being replaced"
	case t.vacant():
		return "it lacks a worker, and could not drain"
	}
	return ""
}
