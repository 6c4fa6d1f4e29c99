// Package world simulates machines, their processes and the network between them, on the fake clock of
// [testing/synctest]. The processes run Gale's real code as goroutines, each with a [system.System] of
// its own, and a test can kill them, freeze them, and cut or degrade their links.
//
// A fake clock advances only while no goroutine waits on a mutex, and NATS holds mutexes while it
// writes and while it connects. So a write never blocks, a handshake takes no time, and a dial that
// would get no answer is refused at once.
//
// Go cannot stop a goroutine. So a process that is frozen or dead is cut off from the network, and its
// user code is expected to call [Process.Proceed], but its timers still run.
package world

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/bubble"
)

// World is a set of machines. A machine is a host name or an IP address, and exists once it is named.
type World struct {
	t    *testing.T
	root string

	mu        sync.Mutex // guards the rest, and all processes and connections
	random    *rand.Rand
	latency   time.Duration
	programs  map[string]Program
	processes []*Process // by pid, from firstPID
	listeners map[endpoint]*listener
	pipes     map[*pipe]struct{}
	links     map[route]Link
	delays    map[string]time.Duration // by machine
	fullDisks map[string]bool          // by machine
	running   sync.WaitGroup
}

// Run calls test with an empty world, and afterwards kills what still runs in it. The seed decides
// what a lossy link loses. No other test that uses NATS may run in the process meanwhile.
func Run(t *testing.T, seed uint64, test func(*testing.T, *World)) {
	t.Helper()
	defer watchClock(t.Name())()
	root := memoryDir(t)
	bubble.Test(t, func(t *testing.T) {
		w := &World{
			t: t, root: root, random: rand.New(rand.NewPCG(seed, 0)), latency: 200 * time.Microsecond,
			programs: map[string]Program{}, listeners: map[endpoint]*listener{}, pipes: map[*pipe]struct{}{}, links: map[route]Link{},
			fullDisks: map[string]bool{}, delays: map[string]time.Duration{},
		}
		t.Cleanup(w.end)
		test(t, w)
	})
}

func (w *World) end() {
	w.mu.Lock()
	for _, p := range w.processes {
		p.die(killed)
	}
	w.mu.Unlock()
	w.running.Wait()
}

// TempDir returns a new folder that ends with the world.
func (w *World) TempDir() string {
	dir, err := os.MkdirTemp(w.root, "")
	require.NoError(w.t, err)
	return dir
}

// memoryDir returns a folder in memory if the machine has such a file system. On a disk, waiting for
// the daemons' syncs would take most of the time.
func memoryDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "gale-world-") //nolint:usetesting // t.TempDir cannot be told where.
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	return dir
}

// watchClock crashes the process, with all stacks, unless stop is called in time. A bubble whose clock
// cannot advance would otherwise hang until go test's own time-out.
func watchClock(name string) (stop func() bool) {
	const limit = 4 * time.Minute
	return time.AfterFunc(limit, func() {
		debug.SetTraceback("all")
		panic(fmt.Sprintf("%s has taken %v; look for a goroutine in sync.Mutex.Lock, and for who holds that while it waits", name, limit))
	}).Stop
}
