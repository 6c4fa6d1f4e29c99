package appcmd

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/outbox"
)

func TestResultsThatMayBeMissingAreAnError(t *testing.T) {
	s := &spec.Spec{Components: []spec.Component{{Name: "rows", Kind: spec.Spout}, {Name: "sum", Kind: spec.Sink}}}
	var r Report
	died := func(component string) *control.Status {
		return &control.Status{Workers: []control.WorkerStatus{
			{Components: []string{"rows", "sum"}}, {Incarnation: 1, Components: []string{component}},
		}}
	}
	assert.ErrorContains(t, shortfall(s, died("sum"), r), `the sink "sum" died`)
	assert.NoError(t, shortfall(s, died("rows"), r), "the ledger accounts for that")

	r.Withheld = errors.New("a result was withheld")
	assert.NoError(t, shortfall(s, died("sum"), r), "the exit status is that of a withheld result")
}

func TestARestartIsAWarningOnlyForWhatItMayHaveChanged(t *testing.T) {
	chain := func(recovery spec.Recovery, shadow int, more ...spec.Component) *spec.Spec {
		return &spec.Spec{Recovery: recovery, Components: append([]spec.Component{
			{Name: "rows", Kind: spec.Spout, Source: spec.Source{Resumes: true}, Outputs: []spec.Output{{}}},
			{Name: "out", Kind: spec.Sink, Calls: spec.Calls{Shadow: shadow}, Inputs: []spec.Input{{From: "rows"}}},
		}, more...)}
	}
	live := spec.Component{Name: "clicks", Kind: spec.Spout}
	moved := &control.Status{Generation: 2}
	list := spec.Component{Name: "list", Kind: spec.Spout, Needs: spec.Needs{Movable: true, Replays: true}}
	explored := &control.Status{Generation: 3, Placement: control.Placement{Moves: 2}}
	died := &control.Status{Generation: 2, Restarts: 1, Setback: &control.Failure{Text: "killed"}}
	undone := *died
	undone.Rewinds = undone.Rewinds.With(outbox.Rewind{Generation: 1})
	unstarted := &control.Status{Generation: 3, Restarts: 1, Setback: died.Setback, Placement: control.Placement{Moves: 1}}
	const back, again = "the topology went back .*: killed\n", "all workers were started again, from the last checkpoint\n"
	for _, c := range []struct {
		spec   *spec.Spec
		status *control.Status
		want   string
	}{
		{chain(spec.Rewind, 1), &control.Status{Generation: 1}, ""},
		{chain(spec.Rewind, 1), moved, again},
		{chain(spec.Rewind, 1), &undone, back},
		{chain(spec.Rewind, 0), &undone, back + `warning: the sink "out" is not shadowed.*\n`},
		{chain(spec.Rewind, 1, live), &undone, back + `warning: the spout "clicks" cannot resume.*\n`},
		{&spec.Spec{Recovery: spec.Rewind, Components: []spec.Component{list}}, unstarted, "warning: 1 worker died; the last: killed\n"},
		{chain(spec.Continue, 1), died, "warning: 1 worker died; the last: killed\n" + again},
		{&spec.Spec{Components: []spec.Component{live}}, moved, "warning: the topology was started anew.*\n"},
		{&spec.Spec{Components: []spec.Component{list}}, explored, ""},
	} {
		var out strings.Builder
		explain(&console{out: &out}, c.spec, c.status, 1)
		assert.Regexp(t, "^"+c.want+"$", out.String())
	}
}

func TestAStallIsToldOnceForEachCause(t *testing.T) {
	var out strings.Builder
	c := &console{name: "demo", out: &out}
	var before *control.Stall
	for _, stall := range []*control.Stall{
		nil,
		{Component: "a", Epoch: 3, For: 11 * time.Second, Text: "a holds it"},
		{Component: "a", Epoch: 3, For: 12 * time.Second, Text: "a holds it"},
		{Component: "b", Epoch: 3, For: 13 * time.Second, Text: "b holds it\x1b"},
		nil, nil,
	} {
		tellStall(c, before, &control.Status{State: control.Running, Stall: stall})
		before = stall
	}
	assert.Equal(t, `demo: warning: stalled for 11s: a holds it
demo: warning: stalled for 13s: b holds it\x1b
demo: no longer reported as stalled
`, out.String())
}
