package rates_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/internal/rates"
)

type matrix = map[string]map[string]float64

func sample(source rates.Source, m matrix) *rates.Profile {
	p := &rates.Profile{Rates: map[string]map[string]rates.Rate{}}
	for component, byClass := range m {
		p.Rates[component] = map[string]rates.Rate{}
		for class, rate := range byClass {
			p.Rates[component][class] = rates.Rate{PerSecond: rate, Source: source}
		}
	}
	return p
}

func ratesOf(p *rates.Profile) matrix {
	m := matrix{}
	for component := range p.Rates {
		m[component] = p.Estimate(component, []string{"x", "y"})
	}
	return m
}

var benchmarked = sample(rates.Benchmark, matrix{"a": {"x": 100, "y": 200}, "b": {"x": 400, "y": 800}, "c": {"x": 40, "y": 80}})

func TestProductionOutweighsTheBenchmarkAsItArrives(t *testing.T) {
	p, seen := benchmarked, sample(rates.Production, matrix{"a": {"x": 120}})
	assert.InDelta(t, 106, p.Learn(seen).Rates["a"]["x"].PerSecond, 1e-9)
	for p.Differs(seen) {
		p = p.Learn(seen)
	}
	assert.InEpsilon(t, 120, p.Rates["a"]["x"].PerSecond, 0.05)
	assert.Equal(t, benchmarked.Rates["a"]["y"], p.Rates["a"]["y"])
	assert.Equal(t, 100.0, benchmarked.Rates["a"]["x"].PerSecond, "a profile is never changed")
}

func TestAShiftIsAttributedToTheClassOrTheComponent(t *testing.T) {
	class := benchmarked.Learn(sample(rates.Production, matrix{"a": {"x": 25}, "b": {"x": 100}, "c": {"y": 80}}))
	assert.Equal(t, matrix{"a": {"x": 25, "y": 200}, "b": {"x": 100, "y": 800}, "c": {"x": 10, "y": 80}}, ratesOf(class))
	assert.Equal(t, rates.Inferred, class.Rates["c"]["x"].Source)

	component := benchmarked.Learn(sample(rates.Production, matrix{"a": {"x": 25}, "b": {"x": 400}}))
	assert.Equal(t, matrix{"a": {"x": 25, "y": 50}, "b": {"x": 400, "y": 800}, "c": {"x": 40, "y": 80}}, ratesOf(component))
}

func TestAClassThatWasNeverTriedIsTakenToBeSlow(t *testing.T) {
	assert.Equal(t, map[string]float64{"y": 200, "z": 80}, benchmarked.Estimate("a", []string{"y", "z"}))
	assert.Nil(t, benchmarked.Estimate("d", []string{"y"}))
}

func TestFlowsAreRightWhileQueuesFill(t *testing.T) {
	s := &spec.Spec{Workers: 2, Components: []spec.Component{
		{Name: "lines", Kind: spec.Spout, Parallelism: 1},
		{Name: "split", Kind: spec.Bolt, Parallelism: 1, Inputs: []spec.Input{{From: "lines", Grouping: spec.Shuffle}}},
		{Name: "count", Kind: spec.Sink, Parallelism: 2, Inputs: []spec.Input{{From: "split", Grouping: spec.ByKey}}},
	}}
	interval := rates.Interval{
		Spec: s, Classes: []string{"x", "x", "x", "y"}, Roots: 1000, Edges: []uint64{1000, 500},
		Tasks: []rates.Work{{}, {Calls: 100, Busy: time.Second}, {Calls: 150, Busy: time.Second / 2}, {Calls: 50, Busy: time.Second}},
	}
	assert.True(t, interval.Sufficient())
	job := interval.Sample(rates.Production).Job(s, []string{"x", "y"})
	assert.Nil(t, job.Components[0].Rates)
	assert.Equal(t, []float64{1, 5}, []float64{job.Components[1].PerRoot, job.Components[2].PerRoot})
	assert.Equal(t, map[string]float64{"x": 300, "y": 50}, job.Components[2].Rates)
	assert.Equal(t, []float64{0.75, 0.25}, job.Components[2].Fractions)
	assert.Equal(t, 5.0, job.Edges[1].PerRoot)

	interval.Tasks[3].Failed = 40
	assert.NotContains(t, interval.Sample(rates.Production).Rates["count"], "y")
	interval.Tasks[3].Calls = 4
	assert.False(t, interval.Sufficient())
}
