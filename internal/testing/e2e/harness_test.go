//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/testing/program"
)

// testbed is a test, with the place where its processes run. See [simulated] and [onThisMachine].
type testbed interface {
	testing.TB
	// start starts a process, which ends with the test at the latest.
	start(c invocation) *program.Process
	// binary returns the path of a program's binary.
	binary(name string) string
	// signalWorker signals a worker of the test's own cluster.
	signalWorker(pid int, s syscall.Signal)
	alive(pid int) bool
	// nodeAddress returns a loopback address from which the four ports of a nimbus node are free.
	nodeAddress() string
	// system is the test's own way to the network.
	system() system.System
}

// invocation is a program's name, with what it is given.
type invocation struct {
	program   string
	args, env []string
	dir       string
}

func command(program string, args ...string) invocation {
	return invocation{program: program, args: args}
}

// run runs a command to its end.
func run(t testbed, c invocation) program.Result {
	t.Helper()
	return t.start(c).Wait()
}

// succeed runs a command, which must exit with 0, and returns its standard output.
func succeed(t testbed, c invocation) string {
	t.Helper()
	return t.start(c).Exits(0).Stdout
}

func awaitGone(t testbed, pids ...int) {
	t.Helper()
	program.Await(t, fmt.Sprint(pids, " are gone"), func() bool { return !slices.ContainsFunc(pids, t.alive) })
}

func fromJSON[T any](t testing.TB, text string) (v T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &v), text)
	return v
}

// fileWith writes a file at a path below dir, and returns its whole path.
func fileWith(t testing.TB, dir, path, text string) string {
	path = filepath.Join(dir, path)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func textOf(t testing.TB, path ...string) string {
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}
