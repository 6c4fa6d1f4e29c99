//go:build unix

package gale

import (
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/testing/program"
)

// child is [stubborn] in a process of its own.
type child struct {
	*program.Process
	t       *testing.T
	tempDir string
	// heard counts the lines of standard error that have been checked.
	heard int
}

func startChild(t *testing.T, args ...string) *child {
	c := &child{t: t, tempDir: t.TempDir()}
	cmd := program.Self(t, args...)
	cmd.Env = append(cmd.Env, "TMPDIR="+c.tempDir)
	c.Process = program.Start(t, cmd)
	c.says("flowing")
	require.NotEmpty(t, filesIn(t, c.tempDir))
	return c
}

// says checks the next line of standard error.
func (c *child) says(want string) {
	program.Await(c.t, "it says "+want, func() bool { return c.Exited() || strings.Count(c.Stderr.String(), "\n") > c.heard })
	require.Contains(c.t, strings.Split(c.Stderr.String(), "\n")[c.heard], want)
	c.heard++
}

func (c *child) signal(s os.Signal, answer string) {
	c.Signal(s)
	c.says(answer)
}

func (c *child) exits(status int) {
	assert.Equal(c.t, []string{""}, strings.Split(c.Exits(status).Stderr, "\n")[c.heard:], "it says no more")
	assert.Empty(c.t, filesIn(c.t, c.tempDir))
}

func TestFirstSignalDrains(t *testing.T) {
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		c := startChild(t, "--json")
		c.signal(s, "demo: draining")
		c.exits(exit.Done)
		var r Report
		require.NoError(t, json.Unmarshal([]byte(c.Stdout.String()), &r))
		assert.True(t, r.Drained)
		assert.Positive(t, r.Outcomes.Complete)
		assert.Equal(t, r.Outcomes.Emitted, r.Outcomes.Complete)
	}
}

func TestSecondSignalExits(t *testing.T) {
	c := startChild(t, "--stuck")
	c.signal(os.Interrupt, "demo: draining")
	c.signal(os.Interrupt, "demo: interrupted")
	c.exits(exit.Error)
	assert.Empty(t, c.Stdout.String())
}
