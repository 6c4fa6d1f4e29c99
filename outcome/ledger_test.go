package outcome_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/outcome"
)

func TestTheLedgerHasALineForEachOutcome(t *testing.T) {
	l := outcome.Ledger{Emitted: 40}
	for o := outcome.Complete; o <= outcome.Lost; o++ {
		l.Add(o, uint64(o+1))
		var read outcome.Outcome
		require.NoError(t, read.UnmarshalText([]byte(o.String())))
		assert.Equal(t, o, read)
	}
	assert.Equal(t, outcome.Ledger{Emitted: 80, Complete: 2, Partial: 4, Late: 6, Rejected: 8, Expired: 10, Shed: 12, Failed: 14, Lost: 16}, l.Plus(l))
	assert.EqualValues(t, 4, l.InFlight())
	assert.Error(t, new(outcome.Outcome).UnmarshalText([]byte("fine")))
}
