//go:build unix

package gale

import (
	"bufio"
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// child is [stubborn] in a process of its own.
type child struct {
	t       *testing.T
	cmd     *exec.Cmd
	tempDir string
	stdout  bytes.Buffer
	stderr  *bufio.Scanner
}

func startChild(t *testing.T, args ...string) *child {
	c := &child{t: t, cmd: exec.CommandContext(t.Context(), os.Args[0], args...), tempDir: t.TempDir()}
	// The race detector would otherwise wait a second before it exits.
	c.cmd.Env = append(os.Environ(), childVariable+"=1", "TMPDIR="+c.tempDir, "GORACE=atexit_sleep_ms=0")
	c.cmd.Stdout = &c.stdout
	stderr, err := c.cmd.StderrPipe()
	require.NoError(t, err)
	c.stderr = bufio.NewScanner(stderr)
	require.NoError(t, c.cmd.Start())
	c.says("flowing")
	require.NotEmpty(t, filesIn(t, c.tempDir))
	return c
}

func (c *child) says(want string) {
	require.True(c.t, c.stderr.Scan(), "it ended before it said %q", want)
	require.Contains(c.t, c.stderr.Text(), want)
}

func (c *child) signal(s os.Signal, answer string) {
	require.NoError(c.t, c.cmd.Process.Signal(s))
	c.says(answer)
}

func (c *child) exits(status int) {
	assert.False(c.t, c.stderr.Scan(), c.stderr.Text())
	_ = c.cmd.Wait() // which only repeats the status
	assert.Equal(c.t, status, c.cmd.ProcessState.ExitCode())
	assert.Empty(c.t, filesIn(c.t, c.tempDir))
}

func TestFirstSignalDrains(t *testing.T) {
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		c := startChild(t, "--json")
		c.signal(s, "demo: draining")
		c.exits(exitDone)
		var r Report
		require.NoError(t, json.Unmarshal(c.stdout.Bytes(), &r))
		assert.True(t, r.Drained)
		assert.Positive(t, r.Outcomes.Complete)
		assert.Equal(t, r.Outcomes.Emitted, r.Outcomes.Complete)
	}
}

func TestSecondSignalExits(t *testing.T) {
	c := startChild(t, "--stuck")
	c.signal(os.Interrupt, "demo: draining")
	c.signal(os.Interrupt, "demo: interrupted")
	c.exits(exitError)
	assert.Empty(t, c.stdout.String())
}
