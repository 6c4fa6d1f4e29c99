package core

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/nimbus/internal/state"
	"github.com/gale-stream/gale/outcome"
)

func TestAKillDuringAHandOverWaitsForALastGeneration(t *testing.T) {
	host, at := control.Host{Name: "a"}, time.Unix(1, 0)
	assign := func(after uint64) state.Command {
		return state.Assign{Step: state.Step{ID: "x", Generation: after}, Hosts: []control.Host{host}}
	}
	handOver := []state.Command{state.HandOver{Step: state.Step{ID: "x", Generation: 1, At: at}}, state.Retire{Step: state.Step{ID: "x", Generation: 1, At: at}}, assign(1)}
	for done := 1; done <= len(handOver); done++ {
		s, sub := state.New(), submission("x", 1, 1)
		sub.Spec.Components[0].Source.Resumes = true
		apply := func(commands ...state.Command) {
			for _, c := range commands {
				require.True(t, s.Apply(c), "%T after %d steps", c, done)
			}
		}
		apply(state.Join{Offer: state.Offer{Host: host, Slots: 1}}, state.Submit{Submission: sub}, assign(0), state.Start{Step: state.Step{ID: "x", Generation: 1, At: at}})
		apply(handOver[:done]...)
		apply(state.Drain{ID: "x", At: at, Kill: true})
		x := s.Topologies["x"]
		if done == 1 {
			assert.IsType(t, state.Retire{}, pass{s: s, v: opened(s, x)}.reconciler(x).conclude(nil)[0])
		}
		apply(handOver[done:]...)
		apply(state.Start{Step: state.Step{ID: "x", Generation: 2, At: at}})

		v := opened(s, x)
		d := v.directives(s, x)[0]
		assert.Equal(t, control.Drain, d.Goal)
		assert.False(t, d.HandOver)
		assert.IsType(t, state.End{}, pass{s: s, v: v}.reconciler(x).conclude(nil)[0])
	}
}

// opened returns a view in which the topology's one worker is open.
func opened(s *state.Cluster, t *state.Topology) *View {
	v := NewView(s, 0)
	v.OnReport(s, control.Report{Worker: t.WorkerID(0), Phase: control.Opened})
	return v
}

func TestANewLeaderKeepsTheLedgersOfAPoolWhoseWorkerItNeverHeard(t *testing.T) {
	host, step := control.Host{Name: "a"}, state.Step{ID: "x", Generation: 1}
	committed, recorded := outcome.Ledger{Emitted: 3, Complete: 3}, outcome.Ledger{Emitted: 7, Complete: 5}
	for recovery, want := range map[spec.Recovery]outcome.Ledger{spec.Rewind: committed, spec.Continue: {Emitted: 7, Complete: 5, Lost: 2}} {
		s, sub := state.New(), submission("x", 1, 1)
		sub.Spec.Recovery, sub.Spec.Applications, sub.Spec.Components[0].Application = recovery, []spec.Application{{Name: "app"}}, "app"
		books := checkpoint.Books{Ledger: committed, Applications: map[int]checkpoint.Books{0: {Ledger: committed}}}
		count := state.WorkerCount{Worker: control.WorkerID{Submission: "x", Generation: 1}, Count: state.Count{Ledger: recorded, Applications: []state.Count{{Ledger: recorded}}}}
		for _, c := range []state.Command{
			state.Join{Offer: state.Offer{Host: host, Slots: 1}}, state.Submit{Submission: sub},
			state.Assign{Step: state.Step{ID: "x"}, Hosts: []control.Host{host}, Placement: make([]int, len(sub.Spec.Tasks()))}, state.Start{Step: step},
			state.Commit{Step: step, Record: checkpoint.Record{Epoch: 1}, Books: books}, state.RecordCounts{Counts: []state.WorkerCount{count}},
		} {
			require.True(t, s.Apply(c), "%T", c)
		}
		v, x := NewView(s, 0), s.Topologies["x"]
		shown, final := v.Status(s, x, time.Time{}).Stats, v.finalStats(x)
		assert.Equal(t, recorded, shown.Application(0).Ledger, recovery)
		assert.Equal(t, want, final.Ledger, recovery)
		assert.Equal(t, want, final.Application(0).Ledger, recovery)
	}
}

func TestACheckpointThatIsStillNeededIsKeptAndGuarded(t *testing.T) {
	ended := time.Unix(1, 0)
	for name, c := range map[string]struct {
		commits, drained bool
		failure          *control.Failure
		needed           bool
	}{
		"halted":                    {failure: &control.Failure{Halt: control.Halt{Halted: true, Withholds: true}}, needed: true},
		"failed":                    {failure: &control.Failure{}},
		"acknowledged and cut":      {commits: true, needed: true},
		"acknowledged and finished": {commits: true, drained: true},
	} {
		s, sub := state.New(), submission("x", 1, 1)
		sub.Spec.Components[0].Source.Commits = c.commits
		require.True(t, s.Apply(state.Join{Offer: state.Offer{Host: control.Host{Name: "a"}, Slots: 1, Platform: platform, Protocol: control.Protocol}}) && s.Apply(state.Submit{Submission: sub}))
		x := s.Topologies["x"]
		x.Stage, x.Started, x.Ended, x.Failure = state.Failed, ended, ended, c.failure
		x.Checkpoint = checkpoint.Record{Epoch: 1}.Ended(c.drained)

		assert.Equal(t, c.needed, len(forgetEnded(s, s.OldestFirst(), ended.Add(24*time.Hour))) == 0, name)
		assert.Len(t, forgetEnded(s, s.OldestFirst(), ended.Add(31*24*time.Hour)), 1, name)
		sub.ID = "y"
		_, err := Admit(s, sub, ended)
		assert.Equal(t, c.needed, err != nil, name)
	}
}
