package bolt_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

const ms = time.Millisecond

func TestTheBudgetContextEndsWithTheBudget(t *testing.T) {
	for name, kind := range map[string][]topology.SpoutOption{"waiting": nil, "live": {topology.Live()}} {
		topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
			feed, tap := topotest.Bolt(h, bolt.Of(func(c *bolt.Call[time.Duration], _ int) error {
				began, ctx, budget := time.Now(), c.BudgetContext(), c.Budget()
				assert.Same(t, ctx, c.BudgetContext())
				<-ctx.Done()
				assert.ErrorIs(t, ctx.Err(), context.DeadlineExceeded)
				assert.NoError(t, c.Context().Err())
				assert.True(t, c.Expired())
				assert.Equal(t, budget, time.Since(began))
				c.Achieved(0.5)
				c.Emit(budget)
				return nil
			}), append(kind, topology.Deadline(100*ms), topology.Guarantee(0)))
			for range 2 {
				feed.Send(0)
				h.Advance(200 * ms)
			}
			require.Len(t, tap.Values(), 2, name)
			assert.Positive(t, tap.Values()[1], name)
			assert.Equal(t, outcome.Ledger{Emitted: 2, Partial: 2}, h.Ledger(), name)
		})
	}
}

func TestTheBudgetContextEndsWithTheCall(t *testing.T) {
	for _, limit := range []time.Duration{0, time.Hour} {
		topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
			contexts := make(chan context.Context, 100)
			feed, _ := topotest.Bolt(h, bolt.Of(func(c *bolt.Call[int], _ int) error {
				contexts <- c.BudgetContext()
				return c.BudgetContext().Err()
			}), []topology.SpoutOption{topology.Deadline(limit)})
			feed.Send(make([]int, cap(contexts))...)
			require.EqualValues(t, cap(contexts), h.Ledger().Complete)
			for range cap(contexts) {
				ctx := <-contexts
				_, limited := ctx.Deadline()
				assert.Equal(t, limit > 0, limited)
				assert.ErrorIs(t, ctx.Err(), context.Canceled)
			}
		})
	}
}

func TestTheBudgetContextEndsWhenTheRaceIsLost(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		type stream = topology.Stream[int]
		feed, waited := topotest.NewFeed[int](h), make(chan time.Duration, 1)
		h.Start(func(b *topology.Builder) {
			topology.Race(b, "race", topology.AddSpout(b, "in", feed.Spout, topology.Deadline(time.Hour)),
				func(in stream) stream {
					return topology.AddBolt(b, "quick", in.Shuffle(), bolt.Map(func(n int) (int, error) { time.Sleep(5 * ms); return n, nil }))
				},
				func(in stream) stream {
					return topology.AddBolt(b, "slow", in.Shuffle(), bolt.Of(func(c *bolt.Call[int], _ int) error {
						began := time.Now()
						<-c.BudgetContext().Done()
						waited <- time.Since(began)
						return nil
					}))
				})
		})
		feed.Send(0)
		assert.Equal(t, 5*ms, <-waited)
	})
}
