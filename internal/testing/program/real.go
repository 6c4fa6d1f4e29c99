package program

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Start starts a real process, whose output it takes over. If that outlasts the test, it is killed.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := Watch(t, fmt.Sprintf("%s %q", filepath.Base(cmd.Path), cmd.Args[1:]), func(stdout, stderr *Output) Handle {
		cmd.Stdout, cmd.Stderr = stdout, stderr
		require.NoError(t, cmd.Start())
		return child{cmd}
	})
	t.Cleanup(func() {
		if !p.Exited() {
			p.Kill()
		}
	})
	return p
}

type child struct{ cmd *exec.Cmd }

func (c child) Signal(s os.Signal) error {
	if err := c.cmd.Process.Signal(s); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

func (c child) Wait() int {
	_ = c.cmd.Wait() // which only repeats the status
	return c.cmd.ProcessState.ExitCode()
}

const asMain = "GALE_TEST_AS_MAIN"

// Self returns a command that runs the test binary again, with [IsSelf] true. So a package's own main
// function needs no build, and runs under the race detector if its tests do.
func Self(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.Command(self, args...)
	// The race detector would otherwise wait a second before it exits.
	cmd.Env = append(os.Environ(), asMain+"=1", "GORACE=atexit_sleep_ms=0")
	return cmd
}

// IsSelf reports whether this process is a command from [Self]. TestMain then calls main.
func IsSelf() bool { return os.Getenv(asMain) != "" }
