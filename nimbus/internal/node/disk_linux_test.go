package node

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/roster"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/wire/broker"
)

// ownMounts runs the test again in a process with a mount namespace of its own, and reports whether this is that
// process. If it cannot, it skips the test, or fails it if GALE_NEED_NAMESPACES is set.
func ownMounts(t *testing.T) bool {
	const inside = "GALE_TEST_OWN_MOUNTS"
	if os.Getenv(inside) != "" {
		return true
	}
	t.Parallel()
	var output bytes.Buffer
	again := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=5m")
	again.Env, again.Stdout, again.Stderr = append(os.Environ(), inside+"=1"), &output, &output
	again.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if err := again.Start(); err != nil {
		require.Empty(t, os.Getenv("GALE_NEED_NAMESPACES"), "GALE_NEED_NAMESPACES is set: %v", err)
		t.Skip("a mount namespace needs root: ", err)
	}
	require.NoError(t, again.Wait(), &output)
	return false
}

// onSmallDisks has a test's nodes keep their folders on file systems that can really fill up.
func onSmallDisks(t rig, configs []Config) {
	for _, cfg := range configs {
		require.NoError(t, syscall.Mount("none", cfg.Dir, "tmpfs", 0, "size=48m,mode=700"))
		t.Cleanup(func() { assert.NoError(t, syscall.Unmount(cfg.Dir, syscall.MNT_DETACH)) })
	}
}

// measured is a simulated machine that sees the real free space.
type measured struct{ simulatedSystem }

type simulatedSystem interface {
	system.System
	broker.Simulated
}

func (measured) Space(dir string) system.Space { return system.Real.Space(dir) }

// fill leaves no room on a node's disk, until the returned function is called.
func fill(t rig, cfg Config) (free func()) {
	filler, err := os.Create(filepath.Join(cfg.Dir, "filler"))
	require.NoError(t, err)
	for block := make([]byte, 1<<20); err == nil; {
		_, err = filler.Write(block)
	}
	require.ErrorIs(t, err, syscall.ENOSPC)
	return func() { require.NoError(t, errors.Join(filler.Close(), os.Remove(filler.Name()))) }
}

// readyz returns the status and the text of a node's answer.
func readyz(t rig, d *Daemon) string {
	machine := t.world.Machine(home)
	client := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true, TLSClientConfig: d.identity.Peer(),
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) { return machine.Dial(ctx, address) },
	}}
	answer, err := client.Get(d.File().HTTP + "/readyz")
	require.NoError(t, err)
	text, err := io.ReadAll(answer.Body)
	require.NoError(t, errors.Join(err, answer.Body.Close()))
	return fmt.Sprint(answer.StatusCode, " ", strings.TrimSpace(string(text)))
}

// The network and the clock are simulated, and the disks are real.
func TestNodesOutlastDisksThatAreReallyFull(t *testing.T) {
	if !ownMounts(t) {
		return
	}
	for _, c := range []struct {
		name        string
		nodes, full int
	}{{"an only node", 1, 1}, {"the leader", 3, 1}, {"a majority", 3, 2}, {"all", 3, 3}} {
		t.Run(c.name, func(t *testing.T) {
			simulated(t, func(t rig) { testFullDisks(t, c.nodes, c.full) })
		})
	}
}

func testFullDisks(t rig, size, full int) {
	machine := t.world.Machine
	t.world.Machine = func(name string) system.System { return measured{machine(name).(simulatedSystem)} }
	configs := plan(t, size)
	onSmallDisks(t, configs)
	nodes := startAll(t, configs...)
	conn := connect(t, nodes[0].File())
	awaitWhole(t, conn, size)
	early, worker := upload(t, conn), workerOn(t, nodes[0].File())

	leader := leaderOf(t, nodes)
	var victims []*Daemon
	var frees []func()
	for i := range full {
		victims, frees = append(victims, nodes[(leader+i)%size]), append(frees, fill(t, configs[(leader+i)%size]))
	}
	// Raft's log, the stream and node.json all have to grow.
	for i := range 100 {
		beat := control.Heartbeat{Host: control.Host{Name: fmt.Sprint("s", i), Boot: 1}, Slots: 1, Protocol: control.Protocol, Platform: "linux/amd64"}
		_ = control.Publish(conn, control.HeartbeatSubject, beat) // as a supervisor does, which minds no loss
		time.Sleep(fastPeriod)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	chunk := make([]byte, checkpoint.MaxChunk)
	rand.Read(chunk) // or JetStream would compress it into a page that it already has
	_, err := worker.Put(ctx, 1, chunk)
	assert.Equal(t, full > size/2, err != nil, "a chunk needs a majority, and no more: %v", err)
	for _, d := range victims {
		d.mu.Lock()
		d.saved.Known = nil
		d.mu.Unlock()
		await(t, "the store is off", d.storeOff.Load)
		assert.Equal(t, "503 not ready: "+errDiskFull.Error(), readyz(t, d))
	}
	await(t, "the copies do not count", func() bool {
		v, err := roster.Ask(t.Context(), conn)
		return err == nil && v.Copies <= size-full
	})
	time.Sleep(2 * mendDelay)

	for _, free := range frees {
		free()
	}
	began := time.Now()
	await(t, "all are ready", func() bool {
		return !slices.ContainsFunc(nodes, func(d *Daemon) bool { return d.ready() != nil })
	})
	worker.check(worker.put("later"), "later")
	assert.Less(t, time.Since(began), 10*time.Second)
	awaitWhole(t, conn, size)
	assert.Equal(t, "200 ok", readyz(t, victims[0]))
	early.check(t, conn)
	submit(t, conn, control.Program{Binary: upload(t, conn).digest})
}
