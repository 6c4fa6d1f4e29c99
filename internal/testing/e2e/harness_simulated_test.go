//go:build unix

package e2e

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/testing/apps"
	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/internal/testing/world"
	"github.com/gale-stream/gale/nimbus"
)

// home is the machine of every simulated process that advertises no address.
const home = "127.0.0.1"

// simulation is a testbed in a [world.World].
type simulation struct {
	testing.TB
	world *world.World
	// self is the process that the test acts as.
	self *world.Process
	// binaries holds the path of each app's.
	binaries map[string]string
	nodes    int
}

// simulated runs a test on the fake clock. The test may not be parallel, and can have no subtests.
func simulated(t *testing.T, test func(*simulation)) {
	world.Run(t, 1, func(t *testing.T, w *world.World) {
		s := &simulation{TB: t, world: w, self: w.Host(home), binaries: map[string]string{}}
		w.Install("gale", world.Gale)
		for name, app := range map[string]func(*world.Process) gale.App{
			"probe":   func(p *world.Process) gale.App { return apps.Probe(p, p.Stderr) },
			"tally":   func(p *world.Process) gale.App { return apps.Tally(p) },
			"ranks":   func(*world.Process) gale.App { return apps.Ranks() },
			"stages":  func(*world.Process) gale.App { return apps.Stages() },
			"echo":    func(*world.Process) gale.App { return apps.Echo() },
			"tickets": func(p *world.Process) gale.App { return apps.Tickets(p.Context()) },
		} {
			s.binaries[name] = w.Install(name, func(p *world.Process) int { return app(p).Run(p.Context(), p.Args[1:], p.Stdout, p.Stderr) })
		}
		test(s)
	})
}

func (s *simulation) TempDir() string { return s.world.TempDir() }

func (s *simulation) binary(name string) string { return s.binaries[name] }

// start passes as flags what a real process finds by itself: its own binary, and the GALE_ variables.
// They go before the test's own flags, which so override them.
func (s *simulation) start(c invocation) *program.Process {
	s.Helper()
	require.Empty(s, c.dir, "simulated processes share the test's working directory")
	args := []string{c.program, c.args[0]}
	if binary, isApp := s.binaries[c.program]; isApp {
		args = append(args, "--binary", binary)
	}
	for _, variable := range c.env {
		name, value, _ := strings.Cut(strings.TrimPrefix(variable, "GALE_"), "=")
		args = append(args, "--"+strings.ToLower(name)+"="+value)
	}
	cmd := world.Command{Machine: home, Args: append(args, c.args[1:]...), Disk: c.flag("--dir")}
	if host, _, err := net.SplitHostPort(c.flag("--advertise", "--listen")); err == nil {
		cmd.Machine = host
	}
	return program.Watch(s, fmt.Sprintf("%s %q", c.program, c.args), func(stdout, stderr *program.Output) program.Handle {
		cmd.Stdout, cmd.Stderr = stdout, stderr
		return simulatedProcess{s.world.Start(cmd)}
	})
}

// flag returns the value of the first of the flags that is given, or "".
func (c invocation) flag(names ...string) string {
	for _, name := range names {
		if i := slices.Index(c.args, name); i >= 0 {
			return c.args[i+1]
		}
	}
	return ""
}

type simulatedProcess struct{ *world.Process }

func (p simulatedProcess) Signal(s os.Signal) error {
	switch s {
	case syscall.SIGINT, syscall.SIGTERM:
		p.Interrupt()
	case syscall.SIGKILL:
		p.Kill()
	case syscall.SIGSTOP:
		p.Freeze()
	case syscall.SIGCONT:
		p.Thaw()
	default:
		return fmt.Errorf("the signal %q is not simulated", s)
	}
	return nil
}

func (s *simulation) signalWorker(pid int, signal syscall.Signal) {
	s.Helper()
	require.True(s, s.alive(pid), "the worker %d is gone", pid)
	require.NoError(s, simulatedProcess{s.world.Process(pid)}.Signal(signal))
}

func (s *simulation) alive(pid int) bool { return s.world.Process(pid).Alive() }

func (s *simulation) system() system.System { return s.self }

// nodeAddress returns an address on a new machine.
func (s *simulation) nodeAddress() string {
	s.nodes++
	return fmt.Sprintf("127.0.0.%d:%d", 1+s.nodes, nimbus.DefaultPort)
}
