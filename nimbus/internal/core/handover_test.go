package core

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/nimbus/internal/state"
	"github.com/gale-stream/gale/outcome"
)

func TestARewindLosesLiveRootsWhoseEffectNoCheckpointHas(t *testing.T) {
	job := &state.Topology{Submission: pipeline("job", 1)}
	job.Spec.Components[0].Source = spec.Source{Live: true}
	answered := []outcome.Ledger{{Emitted: 5, Complete: 5}}
	assert.True(t, wouldLose(job, []outcome.Ledger{{Emitted: 5, Complete: 4}}))
	assert.False(t, wouldLose(job, answered), "they have left nothing behind")

	job.Spec.Components[2].Calls.Stateful = true
	job.Books.Spouts = map[int]checkpoint.Books{0: {Ledger: outcome.Ledger{Emitted: 4, Complete: 4}}}
	assert.True(t, wouldLose(job, answered))
	job.Books.Spouts[0] = checkpoint.Books{Ledger: answered[0]}
	assert.False(t, wouldLose(job, answered))
}

func TestAWorkerThatDiesWhileItHoldsTrafficLosesOnlyWhatIsReadOnce(t *testing.T) {
	for _, resumes := range []bool{true, false} {
		f, sub := uniform(t, 1), pipeline("job", 1)
		sub.Spec.Components[0].Source.Resumes = resumes
		f.start(sub)
		next := *f.job()
		next.Stage, next.Takeover.Holds = state.Starting, true
		assert.Equal(t, !resumes, NewView(f.state, 0).finalWorkerStats(&next, 0).Tally.Uncounted)
	}
}

func TestAMoveKeepsLiveInputWaitingOnlyForInputThatIsReadOnce(t *testing.T) {
	for _, resumes := range []bool{true, false} {
		f, sub := uniform(t, 2), asking("job", 1, 2)
		waiting := sub.Spec.Components[0]
		waiting.Name, waiting.Source.Resumes, waiting.Needs.Movable = "waiting", resumes, true
		sub.Spec.Components[0].Source.Live = true
		sub.Spec.Components = append(sub.Spec.Components, waiting, sub.Spec.Components[3])
		reader := &sub.Spec.Components[5]
		reader.Name, reader.Inputs = "reader", []spec.Input{{From: "waiting", Grouping: spec.Shuffle}}
		f.edit = func(_ *state.Topology, r *control.Report) {
			if r.Phase == control.Concluded {
				r.Phase = control.Opened
			}
		}
		f.start(sub)
		f.submit(asking("second", 1, 1))
		f.run(control.DrainTimeout - time.Second)
		require.Equal(t, control.Draining, f.job().Stage.Public())
		f.run(3 * time.Second)
		assert.Equal(t, resumes, f.job().GapCut)
	}
}

func TestNoMoveBeginsDuringAnOutage(t *testing.T) {
	f := uniform(t, 2)
	f.edit = func(_ *state.Topology, r *control.Report) {
		r.Stats.Components = []stats.Component{3: {Outage: "connection refused"}}
	}
	f.start(asking("job", 1, 2))
	f.submit(asking("second", 1, 1))
	f.run(time.Minute)
	assert.Empty(t, f.moves)
	assert.Equal(t, "it waits for job to give up slots", f.state.Named("second").Waiting)
	f.edit = nil
	f.run(2 * time.Second)
	assert.Equal(t, []string{"job 1x1", "second 1x1"}, f.widths())
}
