package main

import (
	"cmp"
	"context"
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
	"github.com/gale-stream/gale/internal/testing/lan"
	"github.com/gale-stream/gale/nimbus"
)

// testbed is a cluster of child processes, whose files and logs are all in one folder.
type testbed struct {
	dir, gale string
	daemons   map[string]*daemon // by their names in the cluster
	client    *nimbus.Client
	// hub is where this process is. hosts holds the place of each daemon, or is nil if all are on loopback.
	hub   lan.Host
	hosts map[string]lan.Host
}

var (
	nodeNames   = []string{"n0", "n1", "n2"}
	daemonNames = slices.Concat(nodeNames, []string{"s0", "s1", "s2"})
)

type daemon struct {
	*exec.Cmd
	args []string
}

func (c *testbed) start(ctx context.Context) error {
	addresses, err := nodeAddresses(len(nodeNames))
	if err != nil {
		return err
	}
	var hosts []string
	for i, name := range nodeNames {
		host := cmp.Or(c.hosts[name].Address, c.hub.Address)
		hosts, addresses[i] = append(hosts, host), strings.Replace(addresses[i], "127.0.0.1", host, 1)
	}
	if out, err := galeCommand(c.gale, "certs", "--out", c.dir, strings.Join(slices.Compact(slices.Clone(hosts)), ",")).CombinedOutput(); err != nil {
		return fmt.Errorf("gale certs: %w: %s", err, out)
	}
	secrets := filepath.Join(c.dir, hosts[0])
	for i, name := range nodeNames {
		err = cmp.Or(err, c.launch(name, "nimbus", "--listen", addresses[i], "--peers", strings.Join(addresses, ","),
			"--tls", secrets, "--credential", filepath.Join(secrets, "credential")))
	}
	if err != nil {
		return err
	}
	file := filepath.Join(c.dir, "n0", "cluster.json")
	err = poll(ctx, "nimbus is ready", func() (err error) {
		c.client, err = nimbus.Dial(ctx, file)
		return err
	})
	if err != nil {
		return err
	}
	for _, name := range daemonNames[len(nodeNames):] {
		err = cmp.Or(err, c.launch(name, "supervisor", "--slots", "1", "--cluster", file))
	}
	if err != nil {
		return err
	}
	return c.awaitWhole(ctx)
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

// galeCommand returns a run of gale without the user's settings, which may name a real cluster.
func galeCommand(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GALE_") })
	return cmd
}

// launch starts a daemon, or starts it again on its old folder.
func (c *testbed) launch(name string, args ...string) error {
	log, err := os.OpenFile(filepath.Join(c.dir, name+".log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	line := slices.Concat([]string{c.gale}, args, []string{"--name", name, "--dir", filepath.Join(c.dir, name)})
	if host, ok := c.hosts[name]; ok {
		line = host.Enter(line...)
	}
	cmd := galeCommand(line...)
	cmd.Stderr = log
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
	if c.client != nil {
		c.client.Close()
	}
	for name := range c.daemons {
		_ = c.kill(name) // it may be dead already
	}
}

// submit sends this program to the cluster, with the topology of [buildChaos].
func (c *testbed) submit(ctx context.Context, args ...string) error {
	t, err := buildChaos(args)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err = c.client.Submit(ctx, nimbus.Submission{Topology: t, Args: args})
	return err
}

// allRun reports whether the topology runs, with a process for each of its workers.
func allRun(s *nimbus.Cluster) bool {
	if len(s.Topologies) != 1 || s.Topologies[0].State != nimbus.Running || len(s.Topologies[0].Workers) != chaosWorkers {
		return false
	}
	return !slices.ContainsFunc(s.Topologies[0].Workers, func(w nimbus.Worker) bool { return !w.Running || w.PID <= 1 })
}

// awaitWhole waits until all daemons are members, and nimbus can outlast the loss of a node.
func (c *testbed) awaitWhole(ctx context.Context) error {
	_, err := await(ctx, "all nimbus nodes are up", c.client.Nodes, func(m *nimbus.Membership) bool {
		return m.Copies == len(nodeNames) && len(m.Nodes) == len(nodeNames) && len(m.LinksDown) == 0 &&
			!slices.ContainsFunc(m.Nodes, func(n nimbus.Member) bool { return !n.Up || !n.Voter })
	})
	if err == nil {
		_, err = await(ctx, "the supervisors have joined", c.client.List, func(s *nimbus.Cluster) bool { return len(s.Supervisors) > chaosWorkers })
	}
	return err
}

// await asks until the answer is wanted.
func await[A any](ctx context.Context, what string, ask func(context.Context) (A, error), wanted func(A) bool) (answer A, err error) {
	err = poll(ctx, what, func() (err error) {
		answer, err = ask(ctx)
		if err == nil && !wanted(answer) {
			err = fmt.Errorf("nimbus says %+v", answer)
		}
		return err
	})
	return answer, err
}

// patience is how long the benchmark waits for something that must happen.
const patience = 90 * time.Second

// poll calls try until it returns nil.
func poll(ctx context.Context, what string, try func() error) error {
	for began := time.Now(); ; {
		err := try()
		if err == nil {
			return nil
		}
		if time.Since(began) > patience {
			return fmt.Errorf("waited %v until %s: %w", patience, what, err)
		}
		if !connector.Sleep(ctx, 40*time.Millisecond) {
			return ctx.Err()
		}
	}
}
