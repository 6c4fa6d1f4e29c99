//go:build unix

package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// piped starts the program on standard input. A long write returns only once it has read most of it.
func piped(t *testing.T, args ...string) (*process, io.WriteCloser) {
	p := mobile(t, append(args, "-")...)
	stdin, err := p.StdinPipe()
	require.NoError(t, err)
	p.start(t)
	return p, stdin
}

func write(t *testing.T, w io.Writer, lines ...string) {
	_, err := io.WriteString(w, strings.Join(lines, ""))
	require.NoError(t, err)
}

func TestAStallChangesNoAnswer(t *testing.T) {
	t.Parallel()
	lines, want := generate(30_000, 300, 10)
	for range 5 { // by chance, no root may be in flight
		p, stdin := piped(t, "--json")
		write(t, stdin, lines[:25_000]...)
		p.running.Signal(syscall.SIGSTOP)
		time.Sleep(3 * time.Second)
		p.running.Signal(syscall.SIGCONT)
		write(t, stdin, lines[25_000:]...)
		require.NoError(t, stdin.Close())

		got := p.exits(t, 0).printed(t)
		assertAnswer(t, want, got)
		require.Equal(t, got.Outcomes.Emitted, got.Outcomes.Complete+got.Outcomes.Late)
		if got.Outcomes.Late > 0 && got.Latency["max"] > 2900 {
			return
		}
	}
	t.Error("no root ended late")
}

func TestAnInterruptDrains(t *testing.T) {
	t.Parallel()
	lines, want := generate(2000, 300, 10)
	interrupted := func(args ...string) *process {
		p, stdin := piped(t, args...)
		write(t, stdin, lines...)
		write(t, stdin, strings.Repeat(strings.Repeat(" ", 1023)+"\n", 2048)) // pushes the rows through every buffer
		write(t, stdin, "2013-11-01,7,39,,,,,12")                             // may yet go on, so it is no row
		p.running.Signal(os.Interrupt)
		return p.exits(t, 0)
	}
	got := interrupted("--json").printed(t)
	assertAnswer(t, want, got)
	assert.True(t, got.Drained)
	assert.Contains(t, interrupted().stdout.String(), "only the first 2,000 rows")
}

func TestANamedPipeIsReadOnce(t *testing.T) {
	t.Parallel()
	lines, want := generate(100, 10, 10)
	path := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	written := make(chan error, 1)
	go func() { written <- os.WriteFile(path, []byte(strings.Join(lines, "")), 0o600) }()
	assertAnswer(t, want, mobile(t, path, "--json").exits(t, 0).printed(t))
	assert.NoError(t, <-written)
}
