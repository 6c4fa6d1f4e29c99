package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/internal/testing/bubble"
	"github.com/gale-stream/gale/topology"
)

func (j *job) run(ctx context.Context, t *testing.T, opts ...gale.Option) *gale.Report {
	j.top, j.lists = stories, map[string][]entry{}
	built, err := topology.Build("stories", func(b *topology.Builder) { require.NoError(t, j.build(b, nil)) })
	require.NoError(t, err)
	r, err := gale.Run(ctx, built, opts...)
	require.NoError(t, err)
	require.Equal(t, r.Outcomes.Emitted, r.Outcomes.Complete)
	return r
}

func (j *job) totals() map[string]uint64 {
	totals := map[string]uint64{}
	for name, entries := range j.lists {
		for _, e := range entries {
			totals[name] += uint64(e.Count)
		}
	}
	return totals
}

func TestEachPageIsRanked(t *testing.T) {
	j := &job{pages: 101}
	r := j.run(t.Context(), t)
	assert.Equal(t, map[string]uint64{"keywords": 303, "pictures": 202, "stories": 101}, j.totals())
	var out strings.Builder
	require.NoError(t, j.print(&out, r, false))
	assert.Contains(t, out.String(), "101 generated pages")
}

// direct answers requests without a socket, which would stop a fake clock.
type direct struct{}

func (direct) RoundTrip(request *http.Request) (*http.Response, error) {
	response := httptest.NewRecorder()
	routes.ServeHTTP(response, request)
	return response.Result(), nil
}

func TestMovesLoseAndRepeatNothing(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		ctx, drain := context.WithCancel(t.Context())
		defer drain()
		j, before := &job{pages: maxPages, emulate: true, transport: direct{}}, uint64(0)
		r := j.run(ctx, t, gale.Classes(classes...), gale.Slots(2), gale.Progress(func(r *gale.Report) {
			// The second move shows that the tasks of the first have run.
			if r.Placement.Moves < 2 {
				before = r.Outcomes.Emitted
			} else if r.Outcomes.Emitted > before+200 {
				drain()
			}
		}))
		pages := r.Outcomes.Emitted
		assert.Equal(t, map[string]uint64{"keywords": 3 * pages, "pictures": 2 * pages, "stories": pages}, j.totals())
		assert.GreaterOrEqual(t, len(r.Placement.Rates["keywords"]), 2)
	})
}
