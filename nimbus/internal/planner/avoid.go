package planner

import (
	"math"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/state"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// shunned returns the supervisors that a submission avoids, and that p does not tolerate.
func (p Planner) shunned(sub *control.Submission) map[control.Host]bool {
	avoided, hosts := p.s.AvoidedBy(p.s.Topologies[sub.ID]), map[control.Host]bool{}
	for _, suspect := range avoided[min(p.tolerated, len(avoided)):] {
		hosts[suspect.Host] = true
	}
	return hosts
}

// tolerant returns a planner that avoids no supervisor for its workers' failures.
func (p Planner) tolerant() Planner {
	p.tolerated = math.MaxInt
	return p
}

// resorts returns p, and then planners that accept ever more of the supervisors that t would rather not use.
// The supervisor that failed longest ago comes first, so a topology that has failed everywhere tries each in turn.
func (p Planner) resorts(t *state.Topology) []Planner {
	resorts := []Planner{p}
	if t.Stage.Established() {
		p.useFlapping = true
		resorts = append(resorts, p)
	}
	for avoided := len(p.s.AvoidedBy(t)); p.tolerated < avoided; {
		p.tolerated = max(1, 2*p.tolerated)
		resorts = append(resorts, p)
	}
	return resorts
}

// CanStartWithout reports whether there is room to place t anew, on neither host nor a supervisor that it avoids.
func CanStartWithout(s *state.Cluster, t *state.Topology, host control.Host) bool {
	p, own := New(s), t.HeldSlots()
	own.Add(s.BorrowableSlots(t))
	others := slices.DeleteFunc(p.candidates(&t.Submission, own), func(s scheduler.Supervisor) bool { return s.Name == host.Name })
	return p.anyPlacement(&t.Submission, others, true).Obstacle == ""
}

// widthAwayFromFailures returns the width for t's next generation. If its workers go on failing on a supervisor,
// that is the most that fits on the others. Once they have failed on another too, it is the most that fits at all.
func (p Planner) widthAwayFromFailures(t *state.Topology, own state.Slots) control.Width {
	resizing := t.FormerSize != nil || t.Share.Keep != nil || moveFailed(t) && t.Crashes == 1
	if resizing || !slices.ContainsFunc(p.s.AvoidedBy(t), state.Suspect.Hopeless) || WhyFixedWidth(t) != "" {
		return t.Width()
	}
	resorts := []Planner{p, p.tolerant()}
	if !slices.ContainsFunc(p.s.AvoidedBy(t), func(s state.Suspect) bool { return s.Hopeless() && !s.Doubted }) {
		resorts = resorts[1:]
	}
	for _, resort := range resorts {
		candidates := resort.candidates(&t.Submission, own)
		for _, width := range widthsUpTo(t.AskedWidth()) {
			if p.anyPlacement(new(t.At(width)), candidates, true).Obstacle == "" {
				return width
			}
		}
	}
	return t.Width()
}

// pardons ends the avoidances whose time is up.
func pardons(s *state.Cluster, topologies []*state.Topology, now time.Time) (commands []state.Command) {
	for _, t := range topologies {
		for _, suspect := range s.AvoidedBy(t) {
			if now.After(suspect.Until()) {
				commands = append(commands, state.Pardon{Step: t.Step(now), Host: suspect.Host})
			}
		}
	}
	return commands
}

// Avoidances returns what a client is told of the supervisors that some topologies avoid. It leaves out those
// that may well be healthy.
func Avoidances(s *state.Cluster, topologies ...*state.Topology) (all []control.Avoidance) {
	const maxListed = 256
	for _, t := range topologies {
		for _, suspect := range s.AvoidedBy(t) {
			if !suspect.Doubted {
				all = append(all, control.Avoidance{Supervisor: suspect.Host.Name, Topology: t.Spec.Name, Cause: suspect.Text, Until: suspect.Until()})
			}
		}
	}
	return all[:min(len(all), maxListed)]
}
