package main

import (
	"encoding/json"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/gale-stream/gale/connector"
)

// delays says how long the mock at a path takes over a payment.
type delays func(path string, p payment) time.Duration

// hang is a delay that no client waits out.
const hang = time.Hour

// drawDelays makes one payment in 100 hang every signal, and one in 30 the model or a replica of device. A
// batch takes as long as its last payment. The log takes twice the deadline.
func drawDelays(seed uint64) delays {
	return func(path string, p payment) time.Duration {
		shared := rand.New(rand.NewPCG(seed, p.Card<<32^uint64(p.Cents)))
		own := rand.New(rand.NewPCG(shared.Uint64(), uint64(crc32.ChecksumIEEE([]byte(path)))))
		switch {
		case path == "/log":
			return 2 * deadline
		case shared.IntN(100) == 0:
			return hang
		case path == "/history":
			return 8 * time.Millisecond
		case own.IntN(30) == 0:
			return hang
		}
		return time.Duration((2 + 3*own.ExpFloat64()) * float64(time.Millisecond))
	}
}

// serveMocks serves the back ends on a free loopback port, until stop is called.
func serveMocks(d delays) (_ backEnds, stop func()) {
	// Under HTTP/1, each request that is cancelled would cost a connection.
	var http2 http.Protocols
	http2.SetUnencryptedHTTP2(true)
	server := httptest.NewUnstartedServer(mocks(d))
	server.Config.Protocols = &http2
	server.Start()
	client := &http.Client{Transport: &http.Transport{Protocols: &http2}}
	return backEnds{server.URL, client}, func() { _ = server.Config.Close() }
}

// mocks stands in for all the back ends.
func mocks(d delays) http.Handler {
	routes := http.NewServeMux()
	routes.Handle("POST /model", mock(d, func(batch []check) (last payment, risks []risk) {
		for _, k := range batch {
			const evenOdds = 50_00
			last, risks = k.Payment, append(risks, risk(k.Spent)/risk(k.Spent+evenOdds))
		}
		return last, risks
	}))
	routes.Handle("POST /device/", mock(d, func(p payment) (payment, risk) { return p, risk(p.Card%100) / 100 }))
	routes.Handle("POST /history", mock(d, func(q pageQuery) (payment, page) {
		random := rand.New(rand.NewPCG(q.Payment.Card, uint64(q.Page)))
		found := page{Pages: 1 + int(q.Payment.Card%6)} // the longest cannot be read in time
		for range 20 {
			found.Cents = append(found.Cents, drawCents(random))
		}
		return q.Payment, found
	}))
	routes.Handle("POST /log", mock(d, func(p payment) (payment, struct{}) { return p, struct{}{} }))
	return routes
}

// mock serves a function that returns the payment which decides the delay, and the answer.
func mock[Request, Answer any](delay delays, f func(Request) (payment, Answer)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request Request
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		p, answer := f(request)
		if connector.Sleep(r.Context(), delay(r.URL.Path, p)) {
			_ = json.NewEncoder(w).Encode(answer) // it fails only if the client has gone
		}
	}
}

func drawCents(random *rand.Rand) uint32 { return 1 + uint32(30_00*math.Exp(random.NormFloat64())) }
