package main

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/service"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

const ms = time.Millisecond

// inMemory reaches a handler with no socket, which a fake clock needs.
type inMemory struct{ http.Handler }

func (m inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	m.ServeHTTP(w, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return w.Result(), nil
}

func start(h *topotest.Harness, handler http.Handler, settings ...topology.Setting) (port *service.Port[payment, verdict]) {
	to := backEnds{"http://mocks", &http.Client{Transport: inMemory{handler}}}
	h.Start(func(b *topology.Builder) { port = addChecks(b, to) }, settings...)
	return port
}

// taking returns mocks with the given delays. The others take 5 ms.
func taking(byPath map[string]time.Duration) http.Handler {
	return mocks(func(path string, _ payment) time.Duration { return cmp.Or(byPath[path], 5*ms) })
}

// The mocks give this card one page of history and a good device, and the next a bad device.
const goodCard, badCard = 6, 96

func TestAPaymentGetsItsVerdictInTime(t *testing.T) {
	type slow = map[string]time.Duration
	var (
		small, large = payment{goodCard, floorLimit}, payment{goodCard, floorLimit + 1}
		approved     = verdict{Approved: true}
		twoHang      = slow{"/model": hang, "/history": hang}
	)
	for name, c := range map[string]struct {
		delays  slow
		payment payment
		want    verdict
		outcome outcome.Outcome
		level   float64
		within  time.Duration
	}{
		"all answer":                 {nil, large, approved, outcome.Complete, 1, 5 * ms},
		"it is risky":                {nil, payment{badCard, 500_00}, verdict{Reason: "too risky"}, outcome.Complete, 1, 5 * ms},
		"the log hangs":              {slow{"/log": hang}, large, approved, outcome.Complete, 1, 5 * ms},
		"the model hangs":            {slow{"/model": hang}, large, approved, outcome.Partial, 2. / 3, deadline},
		"the history hangs":          {slow{"/history": hang}, large, approved, outcome.Partial, 2. / 3, deadline},
		"4 of 6 pages fit":           {slow{"/history": 9 * ms}, payment{5, 10_00}, approved, outcome.Partial, (2 + 4./6) / 3, deadline},
		"two hang on a small amount": {twoHang, small, approved, outcome.Expired, 0, deadline},
		"two hang on a large amount": {twoHang, large, verdict{Reason: "too large to approve unchecked"}, outcome.Expired, 0, deadline},
	} {
		t.Run(name, func(t *testing.T) {
			topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
				a, err := start(h, taking(c.delays)).Ask(t.Context(), c.payment)
				require.NoError(t, err)
				assert.Equal(t, c.want, a.Value)
				assert.Equal(t, c.outcome, a.Outcome)
				assert.Equal(t, c.level == 0, a.Fallback)
				assert.InDelta(t, c.level, a.Level, 1e-6)
				assert.LessOrEqual(t, a.Latency, c.within)
			})
		})
	}
}

func TestBackEndsThatFailCostNoTime(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		a, err := start(h, http.NotFoundHandler()).Ask(t.Context(), payment{goodCard, 1})
		require.NoError(t, err)
		assert.True(t, a.Fallback)
		assert.Contains(t, a.Reason, "404 Not Found")
		assert.Less(t, a.Latency, 5*ms)
	})
}

func TestACardHasAnHourlyLimit(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		port := start(h, taking(nil), topology.EpochLength(time.Minute))
		pay := func(card uint64, cents uint32) verdict {
			a, err := port.Ask(t.Context(), payment{card, cents})
			require.NoError(t, err)
			return a.Value
		}
		assert.True(t, pay(goodCard, maxSpent).Approved)
		assert.Equal(t, verdict{Reason: "over the hourly limit"}, pay(goodCard, 1))
		assert.True(t, pay(goodCard+1, 1).Approved, "another card")
		h.Advance(window / 2)
		assert.False(t, pay(goodCard, 1).Approved)
		h.Advance(window / 2)
		assert.True(t, pay(goodCard, 1).Approved, "the next window")
	})
}

func TestABurstSharesRequestsToTheModel(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		const payments = 400
		var requests atomic.Int64
		port := start(h, mocks(func(path string, _ payment) time.Duration {
			if path == "/model" {
				requests.Add(1)
			}
			return 5 * ms
		}))
		var callers sync.WaitGroup
		for i := range uint32(payments) {
			callers.Go(func() {
				// On these cards, a large payment is declined only if it gets its own risk from the model.
				risky := i%2 == 0
				p := payment{Card: 60 + 300*uint64(i), Cents: 1}
				if risky {
					p.Cents = 1000_00
				}
				a, err := port.Ask(t.Context(), p)
				assert.NoError(t, err)
				assert.Equal(t, outcome.Complete, a.Outcome)
				assert.Equal(t, risky, !a.Value.Approved, "%+v", p)
			})
			h.Advance(ms / 2)
		}
		callers.Wait()
		assert.Less(t, requests.Load(), int64(payments/2))
	})
}

// This is the program's own load, with the mocks' delays but no sockets.
func TestOnlyPaymentsThatHangTheSignalsFallBack(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		const payments = 500
		delay := drawDelays(1)
		calls := map[string]*atomic.Int64{"/model": {}, "/device/a": {}, "/device/b": {}, "/history": {}, "/log": {}}
		port := start(h, mocks(func(path string, p payment) time.Duration {
			calls[path].Add(1)
			return delay(path, p)
		}))
		var callers sync.WaitGroup
		var saved atomic.Int64
		for card := range uint64(payments) {
			callers.Go(func() {
				p := payment{1 + card, 10_00}
				a, err := port.Ask(t.Context(), p)
				assert.NoError(t, err)
				assert.LessOrEqual(t, a.Latency, deadline)
				switch deviceHangs := delay("/device/a", p) == hang; {
				case delay("/history", p) == hang:
					assert.True(t, a.Fallback, "%+v: %+v", p, a)
				case !deviceHangs:
					assert.False(t, a.Fallback, "%+v: %+v", p, a)
				case a.Outcome == outcome.Complete:
					saved.Add(1)
				}
			})
			h.Advance(4 * ms)
		}
		callers.Wait()
		h.Drain()

		assert.Empty(t, h.Errors())
		assert.Positive(t, h.Ledger().Expired)
		assert.Positive(t, saved.Load(), "hedges save payments whose first replica hangs")
		assert.EqualValues(t, payments, calls["/log"].Load())
	})
}
