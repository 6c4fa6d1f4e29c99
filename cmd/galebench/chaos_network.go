package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"

	"github.com/gale-stream/gale/internal/testing/lan"
)

// networkVariable describes a private network to a run of this program on its hub.
const networkVariable = "GALEBENCH_NETWORK"

// onHub runs the benchmark again, on the hub of a network that has a host for each daemon.
func (m *chaos) onHub(ctx context.Context, network *lan.Network, progress io.Writer) (*chaosResult, error) {
	self, err := os.Executable()
	description, encodeErr := json.Marshal(network)
	if err := errors.Join(err, encodeErr); err != nil {
		return nil, err
	}
	args := network.Hub.Enter(self, "chaos", "--json", "--gale", m.gale, fmt.Sprint("--faults=", m.faults),
		fmt.Sprint("--rate=", m.rate), fmt.Sprint("--epoch=", m.epoch), fmt.Sprint("--busy=", m.busy), fmt.Sprint("--seed=", m.seed))
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env, cmd.Stderr = append(os.Environ(), networkVariable+"="+string(description)), progress
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	out, err := cmd.Output()
	var r chaosResult
	if decodeErr := json.Unmarshal(out, &r); decodeErr != nil { // with wrong results it fails, but has figures
		return nil, errors.Join(errors.New("the run in the private network has failed"), err)
	}
	return &r, nil
}

// adopt gives each daemon a host of the network that this process is on the hub of.
func (c *testbed) adopt(description string) error {
	var network lan.Network
	if err := json.Unmarshal([]byte(description), &network); err != nil {
		return fmt.Errorf("%s: %w", networkVariable, err)
	}
	c.hub, c.hosts = network.Hub, map[string]lan.Host{}
	for i, name := range daemonNames {
		c.hosts[name] = network.Hosts[i]
	}
	return nil
}

// cut parts a daemon from some others, or with nil from everyone.
func (c *testbed) cut(name string, from []string) error {
	var others []lan.Host
	if from == nil {
		from, others = daemonNames, []lan.Host{c.hub}
	}
	for _, other := range slices.DeleteFunc(slices.Clone(from), func(other string) bool { return other == name }) {
		others = append(others, c.hosts[other])
	}
	return c.hosts[name].Cut(others...)
}
