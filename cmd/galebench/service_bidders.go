package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"time"
)

// A bidder's call takes usualBid or so. One call in a hundred is in the tail, which starts at slowBid and
// has no mean: half of those take over twice as long, and a tenth over ten times.
const (
	bidderCount = 8
	usualBid    = 5 * time.Millisecond
	slowBid     = 50 * time.Millisecond
	tailShare   = 0.01
	// callsAtOnce is how many calls either version has open at one bidder.
	callsAtOnce = 64
)

// bidTime returns how long a call takes. It follows from the arguments, so every version meets the same delays.
func bidTime(lot, bidder int, hedge bool) time.Duration {
	stream := uint64(2 * bidder)
	if hedge {
		stream++
	}
	dice := rand.New(rand.NewPCG(uint64(lot), stream))
	if dice.Float64() < tailShare {
		return time.Duration(float64(slowBid) / max(dice.Float64(), 1e-3))
	}
	return time.Duration(float64(usualBid) * math.Exp(0.3*dice.NormFloat64()))
}

func bidOf(lot, bidder int) int { return 1 + (lot*31+bidder*17)%97 }

// bidders are HTTP servers on loopback, with a client.
type bidders struct {
	servers [bidderCount]*httptest.Server
	client  http.Client
	// firsts and hedges count the calls that the servers have got.
	firsts, hedges atomic.Int64
}

func startBidders() *bidders {
	b := &bidders{client: http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2 * callsAtOnce}}}
	for i := range b.servers {
		b.servers[i] = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { b.serve(w, r, i) }))
	}
	return b
}

func (b *bidders) serve(w http.ResponseWriter, r *http.Request, bidder int) {
	lot, err := strconv.Atoi(r.FormValue("lot"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	hedge, calls := r.FormValue("hedge") == "true", &b.firsts
	if hedge {
		calls = &b.hedges
	}
	calls.Add(1)
	if sleep(r.Context(), bidTime(lot, bidder, hedge)) {
		fmt.Fprint(w, bidOf(lot, bidder))
	}
}

// bid calls a bidder.
func (b *bidders) bid(ctx context.Context, lot, bidder int, hedge bool) (int, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("%s/?lot=%d&hedge=%t", b.servers[bidder].URL, lot, hedge), nil)
	if err != nil {
		return 0, err
	}
	response, err := b.client.Do(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }() // it has been read
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(body))
}

func (b *bidders) close() {
	b.client.CloseIdleConnections()
	for _, s := range b.servers {
		s.Close()
	}
}
