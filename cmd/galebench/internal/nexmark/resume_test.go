package nexmark_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark"
	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark/market"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// interrupted is a spout that drains its topology once its tasks have read some batches between them.
type interrupted struct {
	spout.Resumable[market.Event]
	batches *atomic.Int64
	drain   func()
}

func (s interrupted) Open(ctx context.Context, t spout.Task) error {
	return s.Resumable.(spout.Opener).Open(ctx, t)
}

func (s interrupted) Next(c *spout.Call[market.Event]) error {
	if s.batches.Add(-1) >= 0 {
		return s.Resumable.Next(c)
	}
	s.drain()
	<-c.Context().Done()
	return nil
}

func TestEveryQueryIsRightAfterAStopAndAResume(t *testing.T) {
	feed := market.Feed{Events: 20_000, Step: time.Millisecond}
	for _, q := range nexmark.Suite {
		t.Run(q.Name, func(t *testing.T) {
			first, drain := context.WithCancel(t.Context())
			defer drain()
			var batches atomic.Int64
			var rows nexmark.Rows
			top, err := topology.Build(q.Name, func(b *topology.Builder) {
				rows, _ = q.Add(b, func() spout.Resumable[market.Event] { return interrupted{feed.Spout(), &batches, drain} }, t.TempDir())
			}, topology.EpochLength(10*time.Millisecond))
			require.NoError(t, err)
			state := gale.StateIn(t.TempDir())

			batches.Store(9)
			report, err := gale.Run(first, top, state)
			require.NoError(t, err)
			require.True(t, report.Drained)
			batches.Store(feed.Events)
			_, err = gale.Run(t.Context(), top, state)
			require.NoError(t, err)

			got, err := rows()
			require.NoError(t, err)
			assert.Equal(t, q.Reference(feed), got)
		})
	}
}
