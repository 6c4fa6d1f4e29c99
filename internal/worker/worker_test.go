package worker

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/controltest"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/stats"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/spec"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var id = control.WorkerID{Submission: "job", Generation: 1}

// rig is a lone worker, whose nimbus and supervisor the test plays.
type rig struct {
	network    *controltest.Network
	reports    controltest.Inbox[control.Report]
	rejections controltest.Inbox[control.Rejections]
	// stop returns what Run did.
	stop func() error
}

func start(t *testing.T, next func(*spout.Call[int]) error) *rig {
	topo, err := topology.Build("job", func(b *topology.Builder) {
		numbers := topology.AddSpout(b, "numbers", spout.Of(next), topology.Guarantee(0.9))
		topology.AddSink(b, "sloppy", numbers.Shuffle(), bolt.Of(func(c *bolt.SinkCall, _ int) error {
			c.Achieved(0.5)
			return nil
		}))
	}, topology.Workers(1))
	require.NoError(t, err)

	n := controltest.NewNetwork(t)
	r := &rig{
		network: n, reports: controltest.Listen[control.Report](n, id.ReportSubject()),
		rejections: controltest.Listen[control.Rejections](n, id.RejectedSubject()),
	}
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() {
		result <- Run(ctx, Config{
			Assignment: control.Assignment{Worker: id, Slots: 1, Workers: 1, Placement: []int{0, 0}},
			Program:    (*engine.Program)(topo), Connect: n.Connect, Log: slog.New(slog.DiscardHandler),
		})
	}()
	r.stop = sync.OnceValue(func() error { cancel(); return <-result })
	t.Cleanup(func() { _ = r.stop() }) // each test checks it
	r.reach(control.Opened)
	return r
}

func (r *rig) aim(goal control.Goal) { controltest.Send(r.network, id.GoalSubject(), goal) }

func (r *rig) reach(phase control.Phase) control.Report {
	return r.reports.Until(func(report control.Report) bool { return report.Phase == phase })
}

func endless(c *spout.Call[int]) error {
	c.Emit(1)
	return nil
}

func TestGoalsMayBeLostOrLate(t *testing.T) {
	r := start(t, endless)
	assert.Zero(t, r.reach(control.Opened).Stats.Ledger.Emitted, "it did not wait for its goal")
	r.aim(control.Drain)
	r.aim(control.Run)
	assert.Equal(t, control.Drain, r.reach(control.Done).Goal)
	r.aim(control.Conclude)
	assert.Zero(t, r.reach(control.Concluded).Stats.Ledger.InFlight())
	assert.NoError(t, r.stop())
}

func TestSupervisorHearsOfEveryRejection(t *testing.T) {
	r := start(t, endless)
	r.aim(control.Run)
	first := r.rejections.Next()[0]
	assert.Equal(t, "sloppy", first.Component)
	assert.Equal(t, 0.9, first.Required)
	assert.Equal(t, 0.5, first.Achieved)

	r.aim(control.Conclude)
	rejected := r.reach(control.Concluded).Stats.Ledger.Rejected
	r.rejections.Until(func(totals control.Rejections) bool { return totals[0].Calls == rejected })
	assert.NoError(t, r.stop())
}

func TestFailureIsRepeatedUntilTheWorkerIsStopped(t *testing.T) {
	cause := errors.New("the disk is gone")
	r := start(t, func(*spout.Call[int]) error { return cause })
	r.aim(control.Run)
	for range 2 {
		assert.Contains(t, r.reach(control.Broken).Error, cause.Error())
	}
	assert.ErrorIs(t, r.stop(), cause)
}

func TestAnyErrorsFitInAReport(t *testing.T) {
	var c stats.Component
	for i := range stats.MaxErrors {
		c.NoteError(strings.Repeat(string(rune(i+1)), control.MaxText))
	}
	report := control.Report{Stats: stats.Snapshot{Components: slices.Repeat([]stats.Component{c}, spec.MaxComponents)}}
	clipErrors(&report.Stats)
	_, err := control.Encode(report)
	require.NoError(t, err)
	assert.Len(t, report.Stats.Components[0].Errors, stats.MaxErrors)
	assert.Len(t, c.Errors[0], control.MaxText, "the engine's own list was changed")
}
