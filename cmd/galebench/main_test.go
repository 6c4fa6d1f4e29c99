package main

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/bubble"
)

func galebench(ctx context.Context, args ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	status = execute(ctx, args, &out, &errs)
	return status, out.String(), errs.String()
}

// measured runs a benchmark with --json, checks that its document has the keys, and returns it.
func measured[R any](t *testing.T, command string, keys ...string) *R {
	t.Helper()
	status, stdout, stderr := galebench(t.Context(), append(strings.Fields(command), "--json")...)
	require.Zero(t, status, stderr)
	return decoded[R](t, stdout, keys...)
}

func decoded[R any](t *testing.T, stdout string, keys ...string) *R {
	t.Helper()
	var document map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(stdout), &document))
	for _, key := range keys {
		assert.Contains(t, document, key)
	}
	r := new(R)
	require.NoError(t, json.Unmarshal([]byte(stdout), r))
	return r
}

// onFakeClock runs a test of a benchmark whose bolts only wait, so that the machine's speed decides nothing.
func onFakeClock(t *testing.T, test func(*testing.T)) {
	before := passTime
	defer func() { passTime = before }()
	passTime = func(left time.Duration) { time.Sleep(min(left, longestNap)) }
	bubble.Test(t, test)
}

func TestWrongUsage(t *testing.T) {
	for command, want := range map[string]string{
		"nothing":                           `unknown command "nothing"`,
		"overload --fast":                   "unknown flag: --fast",
		"overload --calm 1ms":               "--calm is 1ms; choose from 500ms to 1h0m0s",
		"overload more":                     `unknown command "more"`,
		"budgets --roots 0":                 "--roots is 0; choose from 1 to 1000000",
		"budgets --step 0":                  "--step is 0s",
		"chaos --epoch 0":                   "--epoch is 0s",
		"timing --rate -1":                  "--rate is -1",
		"nexmark q1 q23":                    `there is no query "q23"`,
		"nexmark --events 0":                "--events is 0",
		"nexmark --workers 3":               "--workers is 3",
		"nexmark q3 --bare":                 "--bare compares only q1",
		"nexmark --dev --cluster f":         "leave out --dev or --cluster",
		"hops --dev --tcp":                  "leave out --tcp",
		"hops --rate 1000":                  "add --live",
		"hops --live --sustain --rate 1000": "leave out --rate or --sustain",
		"hops --live --rate 100":            "more than an hour",
		"latency --deadline 0":              "--deadline is 0s",
		"paper file":                        "--mobile is missing",
		"paper --mobile m":                  "name at least one file",
		"paper --mobile m f --rounds 0":     "--rounds is 0",
	} {
		status, stdout, stderr := galebench(t.Context(), strings.Fields(command)...)
		assert.Equal(t, 2, status, command)
		assert.Empty(t, stdout, command)
		assert.Contains(t, stderr, want, command)
	}
}

func TestAnInterruptedBenchmarkPrintsNoFigures(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, name := range []string{"budgets", "nexmark", "overload", "timing"} {
		status, stdout, stderr := galebench(ctx, name)
		assert.Equal(t, 1, status, name)
		assert.Empty(t, stdout, name)
		assert.Contains(t, stderr, "interrupted", name)
	}
}
