package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/topology"
)

const shortestLimit, longestLimit = 80 * time.Millisecond, 300 * time.Millisecond

// surgeLoad is the rate of requests during the surge, in capacities.
const surgeLoad = 3

type services struct {
	rate, asks            int
	length, warmUp, surge time.Duration
}

func (s *services) command() *cobra.Command {
	c := &cobra.Command{
		Use: "service", Short: "An auction among eight slow back ends, on Gale and on plain goroutines", Args: cobra.NoArgs,
		Long: `Each request asks eight HTTP servers on loopback for a bid, and needs four bids within its own
limit, which is from 80 to 300 ms. A call takes about 5 ms, but one in a hundred takes 50 ms or
more, with a Pareto tail. Requests arrive at random, and every version gets the same requests and delays.
Answered     the requests whose caller had a right answer within the limit, from the time it was due.
Level        the mean share of the bidders in those answers.
p99.9        of all requests. One that is not answered counts as taking at least its limit.
Extra calls  the hedges that reached the servers, for each first call.
Capacity     what the plain version answers a second for as many callers as it lets in at once.
Idle         the median time of Ask through one bolt that does nothing, 1 ms after the last.`,
	}
	c.Flags().IntVar(&s.rate, "rate", 400, "send `N` requests a second")
	c.Flags().DurationVar(&s.length, "length", 25*time.Second, "measure each version for this `time`")
	c.Flags().DurationVar(&s.warmUp, "warm-up", time.Second, "leave out the requests of this `time`, in every run")
	c.Flags().DurationVar(&s.surge, "surge", 5*time.Second, "measure capacity, and each version at three times that, for this `time`")
	c.Flags().IntVar(&s.asks, "asks", 2000, "time `N` calls of Ask when idle")
	return c
}

func (s *services) check([]string) error {
	return cmp.Or(
		within("rate", s.rate, 10, 100_000), within("asks", s.asks, 1, 1_000_000), within("warm-up", s.warmUp, 0, time.Minute),
		within("length", s.length, 100*time.Millisecond, 10*time.Minute), within("surge", s.surge, 100*time.Millisecond, time.Minute),
	)
}

type serviceResult struct {
	Answered      float64 `json:"answered"`
	PlainAnswered float64 `json:"plain_answered"`
	Level         float64 `json:"level"`
	PlainLevel    float64 `json:"plain_level"`
	ExtraCalls    float64 `json:"extra_calls"`
	HedgedP999    float64 `json:"hedged_p999_ms"`
	UnhedgedP999  float64 `json:"unhedged_p999_ms"`
	Capacity      float64 `json:"capacity_per_s"`
	IdleAsk       float64 `json:"idle_ask_us"`
	// Steady is at the given rate, and Surge at three times capacity.
	Steady versions `json:"steady"`
	Surge  versions `json:"surge"`
}

type versions struct {
	Plain  served `json:"plain"`
	Gale   served `json:"gale"`
	Hedged served `json:"hedged"`
}

// served holds the figures of one version under one load.
type served struct {
	Requests   int     `json:"requests"`
	Answered   float64 `json:"answered"`
	PerSecond  float64 `json:"answered_per_s"`
	Level      float64 `json:"level"`
	P50        float64 `json:"p50_ms"`
	P99        float64 `json:"p99_ms"`
	P999       float64 `json:"p999_ms"`
	ExtraCalls float64 `json:"extra_calls"`
}

func (s *services) measure(ctx context.Context, progress io.Writer) (_ result, err error) {
	r := new(serviceResult)
	if r.IdleAsk, err = s.idleAsk(ctx); err != nil {
		return nil, err
	}
	if r.Steady, err = s.compare(ctx, progress, phase{float64(s.rate), s.length}); err != nil {
		return nil, err
	}
	fmt.Fprintln(progress, "measuring capacity")
	if r.Capacity, err = s.capacity(ctx); err != nil {
		return nil, err
	}
	if r.Surge, err = s.compare(ctx, progress, phase{surgeLoad * r.Capacity, s.surge}); err != nil {
		return nil, err
	}
	plain, gale, hedged := r.Steady.Plain, r.Steady.Gale, r.Steady.Hedged
	r.Answered, r.Level, r.PlainAnswered, r.PlainLevel = gale.Answered, gale.Level, plain.Answered, plain.Level
	r.ExtraCalls, r.HedgedP999, r.UnhedgedP999 = hedged.ExtraCalls, hedged.P999, gale.P999
	return r, nil
}

func (s *services) compare(ctx context.Context, progress io.Writer, load phase) (all versions, err error) {
	for _, v := range []struct {
		name  string
		start version
		into  *served
	}{{"plain goroutines", onGoroutines, &all.Plain}, {"Gale", onGale(), &all.Gale}, {"Gale with hedging", onGale(topology.Hedge()), &all.Hedged}} {
		fmt.Fprintf(progress, "%s, at %s requests a second\n", v.name, whole(load.perSecond))
		if *v.into, err = s.serve(ctx, v.start, load); err != nil {
			return all, fmt.Errorf("%s: %w", v.name, err)
		}
	}
	return all, nil
}

// request is one caller's experience.
type request struct {
	due, limit, took time.Duration
	// level is 0 unless it was answered in time.
	level float64
	wrong error
}

// requests returns those of a run, and how many of them are its warm-up.
func (s *services) requests(load phase) (all []request, warmUp int) {
	dice := rand.New(rand.NewPCG(1, 1))
	for due := time.Duration(0); due < s.warmUp+load.length || len(all) == warmUp; due += time.Duration(dice.ExpFloat64() / load.perSecond * float64(time.Second)) {
		all = append(all, request{due: due, limit: shortestLimit + time.Duration(dice.Int64N(int64(longestLimit-shortestLimit)))})
		if due < s.warmUp {
			warmUp++
		}
	}
	return all, warmUp
}

// serve sends the requests on schedule, however long their answers take.
func (s *services) serve(ctx context.Context, start version, load phase) (served, error) {
	back := startBidders()
	defer back.close()
	sell, stop, err := start(ctx, back)
	if err != nil {
		return served{}, err
	}
	all, warmUp := s.requests(load)
	var callers sync.WaitGroup
	began := time.Now()
	for lot := 0; lot < len(all) && sleep(ctx, time.Until(began.Add(all[lot].due))); lot++ {
		callers.Go(func() { all[lot].make(ctx, sell, lot, began) })
	}
	callers.Wait()
	err = stop()
	for i := range all {
		err = cmp.Or(err, all[i].wrong)
	}
	figures := sumUp(all[warmUp:], load.length)
	figures.ExtraCalls = float64(back.hedges.Load()) / float64(max(back.firsts.Load(), 1))
	return figures, err
}

func (r *request) make(ctx context.Context, sell auction, lot int, began time.Time) {
	ctx, cancel := context.WithDeadline(ctx, began.Add(r.due+r.limit))
	defer cancel()
	sold, level, err := sell(ctx, lot)
	r.took = time.Since(began) - r.due
	if err == nil {
		r.wrong = sold.check(lot, level)
	}
	if err == nil && r.took <= r.limit {
		r.level = level
	} else {
		r.took = max(r.took, r.limit)
	}
}

func sumUp(all []request, length time.Duration) served {
	var answered, levels float64
	took := make([]time.Duration, len(all))
	for i, r := range all {
		took[i], levels = r.took, levels+r.level
		if r.level > 0 {
			answered++
		}
	}
	return served{
		Requests: len(all), Answered: answered / float64(len(all)), PerSecond: answered / length.Seconds(), Level: levels / max(answered, 1),
		P50: millis(quantile(took, 0.5)), P99: millis(quantile(took, 0.99)), P999: millis(quantile(took, 0.999)),
	}
}

func (s *services) capacity(ctx context.Context) (perSecond float64, err error) {
	back := startBidders()
	defer back.close()
	sell, _, _ := onGoroutines(ctx, back)
	var lots, answered atomic.Int64
	var callers sync.WaitGroup
	began := time.Now()
	for range callsAtOnce {
		callers.Go(func() {
			for time.Since(began) < s.surge && ctx.Err() == nil {
				r := request{limit: (shortestLimit + longestLimit) / 2}
				r.make(ctx, sell, int(lots.Add(1)), time.Now())
				if r.level > 0 && time.Since(began) <= s.surge {
					answered.Add(1)
				}
			}
		})
	}
	callers.Wait()
	return float64(max(answered.Load(), 1)) / s.surge.Seconds(), nil
}

func (s *services) idleAsk(ctx context.Context) (micros float64, err error) {
	port, stop, err := startPort(ctx, func(b *topology.Builder, in topology.Stream[int]) topology.Stream[int] {
		return topology.AddBolt(b, "echo", in.Shuffle(), bolt.Map(func(n int) (int, error) { return n, nil }))
	})
	if err != nil {
		return 0, err
	}
	took := make([]time.Duration, s.asks)
	for i := range took {
		time.Sleep(time.Millisecond)
		began := time.Now()
		answer, err := port.Ask(ctx, i)
		took[i] = time.Since(began)
		if err != nil || answer.Value != i {
			return 0, errors.Join(fmt.Errorf("asking for %d gave %d", i, answer.Value), err, stop())
		}
	}
	return 1000 * millis(quantile(took, 0.5)), stop()
}

func (r *serviceResult) text() string {
	ms := func(figure float64) string { return english.Sprintf("%.1f ms", figure) }
	share := func(figure float64) string { return fmt.Sprintf("%.2f%%", 100*figure) }
	show := func(title string, all versions) string {
		row := func(name string, cell func(served) string) []string {
			return []string{name, cell(all.Plain), cell(all.Gale), cell(all.Hedged)}
		}
		return table(
			[]string{title, "Goroutines", "Gale", "Gale, hedged"},
			row("answered", func(s served) string { return share(s.Answered) }),
			row("  a second", func(s served) string { return whole(s.PerSecond) }),
			row("level", func(s served) string { return share(s.Level) }),
			row("p50", func(s served) string { return ms(s.P50) }),
			row("p99", func(s served) string { return ms(s.P99) }),
			row("p99.9", func(s served) string { return ms(s.P999) }),
			row("extra calls", func(s served) string { return share(s.ExtraCalls) }),
		)
	}
	return show(whole(r.Steady.Gale.Requests)+" requests", r.Steady) + "\n" + show("At 3 times capacity", r.Surge) +
		fmt.Sprintf("\nCapacity is %s requests a second. Hedging makes p99.9 %.1f times shorter. When idle, Ask takes %.0f µs.\n",
			whole(r.Capacity), r.UnhedgedP999/r.HedgedP999, r.IdleAsk)
}
