//go:build unix

package e2e

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/testing/program"
)

// checkout is the module's folder, and programs the one that holds the programs that tests run.
var checkout, programs string

func TestMain(m *testing.M) {
	// The tests wait about half of the time, so two run for each CPU, unless -parallel is given.
	err := flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0)))
	if err == nil {
		checkout, err = filepath.Abs("../../..")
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

// builds holds what builds each real program, once it is needed.
var builds = map[string]func() error{
	"gale": build("cmd/gale"), "mobile": build("examples/mobile"),
	"probe": build("internal/testing/e2e/probe"), "echo": build("internal/testing/e2e/echo"), "shop": build("internal/testing/e2e/shop"),
	"tickets": build("internal/testing/e2e/tickets"),
}

func build(folder string) func() error {
	return sync.OnceValue(func() error {
		return errors.Join(listSources(), program.Build(programs, filepath.Join(checkout, folder)))
	})
}

// listSources tells go test's cache that the results depend on the sources.
var listSources = sync.OnceValue(func() error {
	return filepath.WalkDir(checkout, func(_ string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && strings.HasPrefix(d.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
})

// machine is a testbed of real processes.
type machine struct{ testing.TB }

// onThisMachine makes a test parallel, which also keeps it from running beside a simulated one.
func onThisMachine(t *testing.T) machine {
	t.Parallel()
	return machine{t}
}

// each runs a subtest, beside the others, on the same real cluster.
func (c cluster) each(t *testing.T, name string, test func(testbed, cluster)) {
	t.Run(name, func(t *testing.T) {
		m := onThisMachine(t)
		test(m, cluster{t: m, file: c.file})
	})
}

func (m machine) binary(name string) string {
	m.Helper()
	require.NoError(m, builds[name]())
	return filepath.Join(programs, name)
}

// start takes one of the built programs, or the program at an absolute path.
func (m machine) start(c invocation) *program.Process {
	m.Helper()
	path := c.program
	if !filepath.IsAbs(path) {
		path = m.binary(path)
	}
	cmd := exec.Command(path, c.args...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GALE_") }), c.env...)
	cmd.Dir = c.dir
	return program.Start(m, cmd)
}

func (m machine) signalWorker(pid int, s syscall.Signal) {
	m.Helper()
	require.Greater(m, pid, 1, "to kill(2), that is no single worker")
	require.NoError(m, syscall.Kill(pid, s))
}

// alive reports whether a process exists, and is no zombie that waits to be reaped.
func (machine) alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err == nil && bytes.Contains(stat, []byte(") Z ")) {
		return false
	}
	return syscall.Kill(pid, 0) == nil
}

func (machine) system() system.System { return system.Real }

var nodeAddresses atomic.Int64

// nodeAddress picks ports below those that the system hands out, so they stay free while the node is down.
func (m machine) nodeAddress() string {
	const first, ports, rows = 10_000, 4, 2000
	for range rows {
		port := first + ports*((os.Getpid()*61+int(nodeAddresses.Add(1)))%rows)
		free := true
		for i := range ports {
			l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port+i))
			free = err == nil && l.Close() == nil && free
		}
		if free {
			return fmt.Sprint("127.0.0.1:", port)
		}
	}
	m.Fatal("no ports are free")
	return ""
}
