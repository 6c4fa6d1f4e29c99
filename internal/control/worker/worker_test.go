package worker

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/controltest"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/testing/bubble"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var id = control.WorkerID{Submission: "job", Generation: 1}

// rig is a lone worker, whose nimbus and supervisor the test plays.
type rig struct {
	network    *controltest.Network
	reports    controltest.Inbox[control.Report]
	rejections controltest.Inbox[control.Rejections]
	// exited is closed when Run has returned.
	exited chan struct{}
	// stop returns what Run did.
	stop func() error
}

func start(t *testing.T, next func(*spout.Call[int]) error) *rig {
	r := startWorkers(t, next, func(*Config) {})
	r.reach(control.Opened)
	return r
}

func startWorkers(t *testing.T, next func(*spout.Call[int]) error, adjust func(*Config)) *rig {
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
		network: n, exited: make(chan struct{}), reports: controltest.Listen[control.Report](n, id.ReportSubject()),
		rejections: controltest.Listen[control.Rejections](n, id.RejectedSubject()),
	}
	cfg := Config{
		Assignment: control.Assignment{
			Worker: id, Slots: 1, Workers: 1, Placement: []int{0, 0},
			Name: "job", Graph: control.Fingerprint(new((*engine.Program)(topo).Spec())), Parallelism: []int{1, 1},
		},
		Program: (*engine.Program)(topo), Connect: n.Connect, Log: slog.New(slog.DiscardHandler),
	}
	adjust(&cfg)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer close(r.exited)
		err = Run(ctx, cfg)
	}()
	r.stop = func() error { cancel(); <-r.exited; return err }
	t.Cleanup(func() { _ = r.stop() }) // each test checks it
	return r
}

func (r *rig) direct(d control.Directive) { controltest.Send(r.network, id.GoalSubject(), d) }

func (r *rig) aim(goal control.Goal) { r.direct(control.Directive{Goal: goal}) }

func (r *rig) reach(phase control.Phase) control.Report {
	return r.reports.Until(func(report control.Report) bool { return report.Phase == phase })
}

// endless takes time over each tuple, since the fake clock stands still while anything is busy.
func endless(c *spout.Call[int]) error {
	time.Sleep(time.Millisecond)
	c.Emit(1)
	return nil
}

func TestGoalsMayBeLostOrLate(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t, endless)
		assert.Zero(t, r.reach(control.Opened).Stats.Ledger.Emitted, "it did not wait for its goal")
		r.aim(control.Drain)
		r.aim(control.Run)
		assert.Equal(t, control.Drain, r.reach(control.Done).Goal)
		r.aim(control.Conclude)
		assert.Zero(t, r.reach(control.Concluded).Stats.Ledger.InFlight())
		assert.NoError(t, r.stop())
	})
}

func TestSupervisorHearsOfEveryRejection(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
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
	})
}

func TestFailureIsRepeatedUntilTheWorkerIsStopped(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		cause := errors.New("the disk is gone")
		r := start(t, func(*spout.Call[int]) error { return cause })
		r.aim(control.Run)
		for range 2 {
			assert.Contains(t, r.reach(control.Broken).Error, cause.Error())
		}
		assert.ErrorIs(t, r.stop(), cause)
	})
}

func TestALateDirectiveDoesNotUndoAPause(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t, endless)
		r.direct(control.Directive{Revision: 2, Goal: control.Run, Paused: true})
		r.direct(control.Directive{Revision: 1, Goal: control.Run})
		r.reports.Until(func(report control.Report) bool { return report.Revision == 2 })
		assert.Zero(t, r.reports.Next().Stats.Ledger.Settled())
		r.direct(control.Directive{Revision: 3, Goal: control.Run})
		r.reports.Until(func(report control.Report) bool { return report.Stats.Ledger.Settled() > 0 })
	})
}

func TestAWorkerThatJoinsADrainReadsNothing(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t, endless)
		r.aim(control.Drain)
		done := r.reach(control.Done)
		assert.Zero(t, done.Stats.Ledger.Emitted)
		assert.False(t, done.Exhausted)
	})
}

func TestAWorkerWaitsForItsBroker(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		startWorkers(t, endless, func(cfg *Config) {
			connect, refusals := cfg.Connect, 2
			cfg.Assignment.Program = &control.Program{}
			cfg.Connect = func(name string) (*nats.Conn, error) {
				if refusals--; refusals >= 0 {
					return nil, nats.ErrNoServers
				}
				return connect(name)
			}
		}).reach(control.Opened)
	})
}

func TestADismissedWorkerExits(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := start(t, endless)
		r.aim(control.Run)
		r.direct(control.Directive{Dismissed: true})
		<-r.exited
		assert.NoError(t, r.stop())
	})
}

func TestTheAssignmentDecidesTheSize(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		var ended atomic.Int32
		r := startWorkers(t, func(*spout.Call[int]) error { ended.Add(1); return io.EOF }, func(cfg *Config) {
			cfg.Name, cfg.Parallelism, cfg.Placement = "other", []int{3, 2}, make([]int, 5)
		})
		r.reach(control.Opened)
		r.aim(control.Run)
		assert.True(t, r.reach(control.Done).Exhausted)
		assert.EqualValues(t, 3, ended.Load(), "each of the spout's tasks has read")
	})
}

func TestAnotherGraphIsShownToNimbus(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := startWorkers(t, endless, func(cfg *Config) { cfg.Graph = "another" })
		assert.Equal(t, "sloppy", r.reach(control.Broken).Built.Components[1].Name)
		r.direct(control.Directive{Dismissed: true})
		<-r.exited
		assert.ErrorContains(t, r.stop(), "another graph")
	})
}

func TestErrorsAreRedactedBeforeTheyAreCut(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		text := strings.Repeat(".", control.MaxText-40) + strings.Repeat("hunter2 ", 20)
		r := startWorkers(t, func(*spout.Call[int]) error { return errors.New(text) }, func(cfg *Config) {
			cfg.Redact = strings.NewReplacer("hunter2", "*******").Replace
		})
		r.reach(control.Opened)
		r.aim(control.Run)
		reported := r.reach(control.Broken).Error
		assert.Contains(t, reported, "*")
		assert.NotContains(t, reported, ".h")
		assert.NotContains(t, reported, " h")
	})
}

func TestAnyErrorsFitInAReport(t *testing.T) {
	var c stats.Component
	for i := range stats.MaxErrors {
		c.NoteError(strings.Repeat(string(rune(i+1)), control.MaxText))
	}
	report := control.Report{Stats: stats.Snapshot{Components: slices.Repeat([]stats.Component{c}, spec.MaxComponents)}}
	new(worker).clipErrors(&report.Stats)
	_, err := control.Encode(report)
	require.NoError(t, err)
	assert.Len(t, report.Stats.Components[0].Errors, stats.MaxErrors)
	assert.Len(t, c.Errors[0], control.MaxText, "the engine's own list was changed")
}
