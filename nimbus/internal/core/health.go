package core

import (
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/health"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// judgement is the leader's latest verdict on a live topology, and the tick and the topology's revision that it is from.
type judgement struct {
	health.Watch
	tick, revision uint64
}

// judge returns the judgement that holds for t now. It makes a new one only if t has changed or its figures have been
// read again, so the verdict is of the same reading as the recent figures beside it.
func (v *View) judge(s *state.Cluster, t *state.Topology, now time.Time) judgement {
	j, known := v.judgements[t.ID]
	switch {
	case !known: // a new leader sees a stall only after it has watched the epochs for a time
		j.Watch = health.Resume(t.Health, duration(v.ticks), t.Spec.Epoch+stallAfter)
	case j.revision == t.Revision && v.ticks/sampleEvery == j.tick/sampleEvery:
		return j
	}
	status := v.unjudged(s, t, now)
	status.Spec = &t.Spec
	return judgement{Watch: j.Judge(&status, duration(v.ticks), now), tick: v.ticks, revision: t.Revision}
}

// health returns the verdict that a client is told, given t's summary.
func (v *View) health(s *state.Cluster, t *state.Topology, summary *control.Status, now time.Time) control.Health {
	if !t.Live() {
		return health.Watch{}.Judge(summary, 0, t.Ended).Health
	}
	return v.judge(s, t, now).Health
}

// verdicts judges the live topologies, and logs the verdicts that have changed. A start that goes well needs
// no entry, since the state shows when it was.
func (p pass) verdicts(topologies []*state.Topology) (commands []state.Command) {
	p.plan.judgements = map[control.ID]judgement{}
	for _, t := range topologies {
		if !t.Live() {
			continue
		}
		j := p.v.judge(p.s, t, p.now)
		p.plan.judgements[t.ID] = j
		wellStarted := t.Health.Verdict == "" && (j.Verdict == control.VerdictHealthy || j.Verdict == control.VerdictStarting && t.Started.IsZero())
		if j.Verdict != t.Health.Verdict && !wellStarted {
			commands = append(commands, state.SetHealth{Step: t.Step(p.now), Health: j.Health})
		}
	}
	return commands
}

// crashesInARow counts the crashes that led up to t's latest death, with that one.
func crashesInARow(t *state.Topology) int {
	if cause := t.RestartCause; cause != nil && t.Flowing() && cause.Worker.Index < len(t.Workers) {
		return t.Workers[cause.Worker.Index].Crashes
	}
	return t.Crashes
}
