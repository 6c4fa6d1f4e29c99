package main

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/nimbus"
)

func TestMain(m *testing.M) {
	nimbus.RunIfWorker(buildWorker)
	if program.IsSelf() {
		main()
	}
	os.Exit(m.Run())
}

// The benchmark mostly waits, so it starts at once and goes on beside the other tests. It needs a
// process of its own for that, since tests on a fake clock cannot share one with its NATS client.
func TestChaosLeavesEveryRowRightAndThereOnce(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, program.Build(dir, "../gale"))
	// Unlike a pipe, a file lets it go on to stop its cluster even if this process is gone.
	progress, err := os.Create(filepath.Join(dir, "stderr"))
	require.NoError(t, err)
	var stdout strings.Builder
	cmd := program.Self(t, "chaos", "--faults", "4", "--busy", "500ms", "--rate", "500", "--epoch", "200ms", "--gale", filepath.Join(dir, "gale"), "--json")
	cmd.Stdout, cmd.Stderr = &stdout, progress
	require.NoError(t, errors.Join(cmd.Start(), progress.Close()))

	t.Parallel()
	err = cmd.Wait()
	stderr, readErr := os.ReadFile(progress.Name())
	require.NoError(t, errors.Join(err, readErr), "%s", stderr)
	r := decoded[chaosResult](t, stdout.String(), "faults", "wrong_results", "worst_recovery_s", "false_deaths")
	assert.Zero(t, r.Wrong, r.FirstWrong)
	assert.Positive(t, r.Events)
	assert.Positive(t, r.BusyGap)
	var struck []fault
	for _, took := range r.Recoveries {
		struck = append(struck, took.fault)
		assert.LessOrEqual(t, took.Seconds, map[bool]float64{true: r.Worst, false: r.WorstSilent}[took.Blow == killed])
	}
	assert.Subset(t, struck, allFaults[:3])
	if os.Getenv("GALE_NEED_NAMESPACES") != "" {
		assert.Contains(t, struck, fault{cutOff, theLeader})
	}
	assert.Contains(t, r.text(), "4 faults")
}

func TestTheSeedDecidesTheFaults(t *testing.T) {
	order := func(seed uint64) []fault {
		return drawFaults(20, rand.New(rand.NewPCG(seed, 0)), func(blow) bool { return true })
	}
	first := order(1)
	assert.Equal(t, first, order(1))
	assert.NotEqual(t, first, order(2))
}

func TestChaosNoticesEachKindOfWrongRow(t *testing.T) {
	const seed, events = 7, 3000
	var right []counted
	for n := range int64(events) {
		row := counted{Event: n + 1, Key: eventAt(seed, n+1).Key, Count: 1}
		for _, earlier := range right {
			if earlier.Key == row.Key {
				row.Count++
			}
		}
		right = append(right, row)
	}
	wrong, _ := compareCounts(right, seed, events)
	assert.Zero(t, wrong)

	for want, rows := range map[string][]counted{
		"event 1 has no row":      right[1:],
		"event 6 has another row": slices.Concat(right, right[5:6]),
		"should be":               slices.Concat(right[1:], []counted{{Event: 1, Key: right[0].Key, Count: 2}}),
		"was never published":     slices.Concat(right, []counted{{Event: events + 1}}),
	} {
		r := new(chaosResult)
		r.Wrong, r.FirstWrong = compareCounts(rows, seed, events)
		assert.Equal(t, 1, r.Wrong, want)
		assert.ErrorContains(t, r.wrong(), want)
	}
}
