package main

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark"
	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark/digest"
	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark/market"
)

// assertRight runs a query in short epochs, so that windows close and rows change while events still come.
func assertRight(t *testing.T, q nexmark.Query, feed market.Feed, workers int) {
	t.Run(fmt.Sprintf("%s on %d", q.Name, workers), func(t *testing.T) {
		r, err := runQuery(t.Context(), new(venue), q, &queryJob{Feed: feed, Workers: workers, Epoch: 10 * time.Millisecond})
		require.NoError(t, err)
		assert.True(t, r.Right, r.Fault)
		assert.Positive(t, r.Rows)
	})
}

func TestEveryNexmarkQueryIsRightOnOneWorkerAndOnTwo(t *testing.T) {
	halfAMinute := market.Feed{Events: 30_001, Step: time.Millisecond}
	require.Len(t, nexmark.Suite, 23)
	for i, q := range nexmark.Suite {
		assert.Equal(t, fmt.Sprint("q", i), q.Name)
		assertRight(t, q, halfAMinute, 1)
		assertRight(t, q, halfAMinute, 2)
	}
}

// The benchmark's own events all fall in the first hours of one day.
func TestNexmarkQueriesThatReadTheCalendarAreRightOverSeveralDays(t *testing.T) {
	for _, q := range nexmark.Suite {
		if slices.Contains([]string{"q10", "q14", "q15", "q16", "q17"}, q.Name) {
			assertRight(t, q, market.Feed{Events: 5000, Step: time.Minute}, 2)
		}
	}
}

// Apache Flink 2.2 gave these rows and checksums for the same events.
func TestNexmarkChecksumsEqualFlinks(t *testing.T) {
	r := measured[nexmarkResult](t, "nexmark q1 q3 q5 q8 q11 --events 1100000", "queries")
	got := map[string]string{}
	for name, run := range r.Queries {
		got[name] = fmt.Sprint(run.Rows, " ", run.Checksum)
	}
	assert.Equal(t, map[string]string{
		"q1":  "1012000 2a591135ee65f77d",
		"q3":  "6023 dafe6d7037d503bb",
		"q5":  "10 f0511823a9132837",
		"q8":  "11417 c429b4396e72f5ff",
		"q11": "21930 2383ee6977091fed",
	}, got)
}

func TestNexmarkScalesByTen(t *testing.T) {
	r := measured[nexmarkResult](t, "nexmark q0 --events 500 --scale --workers 2")
	require.Len(t, r.Queries, 1)
	q0 := r.Queries["q0"]
	assert.Equal(t, []int64{460, 4600}, []int64{q0.Rows, q0.Tenfold.Rows})
	assert.InEpsilon(t, q0.Tenfold.Seconds/q0.Seconds, q0.TimeRatio, 1e-9)
	assert.Regexp(t, `time\nq0 +yes +460 .*\n  x10 +yes +4,600 .* x[\d.]+\n`, r.text())
}

func TestANexmarkQueryThatDiffersFromItsReferenceIsAnError(t *testing.T) {
	q0 := nexmark.Suite[0]
	q0.Reference = func(f market.Feed) digest.Digest {
		rows := nexmark.Suite[0].Reference(f)
		rows.Sum++
		return rows
	}
	run, err := runQuery(t.Context(), new(venue), q0, &queryJob{Feed: market.Feed{Events: 100, Step: market.Step}, Workers: 1})
	require.NoError(t, err)
	assert.False(t, run.Right)
	r := &nexmarkResult{Queries: map[string]*queryRun{"q0": run}}
	assert.ErrorContains(t, r.wrong(), "q0 is wrong: 92 rows")
}
