package blame

import (
	"io"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/explain"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/testing/faults"
	"github.com/gale-stream/gale/internal/testing/world"
	"github.com/gale-stream/gale/nimbus/scheduler"
	"github.com/gale-stream/gale/topology"
)

const (
	// The topology runs for calm before the fault. Its explanation is read after troubled, and then once a second.
	calm, troubled = 2 * time.Second, 6 * time.Second
	readings       = 3
)

// Result is what an operator was told.
type Result struct {
	Scenario Scenario
	// Worker is the index of the worker that was killed, frozen or slowed, and Components are those that it runs.
	Worker     int
	Components []string
	// Readings are the explanations, in order.
	Readings []explain.Explanation
}

// Run plays a scenario on the real daemons and workers, which log to log.
func Run(t *testing.T, s Scenario, log io.Writer) (r Result) {
	r.Scenario = s
	world.Run(t, s.Seed, func(t *testing.T, w *world.World) {
		var struck atomic.Bool
		machines := faults.Scenario{Nodes: 1, Supervisors: s.Workers, Latency: s.Latency}
		client, submission := faults.Prepare(t, w, &machines, log, func(p *world.Process) (*topology.Topology, error) {
			return job{&s, p, &struck}.build()
		})
		submission.ID, submission.Slots = control.NewID(), 4
		submission.Steering = control.Steering{Policy: scheduler.RoundRobin, Moves: control.MovesNever}
		_, err := client.Submit(t.Context(), submission)
		require.NoError(t, err)
		_, err = client.Ready(t.Context(), submission.ID, nil)
		require.NoError(t, err)
		status := func() control.Status {
			status, err := client.Status(t.Context(), jobName)
			require.NoError(t, err)
			return status
		}

		time.Sleep(calm)
		victim := r.chooseWorker(status().Workers)
		struck.Store(true)
		began := time.Now()
		strike(t, &s.Fault, w, w.Process(victim.PID), client)
		time.Sleep(troubled - time.Since(began))
		for range readings {
			seen := status()
			r.Readings = append(r.Readings, explain.Of(seen.Spec, &seen.Stats))
			time.Sleep(time.Second)
		}
	})
	return r
}

// chooseWorker chooses a worker that runs the fault's stage or, as often as any stage, the spout.
func (r *Result) chooseWorker(workers []control.WorkerStatus) control.WorkerStatus {
	s := &r.Scenario
	name := s.Stages[s.Fault.Stage].Name
	if s.Seed/uint64(len(Causes))%uint64(len(s.Stages)+1) == 0 {
		name = spoutName
	}
	r.Worker = slices.IndexFunc(workers, func(w control.WorkerStatus) bool { return slices.Contains(w.Components, name) })
	r.Components = workers[r.Worker].Components
	return workers[r.Worker]
}

// strike puts in the faults that are not in the job's code. It returns once a pause or a freeze is over.
func strike(t *testing.T, f *Fault, w *world.World, victim *world.Process, client control.Client) {
	switch f.Kind {
	case trace.Link:
		w.SetDelay(victim.Machine, f.Time)
	case trace.Dead:
		victim.Kill()
	case trace.Frozen:
		victim.Freeze()
		time.Sleep(f.Time)
		victim.Thaw()
	case trace.Paused:
		_, err := client.Pause(t.Context(), jobName)
		require.NoError(t, err)
		time.Sleep(f.Time)
		_, err = client.Resume(t.Context(), jobName)
		require.NoError(t, err)
	default:
	}
}

// Last returns the last reading.
func (r *Result) Last() *explain.Explanation { return &r.Readings[len(r.Readings)-1] }

// Right reports whether the last reading's cause is the one that was put in, and whether it frames that cause's
// component and no other.
func (r *Result) Right() bool {
	x, f := r.Last(), &r.Scenario.Fault
	if x.Headline == "" || x.Cause.Kind != f.Kind {
		return false
	}
	switch c := x.Cause; f.Kind {
	case trace.Dead, trace.Frozen:
		return c.Worker != nil && *c.Worker == r.Worker && len(x.Culprits) == 0
	case trace.Link:
		return (slices.Contains(r.Components, c.From) || slices.Contains(r.Components, c.Component)) && len(x.Culprits) == 0
	case trace.Paused:
		return len(x.Culprits) == 0
	case trace.Source:
		return c.Component == spoutName && slices.Equal(x.Culprits, []string{spoutName})
	default:
		return c.Component == r.Scenario.Stages[f.Stage].Name && slices.Equal(x.Culprits, []string{c.Component})
	}
}

// Steady reports whether all readings have the same headline.
func (r *Result) Steady() bool {
	return !slices.ContainsFunc(r.Readings, func(x explain.Explanation) bool { return x.Headline != r.Last().Headline })
}
