package main

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

func TestTheRankingGetsTheLevelOfAllRows(t *testing.T) {
	file := filepath.Join(t.TempDir(), "rows.csv")
	require.NoError(t, os.WriteFile(file, []byte(`datetime,CellID,countrycode,smsin,smsout,callin,callout,internet
2013-11-01 00:00:00,1,39,1,2,,,
2013-11-01 00:00:00,2,39,,,4,,
2013-11-01 01:00:00,2,39,oops,,,,
2013-11-02 00:00:00,2,39,5,,,,1
`), 0o600))

	for guarantee, withheld := range map[float64]bool{75: false, 76: true} {
		topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
			j := job{top: 1, deadline: time.Second, guarantee: guarantee, zone: "Europe/Rome"}
			h.Start(func(b *topology.Builder) { require.NoError(t, j.build(b, []string{file})) })
			h.Wait()
			assert.Equal(t, outcome.Ledger{Failed: 1}, h.Misses("splitter"))
			assert.Equal(t, result{Last: true, Level: 0.75, Withheld: withheld}, j.answer.verdict)
		})
	}
}
