package autoscale

import (
	"context"
	"flag"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control/launch"
	"github.com/gale-stream/gale/internal/control/worker"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/testing/world"
	"github.com/gale-stream/gale/nimbus"
)

var (
	phase = flag.Duration("phase", 20*time.Second, "the length of a phase")
	only  = flag.String("only", "steps-lagged", "a part of the names of the topologies to run")
	seed  = flag.Uint64("seed", 1, "the seed of the arrivals")
)

// The benchmark, in short and on the fake clock. With -phase 90s -only "" it runs as galebench does.
func TestStepsAreMetInTimeAndLoseNothing(t *testing.T) {
	world.Run(t, 1, func(t *testing.T, w *world.World) {
		binary := w.Install(Name, func(p *world.Process) int {
			return p.Work(func(ctx context.Context, ticket launch.Ticket) int {
				built, err := Build(ticket.Assignment.Program.Args)
				if !assert.NoError(t, err) || worker.RunTicket(ctx, ticket, (*engine.Program)(built), p.Stderr, false) != nil {
					return 1
				}
				return 0
			})
		})
		runs, err := Measure(w.Host("127.0.0.1").Context(), Config{Dir: w.TempDir(), Binary: binary, Phase: *phase, Seed: *seed, Only: *only})
		require.NoError(t, err)
		for _, r := range runs {
			t.Logf("%s, %s: %d changes, steps %v, %.2f of the least, %.3f on time\n%s",
				r.Shape, r.Source, r.Changes, r.Steps, r.SlotSeconds/r.LeastSlotSeconds, r.OnTime, strings.Join(r.Decisions, "\n"))
		}
		s := Summarise(runs)
		t.Logf("%.0f slot-seconds, and %.0f at least", s.SlotSeconds, s.LeastSlotSeconds)
		assert.LessOrEqual(t, s.WorstSteps, 2)
		assert.LessOrEqual(t, s.WorstSettle, 15.0)
		assert.Zero(t, s.PlateauChanges)
		assert.Zero(t, s.Lost)
	})
}

func TestWrongAndMissingResultsAreFound(t *testing.T) {
	right := []result{{Record: 0, Score: scoreOf(0), Count: 1}, {Record: keys, Score: scoreOf(keys), Count: 2}}
	judge := func(results ...result) (Run, error) {
		h := history{job: job{Source: lagged, Phase: time.Minute}, results: results, last: &nimbus.Status{Autoscaling: &nimbus.Autoscaling{}}}
		return h.judge()
	}
	r, err := judge(right...)
	require.NoError(t, err)
	assert.Equal(t, r.Records-2, r.Lost)
	assert.Equal(t, []Step{{Settle: 60}, {Settle: 60}}, r.Steps)
	assert.Equal(t, 60*5+60*18.0, r.LeastSlotSeconds)

	for want, results := range map[string][]result{
		"a result too many":   {right[0], right[0]},
		"has the score":       {{Count: 1}},
		"the count 2 after 0": {right[1]},
	} {
		_, err := judge(results...)
		assert.ErrorContains(t, err, want)
	}
}

func TestMissesAfterTheLastChangeDelaySettling(t *testing.T) {
	var arrivals []time.Duration
	var onTime []bool
	for second := range 60 {
		arrivals, onTime = append(arrivals, time.Duration(second)*time.Second), append(onTime, second < 20 || second >= 23)
	}
	h := history{sizes: []size{{}, {since: 20 * time.Second}}}
	assert.Equal(t, Step{Changes: 1, Settle: 13}, h.step(onTime, arrivals, 10*time.Second, time.Minute))
}
