//go:build unix

package e2e

import (
	"context"
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/apps"
	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/nimbus"
	"github.com/gale-stream/gale/topology"
)

// dial returns a client that is closed with the test.
func (c cluster) dial(file string) *nimbus.Client {
	c.t.Helper()
	client, err := nimbus.Dial(c.context(), file)
	require.NoError(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

// probeSubmission returns a submission of the probe, whose workers get the arguments.
func probeSubmission(t testbed, args ...string) nimbus.Submission {
	t.Helper()
	app := apps.Probe(nil, io.Discard)
	app.Flags(flag.NewFlagSet("", flag.ContinueOnError))
	built, err := topology.Build("p", func(b *topology.Builder) { require.NoError(t, app.Build(b, nil)) })
	require.NoError(t, err)
	return nimbus.Submission{Topology: built, Binary: t.binary("probe"), Args: args}
}

func TestAClientManagesATopology(t *testing.T) {
	simulated(t, func(t *simulation) { manageATopology(t) })
}

func TestAClientManagesRealProcesses(t *testing.T) { manageATopology(onThisMachine(t)) }

func manageATopology(t testbed) {
	dir, out := t.TempDir(), filepath.Join(t.TempDir(), "out")
	c, _ := startDev(t, dir)
	ctx, client := c.context(), c.dial(c.file)
	must := func(s *nimbus.Status, err error) *nimbus.Status {
		t.Helper()
		require.NoError(t, err)
		return s
	}

	first := must(client.Submit(ctx, probeSubmission(t, "--out", out, "--tag", "v1")))
	assert.Equal(t, "p, version 1, is running with 2 workers", first.String())

	// A monitor watches from the first status to the last.
	monitor := c.dial(filepath.Join(dir, "nimbus", "monitor.json"))
	watching, watched := make(chan struct{}), make(chan []*nimbus.Status, 1)
	go func() {
		var seen []*nimbus.Status
		for s, err := range monitor.Watch(ctx, "p") {
			if len(seen) == 0 {
				close(watching)
			}
			if assert.NoError(t, err) {
				seen = append(seen, s)
			}
		}
		watched <- seen
	}()
	<-watching

	running := c.awaitFlow("p")
	listed, err := monitor.List(ctx)
	require.NoError(t, err)
	require.Len(t, listed.Topologies, 1)
	require.Len(t, listed.Supervisors, 2)
	assert.Equal(t, first.ID, listed.Topologies[0].ID)
	assert.Equal(t, listed.Supervisors[0].Slots-1, listed.Supervisors[0].Free)

	// The command prints the same, under the keys that scripts rely on.
	printed := fromJSON[nimbus.Cluster](t, c.gale("status", "--json"))
	assert.Equal(t, listed.Leader, printed.Leader)
	assert.Equal(t, workerPIDs(running), workerPIDs(printed.Topologies[0]))
	assert.Equal(t, running.Workers[0].Supervisor, printed.Topologies[0].Workers[0].Supervisor)
	assert.Positive(t, printed.Topologies[0].Outcomes.Complete)

	assert.Equal(t, nimbus.Paused, must(client.Pause(ctx, "p")).State)
	assert.Equal(t, nimbus.Running, must(client.Resume(ctx, "p")).State)
	c.awaitFlow("p")

	resized := must(client.Rebalance(ctx, "p", nimbus.Resize{Workers: 1, Parallelism: map[string]int{"relay": 3}}))
	assert.Len(t, resized.Workers, 1)
	assert.Equal(t, map[string]int{"numbers": 1, "relay": 3, "sum": 1}, resized.Parallelism)

	assert.Equal(t, 2, must(client.Replace(ctx, probeSubmission(t, "--out", out, "--tag", "v2"))).Version)
	c.awaitFlow("p")
	assert.Equal(t, 3, must(client.Rollback(ctx, "p")).Version)
	last := c.awaitFlow("p")

	// The first version can still be opened, with its own events.
	assert.Equal(t, nimbus.Finished, must(monitor.RunStatus(ctx, "p", first.ID)).State)
	assert.Regexp(t, `\np +`+first.ID[:8]+` +1 +finished`, c.gale("list", "--all"))
	assert.Regexp(t, `\np +1 +finished`, c.gale("status", "p", "--run", first.ID[:8]))
	assert.Equal(t, []string{"submitted", "started", "paused", "resumed", "rebalanced", "started", "finished"},
		kinds(monitor, c, nimbus.EventFilter{Topology: "p", Run: first.ID}))

	ended := must(client.Kill(ctx, "p", 0))
	assert.Equal(t, nimbus.Finished, ended.State)
	assert.True(t, ended.Drained && !ended.Cut)
	assert.Empty(t, ended.Troubles)
	assert.Equal(t, ended.Outcomes.Emitted, ended.Outcomes.Complete)
	assertAllReceived(t, out, "v1", "v2")
	awaitGone(t, workerPIDs(last)...)

	assert.Equal(t, []string{"rolled-back", "started", "killed", "finished"}, kinds(monitor, c, nimbus.EventFilter{Topology: "p", Run: last.ID}))

	seen := <-watched
	assert.Equal(t, first.ID, seen[0].ID)
	assert.Equal(t, last.ID, seen[len(seen)-1].ID)
	for i, s := range seen {
		assert.Equal(t, i == len(seen)-1, s.State.Ended(), "only the last status has ended")
	}
}

func TestAClientsErrorsHaveKinds(t *testing.T) {
	simulated(t, func(t *simulation) {
		dir := t.TempDir()
		c, dev := startDev(t, dir)
		ctx, client, monitor := c.context(), c.dial(c.file), c.dial(filepath.Join(dir, "nimbus", "monitor.json"))
		probe := probeSubmission(t)
		errOf := func(_ *nimbus.Status, err error) error { return err }
		changes := func(ctx context.Context, client *nimbus.Client, name string) []error {
			return []error{
				errOf(client.Pause(ctx, name)), errOf(client.Resume(ctx, name)), errOf(client.Rollback(ctx, name)),
				errOf(client.Rebalance(ctx, name, nimbus.Resize{})), errOf(client.Kill(ctx, name, 0)), client.RemoveNode(ctx, name),
			}
		}
		allAre := func(kind error, errs ...error) {
			t.Helper()
			for i, err := range errs {
				assert.ErrorIs(t, err, kind, "call %d", i)
			}
		}
		firstWatched := func(ctx context.Context, name string) error {
			for _, err := range client.Watch(ctx, name) {
				return err
			}
			return nil
		}
		require.NoError(t, errOf(client.Submit(ctx, probe)))
		before := c.awaitFlow("p")

		allAre(nimbus.ErrNotFound, append(changes(ctx, client, "absent"), errOf(client.Status(ctx, "absent")), firstWatched(ctx, "absent"))...)
		allAre(nimbus.ErrReadOnly, append(changes(ctx, monitor, "p"), errOf(monitor.Submit(ctx, probe)), errOf(monitor.Replace(ctx, probe)))...)

		large := probe
		large.Name, large.Slots = "large", 1000
		allAre(nimbus.ErrRefused, errOf(client.Submit(ctx, probe)), errOf(client.Submit(ctx, large)), errOf(client.Rollback(ctx, "p")),
			errOf(client.Rebalance(ctx, "p", nimbus.Resize{Parallelism: map[string]int{"absent": 1}})), client.RemoveNode(ctx, "nimbus"))

		misnamed, leaky := probe, probe
		misnamed.Name, leaky.Secrets = "a.b", []string{"KEY=hunter2"}
		allAre(nimbus.ErrInvalid, errOf(client.Submit(ctx, nimbus.Submission{})), errOf(client.Submit(ctx, misnamed)), errOf(client.Submit(ctx, leaky)),
			errOf(client.Status(ctx, "a.>")), errOf(client.Kill(ctx, "p", -1)), errOf(client.Rebalance(ctx, "p", nimbus.Resize{Placement: "best"})),
			errOf(client.Rebalance(ctx, "p", nimbus.Resize{Workers: -1})))
		notAWorker := errOf(client.Submit(ctx, nimbus.Submission{Topology: probe.Topology, Name: "self"}))
		assert.ErrorIs(t, notAWorker, nimbus.ErrInvalid)
		assert.ErrorContains(t, notAWorker, "call nimbus.RunIfWorker")
		assert.NotContains(t, errOf(client.Submit(ctx, leaky)).Error(), "hunter2")

		ended, cancel := context.WithCancel(ctx)
		cancel()
		allAre(context.Canceled, append(changes(ended, client, "p"), errOf(client.Replace(ended, probe)), firstWatched(ended, "p"))...)

		// A version that is slow to open is withdrawn.
		brief, cancel := context.WithTimeoutCause(ctx, 5*time.Second, io.ErrNoProgress)
		defer cancel()
		late := errOf(client.Replace(brief, probeSubmission(t, "--open-delay", "1m")))
		assert.ErrorIs(t, late, context.DeadlineExceeded)
		assert.ErrorContains(t, late, "it has been withdrawn, and version 1 runs on")

		var failure *nimbus.Failure
		require.ErrorAs(t, errOf(client.Replace(ctx, probeSubmission(t, "--fail-open"))), &failure)
		assert.Contains(t, failure.Reason, "the sink will not open")

		assert.NoError(t, firstWatched(ctx, "p"), "a watch can be left early")
		assert.Equal(t, workerPIDs(before), workerPIDs(c.awaitFlow("p")), "none of it has touched the topology")

		text, err := os.ReadFile(c.file)
		require.NoError(t, err)
		forged := strings.Replace(string(text), `"credential": "`, `"credential": "X`, 1)
		_, err = nimbus.Dial(ctx, fileWith(t, t.TempDir(), "cluster.json", forged))
		assert.ErrorIs(t, err, nimbus.ErrCredential)

		dev.Kill()
		_, err = nimbus.Dial(ctx, c.file)
		allAre(nimbus.ErrUnavailable, err, errOf(client.Status(ctx, "p")), errOf(client.Replace(ctx, probe)))
	})
}

func TestAClientRunsATopologyUntilItsContextEnds(t *testing.T) {
	simulated(t, func(t *simulation) {
		c, _ := startDev(t, t.TempDir())
		client := c.dial(c.file)
		ctx, drain := context.WithCancel(c.context())
		defer drain()
		submission, ended := probeSubmission(t), make(chan *nimbus.Status, 1)
		go func() {
			status, err := client.Run(ctx, submission)
			assert.NoError(t, err)
			ended <- status
		}()
		c.awaitFlow("p")
		drain()
		program.Await(t, "it has drained", func() bool { return len(ended) > 0 })
		status := <-ended
		assert.True(t, status.Drained)
		assert.Equal(t, status.Outcomes.Emitted, status.Outcomes.Complete)

		status, err := client.Run(c.context(), probeSubmission(t, "--fail-open"))
		assert.ErrorAs(t, err, new(*nimbus.Failure))
		assert.Equal(t, nimbus.Failed, status.State)
	})
}
