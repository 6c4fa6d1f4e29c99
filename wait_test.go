package gale

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/control"
)

func TestResultsThatMayBeMissingAreAnError(t *testing.T) {
	r := &Report{Components: []ComponentReport{{Name: "rows", Kind: "spout"}, {Name: "sum", Kind: "sink"}}}
	died := func(component string) *control.Status {
		return &control.Status{Workers: []control.WorkerStatus{
			{Components: []string{"rows", "sum"}}, {Incarnation: 1, Components: []string{component}},
		}}
	}
	assert.ErrorContains(t, shortfall(&control.Status{Cut: true}, r), "stopped before it had drained")
	assert.ErrorContains(t, shortfall(died("sum"), r), `the sink "sum" died`)
	assert.NoError(t, shortfall(died("rows"), r), "the ledger accounts for that")

	r.Components[1].Withheld = 1
	assert.NoError(t, shortfall(died("sum"), r), "the exit status is that of a withheld result")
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
