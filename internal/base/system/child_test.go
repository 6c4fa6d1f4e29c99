//go:build unix

package system

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func shell(ctx context.Context, t *testing.T, script string, input []byte) (state, output string) {
	var written strings.Builder
	c := Child{
		Path: "/bin/sh", Args: []string{"sh", "-c", script}, Input: input, Grace: time.Second / 2, Output: &written,
		Started: func(pid int) { assert.Positive(t, pid) },
	}
	ended, err := Real.Run(ctx, &c)
	require.NoError(t, err)
	return ended, written.String()
}

func TestAChildsOutputAndStatusAreKept(t *testing.T) {
	state, output := shell(t.Context(), t, `read line; echo "$line"; echo err >&2; exit 3`, []byte("ticket\n"))
	assert.Equal(t, []string{"exit status 3", "ticket\nerr\n"}, []string{state, output})
}

func TestAChildThatIgnoresItsLifelineIsKilled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	state, _ := shell(ctx, t, "sleep 600", make([]byte, 1<<20))
	assert.Equal(t, "signal: killed", state)
}

func TestAChildNeedNotReadItsInput(t *testing.T) {
	state, _ := shell(t.Context(), t, "sleep 600 & exit 0", make([]byte, 1<<20))
	assert.Equal(t, "exit status 0", state)
}
