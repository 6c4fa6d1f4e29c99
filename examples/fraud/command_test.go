package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
)

// run runs the program. The end of ctx is an interrupt.
func run(ctx context.Context, stdout io.Writer, args ...string) (status int, stderr string) {
	c, said := &command{stopMocks: func() {}}, new(strings.Builder)
	status = c.app().Run(ctx, args, stdout, said)
	c.stopMocks()
	return status, said.String()
}

func TestEverySyntheticPaymentGetsOneVerdictOverHTTP(t *testing.T) {
	var out strings.Builder
	status, stderr := run(t.Context(), &out, "--payments", "200", "--json")
	require.Zero(t, status, stderr)

	var doc document
	require.NoError(t, json.Unmarshal([]byte(out.String()), &doc))
	assert.True(t, doc.Synthetic)
	assert.Equal(t, 200, doc.All.Answers)
	assert.Positive(t, doc.Fallback.Answers, "some payments hang all signals")
	assert.EqualValues(t, 200, doc.Outcomes.Emitted)
	assert.EqualValues(t, doc.Outcomes.Complete+doc.Outcomes.Partial, doc.Full.Answers, "callers see what the ledger counts")
	for _, c := range doc.Components {
		assert.Zero(t, c.Misses.Failed, "%s failed: %q", c.Name, c.Errors)
	}
}

// serve starts the service. Its stop interrupts it, and its wait returns the rest of the output.
func serve(t *testing.T) (address string, stop func(), wait func() string) {
	ctx, stop := context.WithCancel(t.Context())
	r, w := io.Pipe()
	go func() {
		status, stderr := run(ctx, w, "--serve")
		assert.Zero(t, status, stderr)
		assert.NoError(t, w.Close())
	}()
	out := bufio.NewReader(r)
	wait = func() string {
		rest, _ := io.ReadAll(out)
		return string(rest)
	}
	t.Cleanup(func() { wait() })
	line, err := out.ReadString('\n')
	require.NoError(t, err)
	require.Regexp(t, `^Serving http://127\.0\.0\.1:\d+/check\n$`, line)
	return strings.Split(line, "/")[2], stop, wait
}

// No mock hangs on this payment. With a long time limit, it is complete on any machine.
const (
	goodPayment = `{"card": 42, "cents": 1999}`
	goodAnswer  = `{"value": {"approved": true}, "outcome": "complete", "level": 1}`
)

func readBody(t *testing.T, response *http.Response) string {
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}

func TestTheServiceAnswersRefusesAndCounts(t *testing.T) {
	address, _, _ := serve(t)
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	send := func(method, path, limit, body string) (int, string) {
		request, err := http.NewRequestWithContext(t.Context(), method, "http://"+address+path, strings.NewReader(body))
		require.NoError(t, err)
		request.Header.Set("Gale-Timeout", limit)
		response, err := client.Do(request)
		require.NoError(t, err)
		defer func() { assert.NoError(t, response.Body.Close()) }()
		return response.StatusCode, readBody(t, response)
	}

	_, body := send("POST", "/check", "30s", goodPayment)
	assert.JSONEq(t, goodAnswer, body)

	status, body := send("POST", "/check", "1ms", `{"card": 42, "cents": 9999}`)
	assert.Equal(t, http.StatusOK, status)
	assert.Contains(t, body, `"fallback":true`)
	assert.Contains(t, body, "too large to approve unchecked")

	for _, bad := range []string{``, `null`, `{}`, `{"card": 42}`, `{"card": 42, "cents": -1}`, `{"card": 42, "cents": 1e10}`} {
		status, _ := send("POST", "/check", "30s", bad)
		assert.Equal(t, http.StatusBadRequest, status, bad)
	}

	const counted = `gale_roots_total{outcome="complete",topology="fraud"} 1`
	for began := time.Now(); !strings.Contains(body, counted); time.Sleep(10 * ms) { // the figures lag a little
		require.Less(t, time.Since(began), time.Minute, body)
		_, body = send("GET", "/metrics", "", "")
	}
}

func TestAnInterruptDropsNoRequestInProgress(t *testing.T) {
	address, stop, wait := serve(t)
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	defer func() { assert.NoError(t, conn.Close()) }()
	responses := bufio.NewReader(conn)
	next := func() string {
		response, err := http.ReadResponse(responses, nil)
		require.NoError(t, err)
		defer func() { assert.NoError(t, response.Body.Close()) }()
		return readBody(t, response)
	}

	fmt.Fprintf(conn, "POST /check HTTP/1.1\r\nHost: fraud\r\nGale-Timeout: 30s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", len(goodPayment))
	next() // the handler asks for the body
	stop()
	require.Eventually(t, func() bool {
		other, err := net.Dial("tcp", address)
		return err != nil || other.Close() != nil
	}, time.Minute, ms, "it stops listening")

	fmt.Fprint(conn, goodPayment)
	assert.JSONEq(t, goodAnswer, next())
	assert.Contains(t, wait(), "Level 100")
}

func TestWrongFlagsAreRefused(t *testing.T) {
	for _, flag := range []string{"--payments=0", "--payments=1000001", "--rate=0", "--rate=1000001", "--port=-1", "--port=65536"} {
		status, stderr := run(t.Context(), io.Discard, flag)
		name, _, _ := strings.Cut(flag, "=")
		assert.Equal(t, 2, status, flag)
		assert.Contains(t, stderr, name+" must be from")
	}
}

func TestTheSummaryCountsOverdueAnswers(t *testing.T) {
	d := &demo{answers: []answer{
		{Value: verdict{Approved: true}, after: 10 * ms},
		{after: deadline},
		{Fallback: true, Outcome: "expired", Component: "model", after: deadline + 100*time.Microsecond},
	}}
	report := new(gale.Report)
	report.Outcomes.Emitted = 3
	var out strings.Builder
	require.NoError(t, d.print(&out, report, false))
	summary, _, found := strings.Cut(out.String(), "Level")
	assert.True(t, found, "the report follows")
	assert.Equal(t, `Answered 3 of 3 synthetic payments, 1 of them after more than 50 ms.

Verdict    Answers  Declined       p50       p90       p99       max  Over 50 ms
full             2         1   10.0 ms   50.0 ms   50.0 ms   50.0 ms           0
fallback         1         1   50.1 ms   50.1 ms   50.1 ms   50.1 ms           1
all              3         2   50.0 ms   50.1 ms   50.1 ms   50.1 ms           1

Fallbacks
        1 expired at model

`, summary)
}
