package queueing

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
)

const ms = time.Millisecond

// exponential is a bolt that has made 1,000 calls, with that distribution.
func exponential(mean time.Duration) stats.Component {
	var lengths stats.Sketch
	for i := range 1000 {
		lengths.Record(time.Duration(-math.Log((float64(i)+0.5)/1000)*float64(mean)), 1)
	}
	return stats.Component{Calls: 1000, Busy: 1000 * mean, Profile: stats.Profile{Lengths: lengths.Histogram(), Needed: 1000 * mean, Turns: 1000 * mean}}
}

// observed has 1,000 roots of a live spout go down every edge, in 12.5 s. Each bolt takes 10 ms.
func observed(components ...spec.Component) *Observed {
	in := spec.Component{Name: "in", Kind: spec.Spout, Source: spec.Source{Live: true, Deadline: 20 * ms}}
	o := &Observed{
		Spec: &spec.Spec{Workers: 1, Components: append([]spec.Component{in}, components...)}, Slots: 8, Elapsed: 12500 * ms,
		Stats: &stats.Snapshot{Ledger: outcome.Ledger{Emitted: 1000, Complete: 1000}, Latency: stats.Histogram{{UpTo: 48 * ms, Count: 1000}}},
	}
	for i := range o.Spec.Components {
		c, counted := &o.Spec.Components[i], stats.Component{Calls: 1000}
		if c.Parallelism = max(c.Parallelism, 1); c.Kind == spec.Bolt {
			counted = exponential(10 * ms)
		}
		o.Stats.Components = append(o.Stats.Components, counted)
	}
	for range o.Spec.Edges() {
		o.Stats.Edges = append(o.Stats.Edges, 1000)
	}
	return o
}

func bolt(name, from, output string) spec.Component {
	return spec.Component{Name: name, Kind: spec.Bolt, Inputs: []spec.Input{{From: from, Output: output, Grouping: spec.Shuffle}}}
}

func TestFiguresOfOneBolt(t *testing.T) {
	o := observed(bolt("a", "in", ""))
	f := o.Figures()
	assert.Equal(t, "a", f.Bottleneck)
	assert.InDelta(t, 0.8, f.Utilisation, 1e-9)
	assert.InDelta(t, 4, f.InSystem, 1e-9)
	assert.InDelta(t, 50*ms, f.Response, 10)
	assert.InDelta(t, 3.84, f.MeasuredInSystem, 1e-9)
	assert.Empty(t, f.Misfit)

	o.Stats.Latency[0].UpTo = 10 * ms
	assert.Contains(t, o.Figures().Misfit, "more regular")
	o.Spec.Components[0].Source.Live = false
	assert.Contains(t, o.Figures().Misfit, "a waiting source")

	o.Stats.Ledger.Emitted, o.Stats.Ledger.Shed = 2000, 1000
	f = o.Figures()
	assert.False(t, f.Stable)
	assert.InDelta(t, 1.6, f.Utilisation, 1e-9)
	assert.Zero(t, f.Response)

	o.Stats.Ledger = outcome.Ledger{Emitted: 5}
	assert.Nil(t, o.Figures())
}

func TestSlotsCanBeTheBottleneck(t *testing.T) {
	o := observed(bolt("a", "in", ""), bolt("b", "a", ""))
	o.Slots = 1
	assert.Empty(t, o.Figures().Bottleneck)
	assert.InDelta(t, 50, o.Figures().Service, 1e-9)
}

func TestTheChanceFollowsTheForkFormulas(t *testing.T) {
	gate := func(kind spec.Kind) *Observed {
		g := bolt("gate", "in", "")
		g.Kind, g.Returns = kind, []spec.Input{{From: "a", Grouping: spec.Return}, {From: "b", Grouping: spec.Return}}
		return observed(g, bolt("a", "gate", spec.BranchOutput(0)), bolt("b", "gate", spec.BranchOutput(1)))
	}
	filtered := observed(bolt("a", "in", ""), bolt("b", "a", ""))
	filtered.Stats.Edges[1] = 250
	late := math.Exp(-2) // one call
	for name, c := range map[string]struct {
		*Observed
		want float64
	}{
		"one":        {observed(bolt("a", "in", "")), 1 - late},
		"serial":     {observed(bolt("a", "in", ""), bolt("b", "a", "")), 1 - 3*late},
		"concurrent": {observed(bolt("a", "in", ""), bolt("b", "in", "")), (1 - late) * (1 - late)},
		"join":       {gate(spec.Join), (1 - late) * (1 - late)},
		"race":       {gate(spec.Race), 1 - late*late},
		"gather":     {gate(spec.Gather), 1 - late*late},
		"filter":     {filtered, 1 - 0.75*late - 0.25*3*late},
	} {
		require.NotNil(t, c.Figures().Chance, name)
		assert.InDelta(t, c.want, *c.Figures().Chance, 0.015, name)
	}
	filtered.Spec.Components[0].Source.Deadline = 0
	assert.Nil(t, filtered.Figures().Chance)
}
