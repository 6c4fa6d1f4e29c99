package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/observe/history"
)

func FuzzParseSince(f *testing.F) {
	for _, text := range []string{"10m", "-1s", "0", "2026-01-02T15:04:05+01:00", "yesterday", "9999999h"} {
		f.Add(text)
	}
	now := time.Unix(2e9, 0)
	f.Fuzz(func(t *testing.T, text string) {
		at, err := parseSince(text, now)
		switch ago, notDuration := time.ParseDuration(text); {
		case err != nil:
			require.ErrorContains(t, err, "--since is")
		case notDuration == nil:
			require.Positive(t, ago)
			require.Equal(t, ago, now.Sub(at))
		case text != "":
			written, err := time.Parse(time.RFC3339, text)
			require.NoError(t, err)
			require.True(t, written.Equal(at))
		}
	})
}

func TestAnEventIsOneLineOfText(t *testing.T) {
	var out strings.Builder
	e := events{out: &out}
	require.NoError(t, e.print([]history.Event{{Seq: 9, Kind: history.WorkerDied, Topology: "p", Version: 2, Uncounted: []int{0}, Text: "\x1b[2J\nforged"}}))
	assert.Regexp(t, `^\S+ \S+  worker-died +p v2  \\x1b\[2J\\nforged; an unknown number of roots were lost\n$`, out.String())
	assert.EqualValues(t, 9, e.filter.After)
}
