package gale

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/window"
	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

func sampleReport() *Report {
	const ms = time.Millisecond
	s := &spec.Spec{Components: []spec.Component{
		{Name: "rows", Kind: spec.Spout, Parallelism: 1},
		{Name: "parse", Kind: spec.Bolt, Parallelism: 2},
		{Name: "rank", Kind: spec.Sink, Parallelism: 1},
	}}
	return newReport(s, &control.Status{Drained: true, Elapsed: 2345 * ms, Stats: stats.Snapshot{
		Ledger:   outcome.Ledger{Emitted: 1_000_000, Complete: 999_996, Expired: 3, Failed: 1},
		Tally:    perfguard.Tally{Roots: 1_000_000, Shortfall: 4},
		Foreseen: 2,
		Latency: stats.Histogram{
			{UpTo: ms / 2, Count: 500}, {UpTo: 2 * ms, Count: 400}, {UpTo: 15 * ms, Count: 90}, {UpTo: 120 * ms, Count: 9}, {UpTo: 1500 * ms, Count: 1},
		},
		ReleaseWait: stats.Histogram{{UpTo: 30 * ms, Count: 2}},
		Sent:        stats.Traffic{Extended: 500_000, Timing: 48, Performance: 1200},
		Components: []stats.Component{
			{Emitted: 1_000_000},
			{
				Calls: 999_997, Emitted: 999_996, Length: 1250, Budget: 980 * ms, Misses: outcome.Ledger{Expired: 3, Failed: 1},
				Errors: []string{"bad \x1b[2Jrow\nLevel 100%"},
			},
			{Calls: 2, Released: 2},
		},
	}})
}

func TestWriteTo(t *testing.T) {
	var b strings.Builder
	n, err := sampleReport().WriteTo(&b)
	require.NoError(t, err)
	assert.EqualValues(t, b.Len(), n)
	assert.Equal(t, `Level 99.9996% over 1,000,000 roots in 2.35 s, drained before the input ended

Outcome               Roots     Share
complete            999,996  99.9996%
expired                   1   0.0001%
expired (foreseen)        2   0.0002%
failed                    1   0.0001%

Time             p50    p90    p99   p99.9    max
latency       500 µs   2 ms  15 ms  120 ms  1.5 s
release wait   30 ms  30 ms  30 ms   30 ms  30 ms

Component  Tasks    Calls    Emitted   Length  Budget  Expired  Failed
rows           1        -  1,000,000        -       -        -       -
parse          2  999,997    999,996  1.25 µs  980 ms        3       1
rank           1        2          -        -       -        -       -

Shadowed results: 2 released, 0 withheld
Tuples over NATS: 500,000 extended, 48 timing, 1,200 performance

First errors of parse
  bad \x1b[2Jrow
    Level 100%
`, b.String())

	b.Reset()
	_, err = new(Report).WriteTo(&b)
	require.NoError(t, err)
	assert.Equal(t, "No roots\n", b.String())
}

// lossy has a sound spout, and one that emits 4 records, cannot decode 1 and has lost 5.
func lossy(b *topology.Builder) {
	sound := topology.AddSpout(b, "sound", spout.Values(upTo(90)...))
	gappy := topology.AddSpout(b, "gappy", spout.Of(func(c *spout.Call[int]) error {
		for n := range 4 {
			c.Emit(n)
		}
		c.Fail(spout.Position{}, errors.New("not a number"))
		c.Lose(spout.Position{}, 5, errors.New("removed"))
		return io.EOF
	}))
	topology.AddSink(b, "out", topology.Merge(sound.Shuffle(), gappy.Shuffle()), bolt.Each(discard))
}

func TestEachSpoutHasItsOwnFigures(t *testing.T) {
	r, err := Run(t.Context(), mustBuild(t, lossy))
	require.NoError(t, err)
	assert.InDelta(t, 0.94, r.Level, 1e-9)
	assert.Equal(t, 1.0, r.Spout("sound").Level)
	assert.Positive(t, r.Spout("sound").Latency.Max)
	assert.InDelta(t, 0.4, r.Spout("gappy").Level, 1e-9)
	assert.Equal(t, outcome.Ledger{Emitted: 10, Complete: 4, Failed: 1, Lost: 5}, r.Spout("gappy").Outcomes)
	assert.Nil(t, r.Spout("out"))
	assert.Equal(t, []string{
		`failed records at "gappy": 1 could not be decoded or sent on; its first error: not a number`,
		`lost records at "gappy": 5 went missing before they were read; its first error: not a number`,
	}, r.Warnings)

	ran := call(appOf(lossy))
	assert.Equal(t, exit.Done, ran.status)
	assert.Regexp(t, `\nSpout +Roots +Level +Complete +Failed +Lost +p50 +p99\nsound +90 +100% +90 +- +- .*\ngappy +10 +40% +4 +1 +5 `, ran.stdout)
	assert.Regexp(t, `^demo: warning: failed records at "gappy".*\ndemo: warning: lost records at "gappy".*\n$`, ran.stderr)
}

func TestUnreadStragglersAreAWarning(t *testing.T) {
	released := make(chan struct{})
	r, err := Run(t.Context(), mustBuild(t, func(b *topology.Builder) {
		b.Set(topology.EpochLength(10 * time.Millisecond))
		minute := 0
		events := topology.AddSpout(b, "events", spout.Of(func(c *spout.Call[int]) error {
			select {
			case <-released:
				c.Emit(0)
				return io.EOF
			case <-time.After(time.Millisecond):
				c.Emit(minute)
				minute++
				return nil
			}
		}))
		at := func(minute int) time.Time {
			return time.Unix(1e9, 0).Truncate(time.Hour).Add(time.Duration(minute) * time.Minute)
		}
		topology.EventTime(events, at, topology.Watermarks{})
		counts, _ := window.Count(b, "count", window.Global(events).EventTime(at), window.Tumbling(time.Minute))
		release := sync.OnceFunc(func() { close(released) })
		topology.AddSink(b, "out", counts.Global(), bolt.Each(func(window.Result[struct{}, int64]) error {
			release()
			return nil
		}))
	}))
	require.NoError(t, err)
	assert.EqualValues(t, 1, r.Stragglers)
	assert.Less(t, r.Level, 1.0)
	assert.Equal(t, []string{`stragglers at "count": 1 came too late for a window, and no bolt reads them`}, r.Warnings)
}

func TestALocalHaltSaysItsCauseFirst(t *testing.T) {
	ran := call(appOf(func(b *topology.Builder) {
		rows := topology.AddSpout(b, "rows", func() undecodable { return undecodable{} })
		topology.AddSink(b, "out", rows.Global(), bolt.Each(discard), topology.Shadowed())
	}))
	const cause = `the record of "rows" at offset 1 of partition "p": failed at "rows": not a number\n`
	assert.Equal(t, exit.Withheld, ran.status)
	assert.Regexp(t, "^Halted: "+cause, ran.stdout)
	assert.Regexp(t, "demo: a result was withheld: "+cause+"  The topology has stopped .*\n$", ran.stderr)
}

// undecodable can resume, and fails its second record.
type undecodable struct{}

func (undecodable) Resume(context.Context, spout.Positions) error { return nil }

func (undecodable) Next(c *spout.Call[int]) error {
	c.EmitAt(0, spout.Position{Partition: "p"}, spout.Timing{})
	c.Fail(spout.Position{Partition: "p", Offset: 1}, errors.New("not a number"))
	return io.EOF
}

func TestReportInAProgramsDocument(t *testing.T) {
	type document struct {
		Answer int `json:"answer"`
		*Report
	}
	want := document{Answer: 42, Report: sampleReport()}
	data, err := json.Marshal(want)
	require.NoError(t, err)

	var keys map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(data, &keys))
	assert.JSONEq(t, `42`, string(keys["answer"]))
	assert.JSONEq(t, `0.999996`, string(keys["level"]))
	assert.JSONEq(t, `{"p50": 0.5, "p90": 2, "p99": 15, "p999": 120, "max": 1500}`, string(keys["latency_ms"]))
	assert.JSONEq(t, `{"extended": 500000, "timing": 48, "performance": 1200}`, string(keys["nats"]))

	var got document
	require.NoError(t, json.Unmarshal(data, &got))
	assert.Equal(t, want, got)
}
