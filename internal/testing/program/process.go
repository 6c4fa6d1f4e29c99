// Package program is the harness for tests that run programs: it builds them, starts them as
// processes, keeps their output, and waits for them. A process may be real or simulated.
package program

import (
	"bytes"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience is how long a test waits for something that must happen.
const Patience = 2 * time.Minute

// Handle controls a process that has been started.
type Handle interface {
	// Signal does nothing to a process that has ended.
	Signal(s os.Signal) error
	// Wait returns the exit status, once all output is written.
	Wait() int
}

// Process is one that a test has started.
type Process struct {
	Stdout, Stderr Output

	t      testing.TB
	name   string
	handle Handle
	exited chan struct{}
	status int // set before exited is closed
}

// Result is how a process ended. Its status is -1 after a signal.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Watch calls start, which starts a process that writes to the two outputs. If the test fails, the
// process's standard error is logged under its name.
func Watch(t testing.TB, name string, start func(stdout, stderr *Output) Handle) *Process {
	t.Helper()
	p := &Process{t: t, name: name, exited: make(chan struct{})}
	p.handle = start(&p.Stdout, &p.Stderr)
	go func() {
		defer close(p.exited)
		p.status = p.handle.Wait()
	}()
	t.Cleanup(func() {
		if text := p.Stderr.String(); t.Failed() && text != "" {
			t.Logf("%s:\n%s", name, text)
		}
	})
	return p
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(s os.Signal) {
	p.t.Helper()
	require.NoError(p.t, p.handle.Signal(s))
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("%s does not exit", p.name)
	}
	return Result{Stdout: p.Stdout.String(), Stderr: p.Stderr.String(), Status: p.status}
}

// Exits waits for the process, which must end with the status.
func (p *Process) Exits(status int) Result {
	p.t.Helper()
	r := p.Wait()
	require.Equal(p.t, status, r.Status, "the exit status of %s", p.name)
	return r
}

// Stop sends SIGTERM, and waits.
func (p *Process) Stop() Result {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Kill sends SIGKILL, and waits.
func (p *Process) Kill() {
	p.t.Helper()
	p.Signal(os.Kill)
	p.Wait()
}

// Output is what a process has written so far. It is safe for concurrent use.
type Output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
