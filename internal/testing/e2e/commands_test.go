//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/nimbus"
)

// journal returns the numbers of each event and tag in the file of probe's --out, in order.
func journal(t testing.TB, path string) map[string][]int {
	numbers := map[string][]int{}
	for line := range strings.Lines(textOf(t, path)) {
		var event, tag string
		var n int
		_, err := fmt.Sscan(line, &event, &tag, &n)
		require.NoError(t, err)
		numbers[event+" "+tag] = append(numbers[event+" "+tag], n)
	}
	for _, list := range numbers {
		slices.Sort(list)
	}
	return numbers
}

// assertAllReceived checks that each tag's sink has received just what its spout emitted.
func assertAllReceived(t testing.TB, path string, tags ...string) {
	t.Helper()
	numbers := journal(t, path)
	assert.Len(t, numbers, 2*len(tags))
	for _, tag := range tags {
		assert.NotEmpty(t, numbers["emitted "+tag], tag)
		assert.Equal(t, numbers["emitted "+tag], numbers["received "+tag], tag)
	}
}

// replaceFrozen starts to replace "p", and freezes one of its workers, which holds the drain up. It
// does that only once the new version is opening: an upload may take longer than nimbus bears silence.
func (c cluster) replaceFrozen(pid int, args ...string) *program.Process {
	c.t.Helper()
	gate := c.t.TempDir()
	submit := c.t.start(c.probe("p", append(args, "--replace", "--gate", gate)...))
	program.Await(c.t, "the new version is opening", func() bool {
		_, err := os.Stat(filepath.Join(gate, "reached"))
		return err == nil
	})
	c.t.signalWorker(pid, syscall.SIGSTOP)
	fileWith(c.t, gate, "open", "")
	return submit
}

func TestReplaceAndRollback(t *testing.T) {
	simulated(t, func(t *simulation) {
		// The versions never have slots side by side. Nimbus is on another machine, so a handover takes time.
		c := startFarm(t, "a", "b")
		out := filepath.Join(t.TempDir(), "out")
		c.submit("p", "--out", out, "--tag", "old", "--say", "the old one")
		old := c.awaitFlow("p")
		logs := t.start(c.command("gale", "logs", "-f", "p"))
		program.Await(t, "the log is followed", func() bool { return strings.Contains(logs.Stdout.String(), "the old one") })

		r := run(t, c.probe("p", "--replace", "--fail-open", "--out", out, "--tag", "broken"))
		assert.Equal(t, 1, r.Status)
		assert.Contains(t, r.Stderr, "the sink will not open")
		assert.Equal(t, workerPIDs(old), workerPIDs(c.awaitFlow("p")))

		said := succeed(t, c.probe("p", "--replace", "--out", out, "--tag", "new", "--say", "the new one"))
		assert.Regexp(t, `^p, version \d, is running with 2 workers, after a gap of \d`, said)
		t.Log(said)
		assert.NotEqual(t, old.ID, c.awaitFlow("p").ID)
		awaitGone(t, workerPIDs(old)...)
		program.Await(t, "the log follows the new version", func() bool { return strings.Contains(logs.Stdout.String(), "the new one") })

		assert.Contains(t, c.gale("rollback", "p"), "after a gap of")
		c.awaitFlow("p")
		assert.Contains(t, c.gale("logs", "p"), "the old one")
		c.gale("kill", "p")
		assertAllReceived(t, out, "old", "new")
		assert.Zero(t, logs.Wait().Status)
	})
}

func TestAnInterruptedReplacementLeavesTheOldVersion(t *testing.T) {
	simulated(t, func(t *simulation) {
		c, _ := startDev(t, t.TempDir())
		c.submit("p")
		old := c.awaitFlow("p")
		r := run(t, c.probe("p", "--replace", "--open-delay", "1h", "--ready-within", "500ms"))
		assert.Contains(t, r.Stderr, "it has been withdrawn, and version 1 runs on")

		submit := c.replaceFrozen(old.Workers[1].PID)
		c.awaitState("p", "draining")
		submit.Signal(syscall.SIGINT)
		r = submit.Wait()
		assert.Equal(t, 1, r.Status)
		assert.Contains(t, r.Stderr, "version 1 is draining, and will then start again")

		t.signalWorker(old.Workers[1].PID, syscall.SIGCONT)
		awaitGone(t, workerPIDs(old)...)
		assert.Equal(t, old.ID, c.awaitFlow("p").ID)
	})
}

func TestATopologyThatNeverStartedHasNoResults(t *testing.T) {
	simulated(t, func(t *simulation) {
		c, _ := startDev(t, t.TempDir())
		for said, stop := range map[string]func(*program.Process){
			"before it started":     func(*program.Process) { c.gale("kill", "p") },
			"it has been withdrawn": func(submit *program.Process) { submit.Signal(syscall.SIGINT) },
		} {
			submit := t.start(c.probe("p", "--wait", "--open-delay", "1h"))
			c.awaitState("p", "starting")
			stop(submit)
			r := submit.Wait()
			assert.Equal(t, 1, r.Status)
			assert.Empty(t, r.Stdout)
			assert.Contains(t, r.Stderr, said)
		}
	})
}

func TestManagingATopology(t *testing.T) {
	simulated(t, func(t *simulation) {
		c, _ := startDev(t, t.TempDir(), "--supervisors", "3")
		out := filepath.Join(t.TempDir(), "out")
		c.submit("p", "--out", out, "--say", "a\x1b]0;title\a\rb")
		first := c.awaitFlow("p")
		assert.Regexp(t, `\np +1  running +healthy +\w+ +2 `, c.gale("list"))
		assert.Regexp(t, fmt.Sprintf(`\n +0  %s +%d  running  `, first.Workers[0].Supervisor, first.Workers[0].PID), c.gale("status", "p"))
		assert.True(t, strings.HasPrefix(c.gale("__complete", "kill", ""), "p\n"))
		assert.Contains(t, c.gale("logs", "p"), `: a\x1b]0;title\a\rb`+"\n")
		assert.Equal(t, 1, strings.Count(c.gale("logs", "p", "--tail", "1"), "\n"))

		assert.Equal(t, "p is paused\n", c.gale("pause", "p"))
		last, still := "", 0
		program.Await(t, "the spout, which emits every 10 ms, stands still", func() bool {
			if still++; textOf(t, out) != last {
				last, still = textOf(t, out), 0
			}
			return still == 10
		})
		assert.Equal(t, "p is running\n", c.gale("resume", "p"))
		assert.Equal(t, workerPIDs(first), workerPIDs(c.awaitFlow("p")))

		r := run(t, c.command("gale", "rebalance", "p", "--parallelism", "nobody=2"))
		assert.Equal(t, 1, r.Status)
		assert.Contains(t, r.Stderr, "it has numbers, relay, sum")
		assert.Contains(t, c.gale("rebalance", "p", "--workers", "3", "--parallelism", "relay=5"), "running with 3 workers")
		second := c.awaitFlow("p")
		assert.Regexp(t, `\nrelay +5 `, c.gale("status", "p"))

		ended := c.kill("p")
		assert.Equal(t, nimbus.Finished, ended.State)
		assert.Equal(t, ended.Outcomes.Emitted, ended.Outcomes.Complete)
		assert.Len(t, journal(t, out)["received -"], int(ended.Outcomes.Complete))
		assertAllReceived(t, out, "-")
		awaitGone(t, append(workerPIDs(first), workerPIDs(second)...)...)
		assert.Equal(t, "No topologies\n", c.gale("list"))
		assert.Contains(t, c.gale("list", "--all"), "finished")

		c.submit("stuck", "--stall")
		stuck := c.awaitFlow("stuck")
		assert.Contains(t, t.start(c.command("gale", "kill", "stuck", "--within", "200ms")).Exits(1).Stdout, "it did not drain")
		awaitGone(t, workerPIDs(stuck)...)
		r = run(t, c.command("gale", "kill", "nobody"))
		assert.Equal(t, 1, r.Status)
		assert.Contains(t, r.Stderr, "nobody")
	})
}

// childOf returns the latest child that probe's --spawn has started.
func (c cluster) childOf(name string) int {
	found := regexp.MustCompile(`child (\d+)`).FindAllStringSubmatch(c.gale("logs", name), -1)
	require.NotEmpty(c.t, found)
	pid, err := strconv.Atoi(found[len(found)-1][1])
	require.NoError(c.t, err)
	require.True(c.t, c.t.alive(pid))
	return pid
}

func TestNoOrphans(test *testing.T) {
	t := onThisMachine(test)
	c, dev := startDev(t, t.TempDir())
	c.submit("crashes", "--spawn", "--workers", "1")
	child, worker := c.childOf("crashes"), workerPIDs(c.awaitFlow("crashes"))[0]
	t.signalWorker(worker, syscall.SIGKILL)
	awaitGone(t, child)
	c.gale("kill", "crashes")

	// One of its tasks never closes, so only its own time-out ends that worker.
	c.submit("hangs", "--spawn", "--stall")
	all := append(workerPIDs(c.awaitFlow("hangs")), c.childOf("hangs"))
	dev.Kill()
	awaitGone(t, all...)
}

func TestSupervisorHandsItsWorkOver(t *testing.T) {
	simulated(t, func(t *simulation) {
		c, _ := startDev(t, t.TempDir(), "--supervisors", "1")
		dir, out := t.TempDir(), filepath.Join(t.TempDir(), "out")
		leaving := c.startSupervisor("leaving", dir, 2)
		second := run(t, c.command("gale", "supervisor", "--name", "second", "--dir", dir))
		assert.Equal(t, 1, second.Status)
		assert.Contains(t, second.Stderr, "another supervisor is using")

		c.submit("p", "--out", out)
		before := c.awaitFlow("p")
		i := slices.IndexFunc(before.Workers, func(w nimbus.Worker) bool { return w.Supervisor == "leaving" })
		require.GreaterOrEqual(t, i, 0)
		heir := c.startSupervisor("heir", t.TempDir(), 1)
		assert.Zero(t, leaving.Stop().Status)
		assert.False(t, t.alive(before.Workers[i].PID))
		c.awaitFlow("p")
		ended := c.kill("p")
		assert.Equal(t, ended.Outcomes.Emitted, ended.Outcomes.Complete)
		assertAllReceived(t, out, "-")

		c.startSupervisor("heir", t.TempDir(), 1)
		assert.Contains(t, heir.Wait().Stderr, "another supervisor has taken the name heir")
	})
}

func TestDevBringsTopologiesBack(test *testing.T) {
	t := onThisMachine(test)
	dir, out := t.TempDir(), filepath.Join(t.TempDir(), "out")
	c, dev := startDev(t, dir)
	c.submit("p", "--out", out)
	before := c.awaitFlow("p")
	assert.Equal(t, 1, run(t, command("gale", "dev", "--dir", dir)).Status)
	assert.FileExists(t, c.file)

	assert.Zero(t, dev.Stop().Status)
	assert.False(t, slices.ContainsFunc(workerPIDs(before), t.alive))
	assert.NoFileExists(t, c.file)
	assertAllReceived(t, out, "-")
	require.NoError(t, os.RemoveAll(filepath.Join(dir, "dev-1")))

	c, _ = startDev(t, dir)
	assert.Equal(t, before.ID, c.awaitFlow("p").ID)
	c.gale("kill", "p")
}
