package service_test

import (
	"context"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/service"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

func serve(h http.Handler, method, body, timeout string) (status int, text string) {
	r, w := httptest.NewRequest(method, "/", strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set(service.TimeoutHeader, timeout)
	h.ServeHTTP(w, r)
	return w.Code, w.Body.String()
}

func TestTheHandlersStatusAndBody(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		port := startJobs(h, topology.Guarantee(0.5))
		check := func(method, body, timeout string, status int, text string) {
			t.Helper()
			gotStatus, gotText := serve(port.Handler(), method, body, timeout)
			assert.Equal(t, status, gotStatus, gotText)
			assert.Contains(t, gotText, text)
			assert.NotContains(t, gotText, "secret")
		}
		check("POST", `{"ID": 7, "Answers": 1, "Level": 0.75}`, "", 200, `{"value":"7","outcome":"partial","level":0.75}`)
		check("GET", "", "", 405, "POST")
		check("POST", "", "", 400, "not a request in JSON")
		check("POST", `{"ID": "seven"}`, "", 400, "job.ID")
		check("POST", `{} {}`, "", 400, "not a request in JSON")
		check("POST", `{}`, "80", 400, "such as 80ms")
		check("POST", `{}`, "-1s", 400, "positive")
		check("POST", strings.Repeat(" ", 1<<20)+"{}", "", 413, "1048576 bytes")
		check("POST", `{"Fails": "panic"}`, "", 502, `{"outcome":"failed","level":0,"component":"work","error":"request failed at work"}`)
		check("POST", `{"Answers": 1, "Level": 0.1}`, "", 502, `"rejected"`)
		check("POST", `{"Takes": 1000000000}`, "80ms", 504, `"outcome":"expired","level":0,"component":"work"`)

		port.Fallback(func(spout.Root[job]) string { panic("a secret") })
		check("POST", `{"Fails": "error"}`, "", 502, "request failed at work")
		port.Fallback(func(spout.Root[job]) string { return "maybe" })
		check("POST", `{"Fails": "error"}`, "", 200, `{"value":"maybe","outcome":"failed","level":0,"component":"work","fallback":true}`)
		h.Drain()
		check("POST", `{}`, "", 503, `{"error":"the port takes no requests"}`)
	})
}

func TestTheHandlerTakesAnIdFromItsHeaderOrItsContext(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		port := startJobs(h).Fallback(func(missed spout.Root[job]) string { return missed.ID })
		for _, c := range []struct {
			own, id, follow string
			status          int
			text            string
		}{
			{"", "r-1", "true", 200, `"value":"r-1"`},
			{"mine", strings.Repeat("x", 300), "", 200, `"value":"mine"`},
			{"", strings.Repeat("x", spout.MaxID+1), "", 200, `"value":""`},
			{"", "\xff", "false", 200, `"value":""`},
			{"", strings.Repeat("x", spout.MaxID+1), "true", 400, "X-Request-Id: the id has 257 bytes; the limit is 256"},
			{"", "\xff", "true", 400, "UTF-8"},
			{"", "r-1", "yes", 400, "true or false"},
			{"", "", "true", 400, "needs an id"},
		} {
			r := httptest.NewRequestWithContext(service.WithID(t.Context(), c.own), http.MethodPost, "/", strings.NewReader(`{"Fails": "error"}`))
			r.Header.Set("X-Request-Id", c.id)
			r.Header.Set("Gale-Follow", c.follow)
			w := httptest.NewRecorder()
			port.Handler().ServeHTTP(w, r)
			assert.Equal(t, c.status, w.Code)
			assert.Contains(t, w.Body.String(), c.text)
		}
	})
}

func TestAnAnswerWithNoFormInJSON(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		var port *service.Port[float64, float64]
		h.Start(func(b *topology.Builder) {
			port = service.AddPort(b, "in", func(in topology.Stream[float64]) topology.Stream[float64] {
				return topology.AddBolt(b, "root", in.Shuffle(), bolt.Map(func(x float64) (float64, error) { return math.Sqrt(x), nil }))
			})
		})
		status, text := serve(port.Handler(), "POST", "-1", "")
		assert.Equal(t, 500, status)
		assert.Contains(t, text, "cannot be written as JSON")
	})
}

func TestAClientThatDisconnectsCancelsItsRoot(t *testing.T) {
	var port *service.Port[int, int]
	w := newWatched()
	run := localrun.Start(t, localrun.Patience, func(b *topology.Builder) { port = service.AddPort(b, "it", w.branch(b, "wait")) })
	server := httptest.NewServer(port.Handler())
	defer server.Close()

	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-w.started; cancel() }()
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, strings.NewReader("1"))
	require.NoError(t, err)
	_, err = server.Client().Do(r) //nolint:bodyclose // There is no response.
	require.ErrorIs(t, err, context.Canceled)
	<-w.ended
	require.NoError(t, run.Drain())
	assert.EqualValues(t, 1, run.Connector().Misses.Expired, "the port is charged, and not the bolt")
}

func FuzzHandler(f *testing.F) {
	f.Add(`"12"`, "")
	f.Add(`{"a": [`, "1h")
	f.Add(`null`, "1e9999s")
	port, stop := startParser()
	f.Cleanup(stop)
	f.Fuzz(func(t *testing.T, body, timeout string) {
		status, text := serve(port.Handler(), "POST", body, timeout)
		assert.Contains(t, []int{200, 400, 413, 502, 503, 504}, status, text)
		assert.Equal(t, status == 200, strings.HasPrefix(text, `{"value":`), text)
	})
}
