package main

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark"
)

func TestJobsAreRightOnWorkerProcesses(t *testing.T) {
	v := venue{dev: true}
	_, err := v.visit(t.Context(), func() (result, error) {
		passed, err := (&hops{tuples: 20_001, workers: 2, deadline: time.Second, structs: true, venue: v}).run(t.Context(), 0)
		require.NoError(t, err)
		assert.Equal(t, uint64(20_001), passed.OnTime+passed.Late)
		assert.NotContains(t, passed.text(), "NATS")

		q1, err := (&nexmarks{workers: 2, bare: true, venue: v}).measureQuery(t.Context(), io.Discard, nexmark.Suite[1], 5001)
		require.NoError(t, err)
		assert.True(t, q1.Right, q1.Fault)
		assert.InEpsilon(t, q1.BarePerSecond/q1.PerSecond, q1.Cost, 1e-9)
		r := &nexmarkResult{Queries: map[string]*queryRun{"q1": q1}}
		assert.Regexp(t, `q1 +yes +4,600 .* -\n\nPlain goroutines`, r.text())
		return r, nil
	})
	require.NoError(t, err)
}
