package world

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/gale-stream/gale/internal/base/system"
)

// A Program is the main function of a process. It returns the exit status, and must return soon after
// the process's context has ended.
type Program func(*Process) int

// ErrDead is the error of whatever a dead process still tries to do.
var ErrDead = errors.New("the process is dead")

const (
	firstPID = 100
	// killed is the status of a process that a signal has ended.
	killed = -1
)

// Command describes a process.
type Command struct {
	Machine string
	// Args start with the name under which the program was installed.
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Disk, if set, is a folder that the process keeps. It is left as it was at the moment of a kill.
	Disk string
}

// Process is a running program. It is the program's [system.System].
type Process struct {
	Command
	w           *World
	pid         int
	parent      *Process
	signals     chan os.Signal
	ctx         context.Context
	cancel      context.CancelFunc
	interrupted atomic.Bool
	// gone is closed once the program has returned, and its disk is ready for another.
	gone chan struct{}

	// The rest is guarded by the world's lock.
	status int
	conns  map[*conn]struct{}
	thawed chan struct{}  // nil unless it is frozen
	image  string         // a copy of the disk, from the kill
	nats   *server.Server // the latest that it has started
}

var _ system.System = (*Process)(nil)

// Start starts a process.
func (w *World) Start(c Command) *Process { return w.start(c, nil) }

func (w *World) start(c Command, parent *Process) *Process {
	w.mu.Lock()
	defer w.mu.Unlock()
	p := &Process{
		Command: c, w: w, pid: firstPID + len(w.processes), parent: parent,
		signals: make(chan os.Signal, 2), gone: make(chan struct{}), conns: map[*conn]struct{}{},
	}
	p.Stdout, p.Stderr = output{p, c.Stdout}, output{p, c.Stderr}
	p.ctx, p.cancel = context.WithCancel(system.With(context.Background(), p))
	w.processes = append(w.processes, p)
	program := w.programs[c.Args[0]]
	if parent != nil && parent.dead() {
		p.die(killed)
	}
	w.running.Go(func() {
		defer close(p.gone)
		defer p.restoreDisk()
		status := program(p)
		_ = p.Proceed() // a frozen process does not exit
		p.Exit(status)
	})
	return p
}

// Host returns a process on a machine that runs no program, for a test to act as.
func (w *World) Host(machine string) *Process {
	w.Install("idle", func(p *Process) int { <-p.ctx.Done(); return 0 })
	return w.Start(Command{Machine: machine, Args: []string{"idle"}})
}

// Process returns the process that has, or had, a pid.
func (w *World) Process(pid int) *Process {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.processes[pid-firstPID]
}

// PID returns the process's id.
func (p *Process) PID() int { return p.pid }

// Context carries the process's system, and ends when the process does.
func (p *Process) Context() context.Context { return p.ctx }

// Signals receives those that a process can catch.
func (p *Process) Signals() <-chan os.Signal { return p.signals }

// Children returns the children that are alive.
func (p *Process) Children() []*Process {
	p.w.mu.Lock()
	defer p.w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.w.processes), func(c *Process) bool { return c.parent != p || c.dead() })
}

// Alive reports whether the process has neither exited nor been killed.
func (p *Process) Alive() bool { return !p.dead() }

// Gone reports whether [Process.Wait] would return at once.
func (p *Process) Gone() bool {
	select {
	case <-p.gone:
		return true
	default:
		return false
	}
}

// Interrupted reports whether [Process.Interrupt] has been called.
func (p *Process) Interrupted() bool { return p.interrupted.Load() }

func (p *Process) dead() bool { return p.ctx.Err() != nil }

// Proceed waits while the process is frozen, and returns [ErrDead] if it is dead. User code calls it
// before it acts on anything outside the process.
func (p *Process) Proceed() error {
	p.w.mu.Lock()
	thawed := p.thawed
	p.w.mu.Unlock()
	if thawed != nil {
		<-thawed
	}
	if p.dead() {
		return ErrDead
	}
	return nil
}

// Exit ends the process. Its goroutines run on, unseen, until its program returns.
func (p *Process) Exit(status int) {
	p.w.mu.Lock()
	defer p.w.mu.Unlock()
	p.die(status)
}

// Wait returns the exit status once the program has returned. It is -1 after a kill.
func (p *Process) Wait() int {
	<-p.gone
	return p.status
}

// Interrupt sends a signal that the process can catch.
func (p *Process) Interrupt() {
	p.interrupted.Store(true)
	select {
	case p.signals <- syscall.SIGTERM:
	default:
	}
}

// Kill ends the process and its children. Only the test's own goroutine may call it, as with Freeze and Thaw.
func (p *Process) Kill() {
	p.w.change(func() {
		if !p.dead() {
			p.imageDisk()
		}
		p.die(killed)
	})
}

// Freeze stops the process as SIGSTOP does, but for its timers. Its children run on.
func (p *Process) Freeze() {
	p.w.change(func() {
		if p.thawed == nil && !p.dead() {
			p.thawed = make(chan struct{})
		}
	})
}

// Thaw lets a frozen process go on.
func (p *Process) Thaw() { p.w.change(p.thaw) }

func (p *Process) thaw() {
	if p.thawed != nil {
		close(p.thawed)
		p.thawed = nil
	}
}

func (p *Process) die(status int) {
	if p.dead() {
		return
	}
	p.status = status
	p.cancel()
	for c := range p.conns {
		if p.thawed != nil { // which has sent none of what its goroutines have written since
			c.out.segments = nil
		}
		c.hangUp()
		c.out.wake()
	}
	p.thaw()
	for _, l := range p.w.listeners {
		if l.owner == p {
			l.unbind()
		}
	}
	for _, child := range p.w.processes {
		if child.parent == p {
			child.die(killed)
		}
	}
}

// Run runs the program that a binary from [World.Install] stands for.
func (p *Process) Run(ctx context.Context, c *system.Child) (string, error) {
	name, err := programIn(c.Path)
	if err != nil {
		return "", err
	}
	lifeline, cut := io.Pipe()
	child := p.w.start(Command{
		Machine: p.Machine, Args: append([]string{name}, c.Args[1:]...),
		Stdin: io.MultiReader(bytes.NewReader(c.Input), lifeline), Stdout: c.Output, Stderr: c.Output,
	}, p)
	c.Started(child.pid)
	select {
	case <-child.ctx.Done():
	case <-ctx.Done():
	}
	_ = p.Proceed() // a frozen process stops no child
	_ = cut.Close() // which cannot fail
	select {
	case <-child.ctx.Done():
	case <-time.After(c.Grace):
	}
	if child.Exit(killed); child.status == killed {
		return "signal: killed", nil
	}
	return fmt.Sprint("exit status ", child.status), nil
}

// output is a process's standard output or error. What it writes once it is dead is lost.
type output struct {
	p  *Process
	to io.Writer
}

func (o output) Write(text []byte) (int, error) {
	if o.to == nil || o.p.dead() {
		return len(text), nil
	}
	return o.to.Write(text)
}
