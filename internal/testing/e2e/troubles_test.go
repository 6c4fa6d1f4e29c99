//go:build unix

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/view"
	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/internal/testing/world"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// install makes a program of a topology, and returns the command that submits it as "p".
func (s *simulation) install(f *farm, name string, build func(*topology.Builder), args ...string) invocation {
	app := gale.App{Name: name, Build: func(b *topology.Builder, _ []string) error {
		b.Set(topology.EpochLength(200 * time.Millisecond))
		build(b)
		return nil
	}}
	s.binaries[name] = s.world.Install(name, func(p *world.Process) int { return app.Run(p.Context(), p.Args[1:], p.Stdout, p.Stderr) })
	return f.command(name, append([]string{"submit", "--name", "p"}, args...)...)
}

// rows is a source of the numbers from 0 on, which can resume. It cannot decode those that are bad.
type rows struct {
	next, end int64
	bad       func(int64) bool
}

func addRows(b *topology.Builder, end int64, bad func(int64) bool, opts ...topology.SpoutOption) topology.Stream[int64] {
	return topology.AddSpout(b, "rows", func() *rows { return &rows{end: end, bad: bad} }, opts...)
}

const endless = -1

func (r *rows) Resume(_ context.Context, from spout.Positions) error {
	r.next = from["p"]
	return nil
}

func (r *rows) Next(c *spout.Call[int64]) error {
	at := spout.Position{Partition: "p", Offset: r.next}
	switch {
	case r.next == r.end:
		return io.EOF
	case r.bad != nil && r.bad(r.next):
		c.Fail(at, errors.New("not a number"))
	default:
		c.EmitAt(r.next, at, spout.Timing{})
	}
	r.next++
	time.Sleep(20 * time.Millisecond)
	return nil
}

// target is a sink whose every write ends in err.
type target struct{ err error }

func (target) Execute(*bolt.SinkCall, int64) error         { return nil }
func (t target) EndEpoch(*bolt.SinkCall, bolt.Epoch) error { return t.err }

func addTarget(b *topology.Builder, in topology.Stream[int64], err error) {
	topology.AddSink(b, "out", in.Global(), func() target { return target{err} }, topology.Shadowed())
}

func (f *farm) view(args ...string) view.Topology {
	f.t.Helper()
	return fromJSON[struct{ Topologies []view.Topology }](f.t, f.gale(append(args, "--json")...)).Topologies[0]
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func TestAnOutageIsShownAndItsUnwrittenResultsAreAnError(t *testing.T) {
	simulated(t, func(t *simulation) {
		f := startFarm(t, "a", "b")
		submit := t.start(t.install(f, "down", func(b *topology.Builder) {
			addTarget(b, addRows(b, endless, nil), fmt.Errorf("%w: connection refused", bolt.ErrUnavailable))
		}, "--wait"))
		f.until("the outage is known", func(s control.Status) bool { return len(s.Stats.Components) == 2 && s.Stats.Components[1].Outage != "" })
		const outage = `outage at "out", with \d+ results unwritten: .*connection refused\n`
		assert.Regexp(t, "^"+outage, f.gale("status", "p"))
		assert.Regexp(t, "^p: "+outage, f.gale("status"))
		assert.Regexp(t, "^p: "+outage, f.gale("list"))
		assert.Contains(t, f.view("status").Components[1].Outage, "connection refused")

		killed := t.start(f.command("gale", "kill", "p", "--within", "1s", "--json")).Exits(1)
		ended := fromJSON[view.Topology](t, killed.Stdout)
		require.Positive(t, ended.Unwritten)
		for _, r := range []program.Result{killed, submit.Exits(1)} {
			assert.Regexp(t, `outage at "out": .*connection refused`, r.Stderr)
			assert.Contains(t, r.Stderr, fmt.Sprintf(`unwritten results at "out": %d `, ended.Unwritten))
			assert.Contains(t, r.Stderr, "p was stopped before it had drained")
		}
		assert.Equal(t, ended.Troubles, f.view("status", "p").Troubles)
	})
}

// unreachable is a source that cannot be read while down is set.
type unreachable struct {
	down   *atomic.Bool
	outage connector.Outage
}

func (u *unreachable) Open(_ context.Context, t spout.Task) error {
	u.outage = connector.Outage{Log: t.Log, Metrics: t.Metrics, Source: "the broker"}
	return nil
}

func (u *unreachable) Next(c *spout.Call[int64]) error {
	if u.down.Load() {
		u.outage.Wait(c.Context(), errors.New("connection refused"))
		return nil
	}
	u.outage.End()
	c.Emit(1)
	time.Sleep(20 * time.Millisecond)
	return nil
}

func TestASourcesOutageIsShownWhileItLasts(t *testing.T) {
	simulated(t, func(t *simulation) {
		f := startFarm(t, "a", "b")
		var down atomic.Bool
		t.start(t.install(f, "cut-off", func(b *topology.Builder) {
			addTarget(b, topology.AddSpout(b, "in", func() *unreachable { return &unreachable{down: &down} }), nil)
		})).Exits(0)
		const outage = `outage at "in": the broker cannot be read: connection refused` + "\n"
		for _, want := range []bool{true, false, true} {
			down.Store(want)
			program.Await(t, "the status follows the source", func() bool { return strings.HasPrefix(f.gale("status", "p"), outage) == want })
		}
		assert.Equal(t, "gale: warning: "+outage, t.start(f.command("gale", "kill", "p")).Exits(0).Stderr)
	})
}

func TestWithheldResultsAreShownWithTheSpoutThatMissed(t *testing.T) {
	simulated(t, func(t *simulation) {
		f := startFarm(t, "a", "b")
		submit := t.start(t.install(f, "gaps", func(b *topology.Builder) {
			odd := func(n int64) bool { return n%2 == 1 }
			sound := topology.AddSpout(b, "sound", spout.Values[int64](1, 2, 3), topology.Guarantee(0.9))
			counts := topology.AddStateful(b, "count", topology.Merge(addRows(b, endless, odd, topology.Guarantee(0.9)).Global(), sound.Global()),
				func(s *bolt.State[int, int64]) runningCount { return runningCount{s} })
			addTarget(b, counts, nil)
		}, "--wait", "--json"))
		f.until("results are withheld", func(s control.Status) bool { return s.Health.Verdict == control.VerdictWithholding })
		shown := f.gale("status", "p")
		assert.Regexp(t, `^withheld results at "out": \d+ of \d+ missed the guarantee\nbelow the guarantee at "rows": level .*\n`+
			`failed records at "rows": \d+ so far .*not a number\nHealth: withholding since `, shown)
		assert.Regexp(t, `\np +1 +running +rewind `, shown)
		assert.Regexp(t, `\nsound +3 +100% +3 +- `, shown)
		assert.Regexp(t, `rows failed: not a number`, firstLine(f.gale("explain", "p")))

		killed := t.start(f.command("gale", "kill", "p")).Exits(3)
		assert.Contains(t, killed.Stdout, "p has finished")
		assert.Regexp(t, `^gale: warning: failed records at "rows".*\ngale: withheld results at "out".*\n$`, killed.Stderr)

		waited := submit.Exits(3)
		assert.Equal(t, 1, strings.Count(waited.Stderr, `warning: failed records at "rows"`))
		report, status := fromJSON[gale.Report](t, waited.Stdout), f.view("status", "p")
		assert.Zero(t, report.Unwritten)
		assert.Equal(t, report.Withheld, status.Withheld)
		read := report.Outcomes.Emitted - 3
		for i, want := range []outcome.Ledger{{Emitted: 3, Complete: 3}, {Emitted: read, Complete: read - read/2, Failed: read / 2}} {
			assert.Equal(t, want, report.Spouts[i].Outcomes)
			assert.Equal(t, want, status.Spouts[i].Outcomes)
			assert.InDelta(t, float64(want.Complete)/float64(want.Emitted), status.Spouts[i].Level, 1e-9)
		}
	})
}

type runningCount struct{ count *bolt.State[int, int64] }

func (r runningCount) Execute(c *bolt.Call[int64], _ int64) error {
	r.count.Set(0, r.count.Get(0)+1)
	c.Emit(r.count.Get(0))
	return nil
}

func TestAHaltSaysItsCauseAndNothingElse(t *testing.T) {
	for name, c := range map[string]struct {
		build  func(*topology.Builder)
		status int
		cause  string
	}{
		"rather than withhold": {func(b *topology.Builder) {
			addTarget(b, addRows(b, endless, func(n int64) bool { return n == 25 }), nil)
		}, 3, `the record of "rows" at offset 25 of partition "p": failed at "rows": not a number`},
		"for the wrong format": {func(b *topology.Builder) {
			in := addRows(b, endless, func(int64) bool { return true })
			topology.AddSink(b, "out", in.Global(), func() target { return target{} })
		}, 1, `"rows" has read 100 records and could decode none; the first: not a number`},
	} {
		t.Run(name, func(t *testing.T) {
			simulated(t, func(t *simulation) {
				f := startFarm(t, "a", "b")
				waited := t.start(t.install(f, "halts", c.build, "--wait")).Exits(c.status)
				killed := t.start(f.command("gale", "kill", "p")).Exits(c.status)
				status, list := f.gale("status", "p"), f.gale("list")

				assert.Equal(t, 1, strings.Count(waited.Stderr, c.cause), waited.Stderr)
				assert.Equal(t, "gale: p has halted: "+c.cause, firstLine(killed.Stdout+killed.Stderr))
				for _, shown := range []string{status, list} {
					assert.Equal(t, "p has halted: "+c.cause, firstLine(shown))
					assert.Regexp(t, `\np +1 +halted `, shown)
				}
				all := waited.Stdout + waited.Stderr + killed.Stderr + status + f.view("status", "p").Failure
				assert.NotRegexp(t, "last output|worker \\d:|unwritten results|lost records", all)
			})
		})
	}
}

func TestALostSupervisorIsTheFirstLineUntilAnotherJoins(t *testing.T) {
	simulated(t, func(t *simulation) {
		f := startFarm(t, "a", "b")
		t.start(t.install(f, "exact", func(b *topology.Builder) { addTarget(b, addRows(b, endless, nil), nil) })).Exits(0)
		f.commits()
		f.supervisors["b"].Kill()
		for _, args := range [][]string{{"status", "p"}, {"list"}} {
			program.Await(t, "it says what it waits for", func() bool { return strings.HasPrefix(f.gale(args...), "p cannot be placed: ") })
		}
		assert.Regexp(t, `\nb .* down for \d+s\n`, f.gale("status"))
		f.awaitEvent("short of workers")
		f.addSupervisor("c")
		program.Await(t, "the trouble has passed", func() bool {
			v := f.view("status", "p")
			return v.State == control.Running && len(v.Troubles) == 0
		})
	})
}

func TestARewindThatCostNothingIsNoWarning(t *testing.T) {
	simulated(t, func(t *simulation) {
		f := startFarm(t, "a", "b")
		submit := t.start(t.install(f, "exact", func(b *topology.Builder) { addTarget(b, addRows(b, 150, nil), nil) }, "--wait", "--json"))
		s := f.commits()
		t.signalWorker(s.Workers[holder(s, "out")].PID, syscall.SIGKILL)

		waited := submit.Exits(0)
		assert.Regexp(t, `^exact: the topology went back to its last checkpoint after 1 worker died; the last: .*\n$`, waited.Stderr)
		report := fromJSON[gale.Report](t, waited.Stdout)
		assert.Equal(t, outcome.Ledger{Emitted: 150, Complete: 150}, report.Spouts[0].Outcomes)
		assert.Empty(t, f.view("status", "p").Troubles)
		assert.Empty(t, t.start(f.command("gale", "kill", "p")).Exits(0).Stderr)
	})
}
