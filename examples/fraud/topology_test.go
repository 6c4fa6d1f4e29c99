package main

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

const ms = time.Millisecond

// fakeModel is a [model] with no server.
type fakeModel func(ctx context.Context, p payment) (risk, error)

func (f fakeModel) Risk(ctx context.Context, p payment) (risk, error) { return f(ctx, p) }
func (fakeModel) Close() error                                        { return nil }

func answering(r risk, after time.Duration) fakeModel {
	return func(ctx context.Context, _ payment) (risk, error) { return r, takes(ctx, after) }
}

var (
	hanging = answering(0, hang)
	failing = fakeModel(func(context.Context, payment) (risk, error) { return 0, errors.New("no model is loaded") })
	// deaf does not even heed its context.
	deaf = fakeModel(func(context.Context, payment) (risk, error) { time.Sleep(time.Minute); return 0, nil })
)

// fakeHistory has so many pages of small payments, each of which takes 5 ms.
type fakeHistory struct {
	pages int
	err   error
}

func (f fakeHistory) Pages(uint64) int { return f.pages }

func (f fakeHistory) Page(ctx context.Context, _ uint64, _ int) ([]int, error) {
	return []int{1_00, 2_00, 3_00, 4_00}, errors.Join(f.err, takes(ctx, 5*ms))
}

func TestAPaymentGetsOneVerdictInTime(t *testing.T) {
	short := fakeHistory{pages: 2}
	for name, c := range map[string]struct {
		a, b    fakeModel
		history fakeHistory
		cents   int
		want    verdict
		after   time.Duration
	}{
		"the quicker model clears it":   {answering(0, 12*ms), answering(1, 20*ms), short, 90_00, verdict{Approved: true, Level: 1}, 12 * ms},
		"the quicker model declines it": {answering(0, 20*ms), answering(1, 12*ms), short, 90_00, verdict{Level: 1}, 12 * ms},
		"the history clears it":         {answering(1, ms), answering(1, ms), short, 50, verdict{Approved: true, Level: 1}, 10 * ms},
		"the card is new":               {answering(1, ms), hanging, fakeHistory{}, 90_00, verdict{Approved: true, Level: 1}, ms},
		"one model hangs":               {hanging, answering(0, 15*ms), short, 90_00, verdict{Approved: true, Level: 1}, 15 * ms},
		"one model fails":               {answering(0, 15*ms), failing, short, 90_00, verdict{Approved: true, Level: 1}, 15 * ms},
		"the history is long":           {answering(0, ms), hanging, fakeHistory{pages: 10}, 90_00, verdict{Approved: true, Level: 0.7}, 38 * ms},

		"both hang on a small amount": {hanging, hanging, short, floorLimit, verdict{Approved: true, Fallback: "expired at model-"}, 40 * ms},
		"both hang on a large amount": {hanging, hanging, short, floorLimit + 1, verdict{Fallback: "expired at model-"}, 40 * ms},
		"both ignore their context":   {deaf, deaf, short, 90_00, verdict{Fallback: "expired at model-"}, 40 * ms},
		"both fail":                   {failing, failing, short, 90_00, verdict{Fallback: "failed at model-"}, 0},
		"the history is too long":     {answering(0, ms), hanging, fakeHistory{pages: 20}, 90_00, verdict{Fallback: "rejected at history"}, 38 * ms},
		"the history fails": {
			answering(0, ms), hanging, fakeHistory{pages: 2, err: errors.New("no store")}, 90_00, verdict{Fallback: "failed at history"}, 5 * ms,
		},
	} {
		t.Run(name, func(t *testing.T) {
			topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
				feed, models := topotest.NewFeed[payment](h), map[string]model{"model-a": c.a, "model-b": c.b}
				j := &job{newSpout: feed.Spout, history: c.history, openModel: func(replica string) (model, error) { return models[replica], nil }}
				h.Start(j.wire)
				feed.Send(payment{ID: 7, Cents: c.cents, Arrival: time.Now()})
				h.Drain()

				require.Len(t, j.answers, 1)
				got := j.answers[0]
				assert.EqualValues(t, 7, got.Verdict.id())
				assert.Equal(t, c.want.Approved, got.Verdict.Approved)
				assert.InDelta(t, c.want.Level, got.Verdict.Level, 1e-6)
				assert.Regexp(t, "^"+c.want.Fallback+"[ab]?$", got.Verdict.Fallback)
				assert.InDelta(t, c.after, got.After, float64(ms))
			})
		})
	}
}

func TestAPaymentThatIsShedGetsAFallback(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed := topotest.NewFeed[payment](h)
		j := &job{newSpout: feed.Spout, history: fakeHistory{}, openModel: func(string) (model, error) { return failing, nil }}
		h.Start(j.wire)
		stale := time.Now().Add(-45 * ms)
		feed.SendTimed(spout.Timing{Arrival: stale}, payment{ID: 1, Arrival: stale})
		h.Drain()
		assert.Equal(t, []outcome.Outcome{outcome.Shed}, feed.Outcomes())
		require.Len(t, j.answers, 1)
		assert.Contains(t, j.answers[0].Verdict.Fallback, "shed")
		assert.Equal(t, 45*ms, j.answers[0].After)
	})
}

// This is the program's own run, with its replicas' delays but not their servers.
func TestOnlyPaymentsThatNoModelAnswersFallBack(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		j := newJob()
		j.payments, j.rate, j.seed = 500, 250, 1
		j.openModel = func(replica string) (model, error) {
			return fakeModel(func(ctx context.Context, p payment) (risk, error) {
				return 0, takes(ctx, service{seed: j.seed, name: replica}.delay(p.ID))
			}), nil
		}
		h.Start(j.wire)
		h.Wait()

		assertOneAnswerEach(t, j)
		for _, a := range j.answers {
			id := a.Verdict.id()
			quicker := min(service{j.seed, "model-a"}.delay(id), service{j.seed, "model-b"}.delay(id))
			assert.Equal(t, quicker >= deadline-margin, a.Verdict.Fallback != "", "payment %d: %+v", id, a)
			assert.LessOrEqual(t, a.After, deadline, "payment %d", id)
		}
		ledger := h.Ledger()
		assert.Positive(t, ledger.Complete)
		assert.Positive(t, ledger.Partial)
		assert.Positive(t, ledger.Expired)
	})
}

func assertOneAnswerEach(t *testing.T, j *job) {
	t.Helper()
	var want, got []uint64
	for id := range j.payments {
		want = append(want, uint64(id+1))
	}
	for _, a := range j.answers {
		got = append(got, a.Verdict.id())
	}
	assert.ElementsMatch(t, want, got)
}

func TestTheFirstVerdictWins(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		j, feed := new(job), topotest.NewFeed[verdict](h)
		h.Start(func(b *topology.Builder) {
			verdicts := topology.AddSpout(b, "verdicts", feed.Spout)
			topology.AddSink(b, "answer", verdicts.Global(), newDesk(topology.AddOutbox(b, "answers", j.receive)), topology.TickEvery(time.Second))
		})
		send := func(id uint64, fallback string) { feed.Send(verdict{Payment: payment{ID: id}, Fallback: fallback}) }
		given := func() (fallbacks []string) {
			h.Advance(2 * time.Second)
			for _, a := range j.answers {
				fallbacks = append(fallbacks, a.Verdict.Fallback)
			}
			return fallbacks
		}

		send(1, "")
		send(2, "first")
		send(1, "second")
		send(2, "")
		assert.Equal(t, []string{"", "first"}, given())

		h.Advance(memory)
		send(1, "late")
		assert.Equal(t, []string{"", "first"}, given(), "a payment is remembered across a turn")

		h.Advance(memory)
		send(1, "anew")
		assert.Equal(t, []string{"", "first", "anew"}, given(), "and forgotten at the next")
	})
}

// takes stands for a request that is answered after d. It fails if ctx ends sooner.
func takes(ctx context.Context, d time.Duration) error {
	connector.Sleep(ctx, d)
	return ctx.Err()
}
