//go:build unix

package e2e

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/nimbus"
)

// kinds returns the kinds of a topology's own events, but for those of its health and its placement.
func kinds(client *nimbus.Client, c cluster, f nimbus.EventFilter) (all []string) {
	events, err := client.Events(c.context(), f)
	require.NoError(c.t, err)
	for _, e := range events {
		if e.Topology != "" && !slices.Contains([]string{"unhealthy", "recovered", "waiting"}, e.Kind) {
			all = append(all, e.Kind)
		}
	}
	return all
}

// awaitEvent waits until gale events prints a text.
func (c cluster) awaitEvent(text string) {
	program.Await(c.t, "the timeline has "+text, func() bool { return strings.Contains(run(c.t, c.command("gale", "events")).Stdout, text) })
}
