//go:build unix

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/nimbus"
)

// marker stands for users' data. It is the key of every tuple, and each worker prints it.
const marker = "MARKER"

// testPrivacy replaces the topology p, twice.
func (k keys) testPrivacy(t *testing.T) {
	full, monitor := cluster{t: machine{t}, file: k.file}, cluster{t: machine{t}, file: filepath.Join(k.dir(0), "monitor.json")}
	read := func(texts map[string]string) map[string]string {
		monitor.awaitTopology("p", "it misses its guarantee", func(s *nimbus.Status) bool {
			return s.State == nimbus.Running && s.Recent != nil && s.Recent.Outcomes.Failed > 20
		})
		program.Await(t, "the hot key is found", func() bool { return strings.Contains(monitor.awaitAnswer("advise", "p"), "Hot key") })
		for _, line := range []string{"list --json", "status p", "status p --json", "explain p", "explain p --json", "advise p", "advise p --json", "capture p"} {
			texts[line] = monitor.awaitAnswer(strings.Fields(line)...)
		}
		const p = "/api/v1/topologies/p"
		for _, path := range []string{"/metrics", "/api/v1/cluster", p, p + "/explain", p + "/advice", p + "/history", p + "/events"} {
			status, body := k.http(t, http.MethodGet, path, k.monitor.Credential)
			require.Equal(t, http.StatusOK, status, body)
			texts[path] = body
		}
		return texts
	}

	full.submit("p", "--workers", "1", "--replace", "--fresh", "--key", marker, "--say", marker+" is printed")
	overheard, err := bear(t, k.monitor).SubscribeSync("_INBOX.monitor.>") // all answers to all monitors
	require.NoError(t, err)
	before := full.awaitFlow("p")
	program.Await(t, "the log has the error that the status hides", func() bool {
		return regexp.MustCompile(marker + `\d+.* belongs to another task`).MatchString(full.awaitAnswer("logs", "p"))
	})
	require.NoError(t, syscall.Kill(before.Workers[0].PID, syscall.SIGKILL))
	monitor.awaitTopology("p", "the worker is replaced", func(s *nimbus.Status) bool { return s.Restarts > 0 })
	require.Contains(t, full.gale("status", "p"), marker, "the dead worker's output")

	texts := read(map[string]string{})
	pending, _, err := overheard.Pending()
	require.NoError(t, err)
	require.Positive(t, pending)
	for range pending {
		msg, err := overheard.NextMsg(program.Patience)
		require.NoError(t, err)
		texts["NATS"] += string(msg.Data)
	}
	require.NoError(t, overheard.Unsubscribe())
	for what, text := range texts {
		assert.NotContains(t, text, marker, what)
	}
	assert.Contains(t, texts["status p"], "the key (hidden) belongs to another task")
	assert.Contains(t, texts["advise p"], "Hot key: (hidden)")
	w, eavesdropper := control.WorkerID{Submission: control.ID(before.ID), Generation: 2}, bear(t, k.monitor)
	for _, subject := range []string{w.Submission.StatusSubject(), w.Submission.OutboxSubject(), w.ReportSubject(), w.LinkSubject() + ".>", "gale.results", ">"} {
		assert.False(t, eavesdropper.maySubscribe(subject), subject)
	}

	full.submit("p", "--workers", "1", "--replace", "--fresh", "--key", marker, "--show-tuples")
	monitor.awaitTopology("p", "has been judged", func(s *nimbus.Status) bool {
		return s.ID != before.ID && s.Health.Verdict == nimbus.VerdictBelowGuarantee
	})
	texts = read(texts)
	assert.Contains(t, texts["status p"], `the key "`+marker)
	assert.Contains(t, texts["advise p"], `Hot key: "`+marker+`"`)

	// One verdict, wherever it is asked for.
	assert.Equal(t, nimbus.VerdictBelowGuarantee, monitor.awaitFlow("p").Health.Verdict)
	assert.Regexp(t, `^below the guarantee at "numbers": .*\nHealth: below its guarantee since `, texts["status p"])
	assert.Contains(t, texts["/metrics"], `gale_topology_health{topology="p",verdict="below_guarantee"} 1`)
	for _, what := range []string{"list --json", "status p --json", "/api/v1/cluster", "/api/v1/topologies/p"} {
		assert.Regexp(t, `"health": ?\{\s*"verdict": ?"below_guarantee"`, texts[what], what)
	}
}

// testAlerts checks the shipped rules against what a node really serves.
func (k keys) testAlerts(t *testing.T) {
	_, scrape := k.http(t, http.MethodGet, "/metrics", k.monitor.Credential)
	rules, err := os.ReadFile("../../../examples/prometheus/alerts.yml")
	require.NoError(t, err)
	names := regexp.MustCompile(`\bgale_\w+`).FindAllString(string(rules), -1)
	require.NotEmpty(t, names)
	for _, name := range names {
		assert.Contains(t, scrape, "\n# TYPE "+name+" ", "%s is not exported", name)
	}
	program.Promtool(t, scrape, "check", "metrics")
}
