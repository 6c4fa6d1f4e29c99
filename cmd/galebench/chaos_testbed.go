package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/connector"
)

// testbed is a cluster of child processes, whose files and logs are all in one folder.
type testbed struct {
	dir, gale string
	daemons   map[string]*daemon // by their names in the cluster
}

type daemon struct {
	*exec.Cmd
	args []string
}

func (c *testbed) start(ctx context.Context, gale string) (err error) {
	if c.gale = gale; gale == "" {
		if c.gale, err = findGale(ctx, c.dir); err != nil {
			return err
		}
	}
	if _, err := c.command(ctx, c.gale, "certs", "--out", c.dir, "127.0.0.1"); err != nil {
		return err
	}
	addresses, err := nodeAddresses(3)
	if err != nil {
		return err
	}
	secrets := filepath.Join(c.dir, "127.0.0.1")
	for i, address := range addresses {
		name := fmt.Sprint("n", i)
		err = cmp.Or(err, c.launch(name, "nimbus", "--listen", address, "--peers", strings.Join(addresses, ","),
			"--tls", secrets, "--credential", filepath.Join(secrets, "credential")))
	}
	if err != nil {
		return err
	}
	// A node removes its own file when it stops.
	err = poll(ctx, "nimbus is ready", func() error {
		file, err := os.ReadFile(filepath.Join(c.dir, "n0", "cluster.json"))
		if err != nil {
			return err
		}
		return os.WriteFile(c.file(), file, 0o600)
	})
	for i := 0; err == nil && i <= chaosWorkers; i++ {
		err = c.launch(fmt.Sprint("s", i), "supervisor", "--slots", "1")
	}
	if err == nil {
		_, err = c.awaitStatus(ctx, "the supervisors have joined", func(s clusterStatus) bool { return len(s.Supervisors) > chaosWorkers })
	}
	return err
}

// findGale returns the path of the gale command, which it may build in dir.
func findGale(ctx context.Context, dir string) (string, error) {
	if self, err := os.Executable(); err == nil {
		if beside, err := exec.LookPath(filepath.Join(filepath.Dir(self), "gale")); err == nil {
			return beside, nil
		}
	}
	_, source, _, _ := runtime.Caller(0)
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", dir, "../gale")
	build.Dir = filepath.Dir(source)
	out, buildErr := build.CombinedOutput()
	if buildErr == nil {
		return exec.LookPath(filepath.Join(dir, "gale"))
	}
	if installed, err := exec.LookPath("gale"); err == nil {
		return installed, nil
	}
	return "", fmt.Errorf("the gale command was not found; name it with --gale (building it: %w: %.200s)", buildErr, out)
}

// nodeAddresses returns loopback addresses that each start four free ports. They lie below those that
// the system hands out, so they stay free while a node is down.
func nodeAddresses(n int) (addresses []string, err error) {
	const ports, first, rows = 4, 20_000, 2000
	row := rand.IntN(rows)
	for range rows {
		row++
		port := first + ports*(row%rows)
		free := true
		for i := range ports {
			l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port+i))
			free = err == nil && l.Close() == nil && free
		}
		if free {
			if addresses = append(addresses, fmt.Sprint("127.0.0.1:", port)); len(addresses) == n {
				return addresses, nil
			}
		}
	}
	return nil, errors.New("no loopback ports are free")
}

func (c *testbed) file() string { return filepath.Join(c.dir, "cluster.json") }

// environment leaves out the user's settings, which may name a real cluster.
func (c *testbed) environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GALE_") })
	return append(env, "GALE_CLUSTER="+c.file(), chaosRole+"=1")
}

// command runs a program to its end, and returns its output.
func (c *testbed) command(ctx context.Context, program string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = c.environment()
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w: %s", args[0], err, strings.TrimSpace(string(exit.Stderr)))
	}
	return out, err
}

// launch starts a daemon, or starts it again on its old folder.
func (c *testbed) launch(name string, args ...string) error {
	log, err := os.OpenFile(filepath.Join(c.dir, name+".log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	cmd := exec.Command(c.gale, slices.Concat(args, []string{"--name", name, "--dir", filepath.Join(c.dir, name)})...)
	cmd.Env, cmd.Stderr = c.environment(), log
	if err = cmd.Start(); err == nil {
		c.daemons[name] = &daemon{Cmd: cmd, args: args}
	}
	return errors.Join(err, log.Close())
}

func (c *testbed) kill(name string) error {
	d := c.daemons[name]
	if d == nil {
		return fmt.Errorf("the cluster names %q, which was not started here", name)
	}
	err := d.Process.Kill()
	_ = d.Wait() // which reports the signal
	return err
}

// close kills the daemons. Workers end with their supervisors.
func (c *testbed) close() {
	for name := range c.daemons {
		_ = c.kill(name) // it may be dead already
	}
}

// submit sends this program to the cluster, as the topology of [playChaosRole].
func (c *testbed) submit(ctx context.Context, source, database string, epoch time.Duration) error {
	self, err := os.Executable()
	if err == nil {
		_, err = c.command(ctx, self, "submit", "--recovery", "rewind", "--env", chaosRole+"=1", source, database, epoch.String())
	}
	return err
}

// clusterStatus is what "gale status --json" prints.
type clusterStatus struct {
	Leader      string
	Supervisors []struct{}
	Topologies  []struct {
		State   string
		Workers []workerStatus
	}
}

type workerStatus struct {
	Supervisor, State string
	PID               int
}

func (s clusterStatus) running() bool {
	if len(s.Topologies) != 1 || s.Topologies[0].State != "running" || len(s.Topologies[0].Workers) != chaosWorkers {
		return false
	}
	return !slices.ContainsFunc(s.Topologies[0].Workers, func(w workerStatus) bool { return w.State != "running" || w.PID <= 1 })
}

func (w workerStatus) kill() error {
	process, err := os.FindProcess(w.PID)
	if err != nil {
		return err
	}
	return errors.Join(process.Kill(), process.Release())
}

func (c *testbed) awaitStatus(ctx context.Context, what string, wanted func(clusterStatus) bool) (clusterStatus, error) {
	return awaitDocument(ctx, c, what, wanted, "status")
}

// awaitWhole waits until nimbus can outlast the loss of a node.
func (c *testbed) awaitWhole(ctx context.Context) error {
	type node struct{ Up, Voter bool }
	type roster struct {
		Nodes  []node
		Copies int
	}
	_, err := awaitDocument(ctx, c, "all nimbus nodes are up", func(r roster) bool {
		return r.Copies == 3 && slices.Equal(r.Nodes, slices.Repeat([]node{{Up: true, Voter: true}}, 3))
	}, "node", "list")
	return err
}

// awaitDocument runs gale until it prints a document that is wanted.
func awaitDocument[D any](ctx context.Context, c *testbed, what string, wanted func(D) bool, args ...string) (D, error) {
	var last D
	err := poll(ctx, what, func() error {
		out, err := c.command(ctx, c.gale, append(args, "--json")...)
		if err != nil {
			return err
		}
		var document D
		if err := json.Unmarshal(out, &document); err != nil {
			return err
		}
		if last = document; !wanted(document) {
			return fmt.Errorf("gale %s says %s", args[0], out)
		}
		return nil
	})
	return last, err
}

// poll calls try until it returns nil.
func poll(ctx context.Context, what string, try func() error) error {
	const patience = 90 * time.Second
	for began := time.Now(); ; {
		err := try()
		if err == nil {
			return nil
		}
		if time.Since(began) > patience {
			return fmt.Errorf("waited %v until %s: %w", patience, what, err)
		}
		if !connector.Sleep(ctx, 100*time.Millisecond) {
			return ctx.Err()
		}
	}
}
