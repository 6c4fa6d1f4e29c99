package view_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/observe/view"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
)

func TestRootsThatWereCountedOnlyInTotalGiveNoSpoutALevel(t *testing.T) {
	s := &spec.Spec{Components: []spec.Component{{Name: "busy", Kind: spec.Spout}, {Name: "quiet", Kind: spec.Spout}}}
	figures := &stats.Snapshot{Components: make([]stats.Component, 2)}
	assert.Len(t, view.Spouts(s, figures), 2)

	figures.Ledger = outcome.Ledger{Emitted: 10, Complete: 4, Lost: 6}
	assert.Empty(t, view.Spouts(s, figures))

	figures.Components[0].Roots.Ledger = figures.Ledger
	assert.Len(t, view.Spouts(s, figures), 2)
}
