//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/nimbus"
)

// visitor makes requests of one listener, with one credential.
type visitor struct {
	t          testing.TB
	base       string
	credential access.Secret
}

func visit(t testing.TB, clusterFile string) visitor {
	f, err := access.Load(clusterFile)
	require.NoError(t, err)
	return visitor{t, f.HTTP, f.Credential}
}

// ask sends "METHOD PATH [BODY]", and returns "STATUS BODY".
func (v visitor) ask(line string) string {
	v.t.Helper()
	parts := append(strings.SplitN(line, " ", 3), "")
	request, err := http.NewRequestWithContext(v.t.Context(), parts[0], v.base+parts[1], strings.NewReader(parts[2]))
	require.NoError(v.t, err)
	request.Header.Set("Authorization", "Bearer "+string(v.credential))
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	require.NoError(v.t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(v.t, err)
	require.NoError(v.t, response.Body.Close())
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

// scrape returns /metrics, which must pass Prometheus's linter.
func (v visitor) scrape() string {
	v.t.Helper()
	text, ok := strings.CutPrefix(v.ask("GET /metrics"), "200 ")
	require.True(v.t, ok, text)
	problems, err := promlint.New(strings.NewReader(text)).Lint()
	require.NoError(v.t, err)
	require.Empty(v.t, problems)
	return text
}

// said returns the groups of a pattern, once a process has logged it.
func said(t testing.TB, p *program.Process, pattern string) (groups []string) {
	program.Await(t, pattern+" is logged", func() bool {
		groups = regexp.MustCompile(pattern).FindStringSubmatch(p.Stderr.String())
		return groups != nil
	})
	return groups[1:]
}

func TestAClusterCanBeMonitored(test *testing.T) {
	t := onThisMachine(test)
	dir := t.TempDir()
	c, _ := startDev(t, dir, "--supervisors", "1", "--slots", "1")
	extra := t.start(c.command("gale", "supervisor", "--name", "s", "--dir", t.TempDir(), "--slots", "1", "--http", ":0"))
	c.awaitSupervisor("s")
	c.submit("p", "--fail-with", "red \x1b[31m", "--say", "hello")
	c.awaitTopology("p", "has failures", func(s *nimbus.Status) bool { return s.Outcomes.Failed > 0 })
	full, monitor := visit(t, c.file), visit(t, filepath.Join(dir, "nimbus", "monitor.json"))

	assert.Contains(t, monitor.scrape(), "\ngale_nimbus_leader 1\n")
	assert.Regexp(t, `\ngale_component_misses_total\{component="relay",outcome="failed",topology="p"\} [1-9]`, monitor.scrape())
	assert.Equal(t, "200 ok\n", visitor{t: t, base: full.base}.ask("GET /readyz"))

	supervisor := visitor{t, said(t, extra, `url=(http://[^/]+)`)[0], monitor.credential}
	assert.Contains(t, supervisor.scrape(), `gale_supervisor_workers{supervisor="s"} 1`)
	supervisor.credential = ""
	assert.Equal(t, "200 ok\n", supervisor.ask("GET /readyz"))
	assert.Regexp(t, "^401", supervisor.ask("GET /metrics"))

	const p = "/api/v1/topologies/p"
	for line, want := range map[string]string{
		"GET " + p:                                             `^200 .*"longest":true`,
		"GET " + p + "/logs?tail=50":                           `^200 .*"text":"hello"`,
		"GET " + p + "/logs?tail=0":                            `^400 .*choose from 1 to 2000`,
		"GET " + p + "/workers/1/profiles/heap":                "^200 \x1f",
		"GET " + p + "/workers/2/profiles/heap":                `^400 .*choose from 0 to 1`,
		"GET " + p + "/workers/0/profiles/disk":                `^400 .*not a kind of profile`,
		"GET /api/v1/topologies/q":                             `^404 {"error"`,
		"GET /api/v1/topologies/a.*":                           `^400 .*not the name of a topology`,
		"GET " + p + "/kill":                                   `^405 .*takes POST`,
		"POST " + p + `/kill {"within_ns": -1}`:                `^400 .*within_ns`,
		"POST " + p + `/rebalance {"wrokers": 1}`:              `^400 .*wrokers`,
		"POST " + p + `/rebalance {"parallelism": {"x": 1}}`:   `^409 .*x`,
		"POST " + p + "/kill " + strings.Repeat(" ", 1<<17+10): `^413 .*above 128 KiB`,
	} {
		assert.Regexp(t, want, full.ask(line), "%.80s", line)
	}
	for _, line := range []string{"GET " + p + "/logs", "GET " + p + "/workers/0/profiles/heap", "POST " + p + "/kill"} {
		assert.Regexp(t, "^403", monitor.ask(line), line)
	}

	path := filepath.Join(t.TempDir(), "cpu.pprof")
	assert.Equal(t, path+"\n", c.gale("profile", "p", "--seconds", "1", "-o", path))
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.True(t, strings.HasPrefix(string(data), "\x1f\x8b"), "a profile is gzipped")

	assert.Regexp(t, `^200 .*"state":"finished"`, full.ask("POST "+p+"/kill"))
	final := c.awaitState("p", "finished").Outcomes
	assert.Contains(t, monitor.scrape(), fmt.Sprintf("gale_roots_total{outcome=\"failed\",topology=\"p\"} %d\n", final.Failed))
	program.Await(t, "the API and the command tell of the same events", func() bool { // the last verdict may come between the two
		served := fromJSON[any](t, strings.TrimPrefix(monitor.ask("GET "+p+"/events"), "200 "))
		return assert.ObjectsAreEqual(served, fromJSON[any](t, c.gale("events", "p", "--json")))
	})
	assert.Regexp(t, `^404 .*has no run`, monitor.ask("GET "+p+"/history?run=none"))
	text := c.gale("explain", "p")
	assert.Contains(t, text, `because relay failed: red \x1b[31m`, "the traces outlast the workers")
	assert.NotContains(t, text, "\x1b")
	assert.JSONEq(t, strings.TrimPrefix(monitor.ask("GET "+p+"/explain"), "200 "), c.gale("explain", "p", "--json"))
}

func TestALocalRunCanBeMonitored(test *testing.T) {
	t := onThisMachine(test)
	file := filepath.Join(t.TempDir(), "reader")
	probe := t.start(command("probe", "--ui", "localhost:0", "--ui-credential", file))
	link := said(t, probe, `the dashboard is at (http://[^/]+)/signin\?token=(\S+)\n`)
	credential, err := access.ReadCredential(file)
	require.NoError(t, err)
	owner, reader := visitor{t, link[0], access.Secret(link[1])}, visitor{t, link[0], credential}

	program.Await(t, "it is ready", func() bool { return reader.ask("GET /readyz") == "200 ok\n" })
	assert.Contains(t, reader.scrape(), `gale_topology_state{state="running",topology="probe"} 1`)
	assert.Regexp(t, "^403", reader.ask("POST /api/v1/topologies/probe/kill"))
	program.Await(t, "it has events", func() bool { return strings.Contains(reader.ask("GET /api/v1/events"), `"kind":"started"`) })
	program.Await(t, "it has a history", func() bool { return strings.Contains(reader.ask("GET /api/v1/topologies/probe/history"), `"p99_ns":`) })

	taken := run(t, command("probe", "--ui", strings.TrimPrefix(link[0], "http://")))
	assert.Equal(t, 1, taken.Status)
	assert.Contains(t, taken.Stderr, "address already in use")
	for _, args := range [][]string{{"--ui", "0.0.0.0:0"}, {"--ui", "x"}, {"--ui-credential", file}, {"submit", "--ui", ":0"}} {
		r := run(t, command("probe", args...))
		assert.Equal(t, 2, r.Status, args)
		assert.Contains(t, r.Stderr, "--ui")
	}

	assert.Regexp(t, `^200 .*"state":"finished"`, owner.ask("POST /api/v1/topologies/probe/kill"))
	ended := probe.Wait()
	assert.Zero(t, ended.Status)
	assert.True(t, json.Valid([]byte(ended.Stdout)), ended.Stdout)
}
