package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTracingComparesEachSettingWithNone(t *testing.T) {
	r := measured[tracingResult](t, "tracing --rounds 1 --length 20ms --rate 500", "settings")
	require.Len(t, r.Settings, 4)
	off, all := r.Settings[0], r.Settings[3]
	assert.Nil(t, off.Sampled)
	assert.Equal(t, tracingFigures{Empty: 1, Busy: 1, P50: 1, P99: 1}, off.Ratios)
	assert.InEpsilon(t, all.Busy/off.Busy, all.Ratios.Busy, 1e-9)
	assert.Positive(t, all.Spans)
	assert.Contains(t, r.text(), "100% sampled")
}
