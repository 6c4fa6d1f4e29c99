package gale

import (
	"testing"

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
