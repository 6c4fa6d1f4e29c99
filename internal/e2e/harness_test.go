//go:build unix

package e2e

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/programtest"
)

// patience is how long a test waits for something that must happen.
const patience = 2 * time.Minute

// checkout is the module's folder, and programs the one that holds the programs that tests run.
var checkout, programs string

func TestMain(m *testing.M) {
	// The tests wait about half of the time, so two run for each CPU, unless -parallel is given.
	err := flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0)))
	if err == nil {
		checkout, err = filepath.Abs("../..")
	}
	if err == nil {
		programs, err = os.MkdirTemp("", "gale-e2e-")
	}
	if err != nil {
		panic(err)
	}
	m.Run()
	if err := os.RemoveAll(programs); err != nil {
		panic(err)
	}
}

var buildPrograms = sync.OnceValue(func() error {
	// Listing the sources tells go test's cache that the results depend on them.
	err := filepath.WalkDir(checkout, func(_ string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && strings.HasPrefix(d.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
	if err != nil {
		return err
	}
	return programtest.Install(programs,
		"cmd/gale", "examples/mobile", "examples/stories", "internal/e2e/probe", "internal/e2e/ranks", "internal/e2e/tally")
})

// command returns a command of one of those programs, or of the program at an absolute path. The
// caller may set its Dir and add to its Env.
func command(t testing.TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	require.NoError(t, buildPrograms())
	if !filepath.IsAbs(program) {
		program = filepath.Join(programs, program)
	}
	cmd := exec.Command(program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GALE_") })
	return cmd
}

// process is one that a test has started. If it outlasts the test, it is stopped.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

// output is what a process has written so far.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// result is how a process ended. Its status is -1 after a signal.
type result struct {
	stdout, stderr string
	status         int
}

// start starts cmd. If the test fails, its standard error is logged.
func start(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	require.NoError(t, cmd.Start())
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // the status is in cmd.ProcessState
	}()
	t.Cleanup(func() {
		p.kill()
		if text := p.stderr.String(); t.Failed() && text != "" {
			t.Logf("%s %q:\n%s", filepath.Base(cmd.Path), cmd.Args[1:], text)
		}
	})
	return p
}

// run runs cmd to its end.
func run(t testing.TB, cmd *exec.Cmd) result {
	t.Helper()
	return start(t, cmd).wait()
}

// succeed runs cmd, which must exit with 0, and returns its standard output.
func succeed(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	r := run(t, cmd)
	require.Zero(t, r.status, r.stderr)
	return r.stdout
}

func (p *process) signal(s os.Signal) {
	if err := p.cmd.Process.Signal(s); !errors.Is(err, os.ErrProcessDone) {
		require.NoError(p.t, err)
	}
}

func (p *process) wait() result {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatalf("%q does not exit", p.cmd.Args)
	}
	return result{stdout: p.stdout.String(), stderr: p.stderr.String(), status: p.cmd.ProcessState.ExitCode()}
}

// stop sends SIGTERM, and waits.
func (p *process) stop() result {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	return p.wait()
}

// kill sends SIGKILL, and waits.
func (p *process) kill() {
	p.t.Helper()
	p.signal(syscall.SIGKILL)
	p.wait()
}

// await waits until done, which runs on the test's goroutine, and logs how long that took.
func await(t testing.TB, what string, done func() bool) {
	t.Helper()
	began := time.Now()
	for asked := began; !done(); asked = time.Now() {
		require.Less(t, time.Since(began), patience, "waiting until %s", what)
		// Some questions start a process, and asking them must not take the CPU from what is awaited.
		time.Sleep(min(50*time.Millisecond+4*time.Since(asked), control.Period))
	}
	t.Logf("%s after %v", what, time.Since(began).Round(time.Millisecond))
}

// alive reports whether a process exists, and is no zombie that waits to be reaped.
func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err == nil && bytes.Contains(stat, []byte(") Z ")) {
		return false
	}
	return syscall.Kill(pid, 0) == nil
}

// signalWorker signals a worker of the test's own cluster.
func signalWorker(t testing.TB, pid int, s syscall.Signal) {
	t.Helper()
	require.Greater(t, pid, 1, "to kill(2), that is no single worker")
	require.NoError(t, syscall.Kill(pid, s))
}
