package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/service"
	"github.com/gale-stream/gale/topology"
)

// quorum is how many bids a sale needs.
const quorum = bidderCount / 2

// sale is the answer to a request: the bid of each bidder, or 0 for one that was left out.
type sale [bidderCount]int

// auction sells a lot by the deadline of ctx, and says what share of the bidders it has heard.
type auction func(ctx context.Context, lot int) (s sale, level float64, err error)

// version starts an auction among some bidders.
type version func(ctx context.Context, b *bidders) (sell auction, stop func() error, err error)

// onGale is the auction as a topology. The options are for the bolts that call the bidders.
func onGale(opts ...topology.BoltOption) version {
	type stream = topology.Stream[int]
	return func(ctx context.Context, back *bidders) (auction, func() error, error) {
		port, stop, err := startPort(ctx, func(b *topology.Builder, lots stream) topology.Stream[sale] {
			var branches []func(stream) stream
			for i := range bidderCount {
				branches = append(branches, func(in stream) stream {
					return topology.AddBolt(b, fmt.Sprint("bidder", i), in.Shuffle(), bolt.Of(func(c *bolt.Call[int], lot int) error {
						bid, err := back.bid(c.Context(), lot, i, c.IsHedge())
						c.Emit(bid)
						return err
					}), append(opts, topology.WaitsOnIO(callsAtOnce))...)
				})
			}
			bids := topology.Gather(b, "bids", lots, quorum, branches...)
			return topology.AddBolt(b, "sell", bids.Shuffle(), bolt.Map(func(bids topology.Answers[int, int]) (s sale, _ error) {
				for i, values := range bids.Values {
					copy(s[i:i+1], values)
				}
				return s, nil
			}))
		})
		return func(ctx context.Context, lot int) (sale, float64, error) {
			answer, err := port.Ask(ctx, lot)
			return answer.Value, answer.Level, err
		}, stop, err
	}
}

// startPort runs a port at default settings, as a program does that embeds Gale.
func startPort[Resp any](ctx context.Context, handle func(*topology.Builder, topology.Stream[int]) topology.Stream[Resp],
) (port *service.Port[int, Resp], stop func() error, err error) {
	t, err := topology.Build("bench", func(b *topology.Builder) {
		port = service.AddPort(b, "lots", func(in topology.Stream[int]) topology.Stream[Resp] { return handle(b, in) },
			topology.Guarantee(float64(quorum)/bidderCount))
	})
	if err != nil {
		return nil, nil, err
	}
	h, err := gale.Start(ctx, t)
	return port, func() error {
		h.Drain()
		r, err := h.Wait()
		if err == nil && r.Outcomes.InFlight() != 0 {
			return fmt.Errorf("roots are unaccounted for: %+v", r.Outcomes)
		}
		return err
	}, err
}

// plainMargin is how long before its deadline the plain version stops waiting, so as to answer in time.
const plainMargin = 5 * time.Millisecond

var errBusy, errTooFew = errors.New("too many requests"), errors.New("too few bids")

// onGoroutines is the auction as a careful engineer writes it by hand. It cancels the calls that it no longer needs,
// and refuses requests beyond a limit, so that overload does not make it collapse.
func onGoroutines(_ context.Context, back *bidders) (auction, func() error, error) {
	type reply struct{ bidder, bid int }
	inFlight := make(chan struct{}, callsAtOnce)
	return func(ctx context.Context, lot int) (s sale, level float64, err error) {
		select {
		case inFlight <- struct{}{}:
			defer func() { <-inFlight }()
		default:
			return s, 0, errBusy
		}
		due, _ := ctx.Deadline()
		ctx, cancel := context.WithDeadline(ctx, due.Add(-plainMargin))
		defer cancel()
		replies := make(chan reply, bidderCount)
		for i := range bidderCount {
			go func() {
				bid, _ := back.bid(ctx, lot, i, false) // a call that fails has made no bid
				replies <- reply{i, bid}
			}()
		}
		heard := 0
		for open := bidderCount; open > 0 && ctx.Err() == nil; open-- {
			select {
			case r := <-replies:
				s[r.bidder], heard = r.bid, heard+min(r.bid, 1)
			case <-ctx.Done():
			}
		}
		if heard < quorum {
			return s, 0, errTooFew
		}
		return s, float64(heard) / bidderCount, nil
	}, func() error { return nil }, nil
}

// check returns an error unless each bid of a sale is its bidder's, and its level is their share.
func (s *sale) check(lot int, level float64) error {
	heard := 0
	for i, bid := range s {
		if bid != 0 && bid != bidOf(lot, i) {
			return fmt.Errorf("lot %d has the bid %d of bidder %d, who bid %d", lot, bid, i, bidOf(lot, i))
		}
		heard += min(bid, 1)
	}
	if heard < quorum || level != float64(heard)/bidderCount {
		return fmt.Errorf("lot %d was sold on %d bids, at the level %v", lot, heard, level)
	}
	return nil
}
