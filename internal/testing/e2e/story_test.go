//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/observe/explain"
	"github.com/gale-stream/gale/internal/testing/apps"
	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/nimbus"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/service"
	"github.com/gale-stream/gale/spout"
)

// oddID would do harm in a subject, a terminal, a URL or a page.
const oddID = "a.b *> \r\n\x1b[2J<b>&\"é/?#"

func (c cluster) monitorFile() string {
	return filepath.Join(filepath.Dir(c.callerFile()), "monitor.json")
}

// checkStoriesOverHTTP has a request followed by its headers, and reads its story from the API.
func checkStoriesOverHTTP(t *testing.T, c cluster, port *echoPort) {
	request, response := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(`{}`)), httptest.NewRecorder()
	request.Header.Set("X-Request-Id", oddID)
	request.Header.Set("Gale-Follow", "true")
	port.Handler().ServeHTTP(response, request)
	require.Equal(t, http.StatusOK, response.Code)

	monitor, err := access.Load(c.monitorFile())
	require.NoError(t, err)
	get := func(id string) (int, string) {
		return keys{full: monitor}.http(t, http.MethodGet, "/api/v1/topologies/echo/root?id="+url.QueryEscape(id), monitor.Credential)
	}
	status, body := get(oddID)
	require.Equal(t, http.StatusOK, status, body)
	var told explain.Story
	require.NoError(t, json.Unmarshal([]byte(body), &told))
	assert.Equal(t, oddID, told.ID)
	require.Len(t, told.Roots, 1)
	assert.Len(t, told.Roots[0].Steps, 3)
	for id, want := range map[string]int{"": http.StatusBadRequest, strings.Repeat("x", spout.MaxID+1): http.StatusBadRequest, "other": http.StatusNotFound} {
		status, body = get(id)
		assert.Equal(t, want, status, body)
	}
}

func TestARootsStoryOutlastsItsWorkerAndItsTopology(t *testing.T) {
	simulated(t, func(t *simulation) {
		c := startEcho(t)
		port, reader := c.dialEcho("narrow"), c.dial(c.monitorFile())
		ask := func(ctx context.Context, delay time.Duration) error {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			_, err := port.Ask(ctx, apps.Shout{Delay: delay})
			return err
		}
		require.NoError(t, ask(service.Follow(t.Context(), oddID), 30*time.Millisecond))
		require.NoError(t, ask(service.WithID(t.Context(), "on time"), 0))
		require.ErrorIs(t, ask(service.WithID(t.Context(), "twice"), time.Hour), context.DeadlineExceeded)
		require.ErrorContains(t, ask(service.WithID(t.Context(), strings.Repeat("x", 257)), 0), "the limit is 256")

		text := c.gale("explain", "echo", "--id", oddID)
		assert.Contains(t, text, `Root "a.b *> \r\n\x1b[2J<b>&\"é/?#" of echo`)
		assert.Regexp(t, `(?s)complete after .*\nnarrow-wall +\d .* 30 ms`, text)
		unknown := run(t, c.command("gale", "explain", "echo", "--id", "on time"))
		assert.Equal(t, 1, unknown.Status)
		assert.Contains(t, unknown.Stderr, "those that asked to be followed")
		assert.NotContains(t, c.gale("explain", "echo", "--json")+c.gale("status", "echo", "--json"), "twice")

		running := c.awaitTopology("echo", "has its workers", func(s *nimbus.Status) bool { return s.Workers[0].PID > 0 && s.Workers[1].PID > 0 })
		for _, pid := range workerPIDs(running) {
			t.signalWorker(pid, syscall.SIGKILL)
		}
		succeed(t, c.echo("--replace"))
		port = c.dialEcho("narrow")
		require.NoError(t, ask(service.Follow(t.Context(), "twice"), 0))
		c.kill("echo")

		var stories []nimbus.Story
		program.Await(t, "the last story has come", func() bool {
			stories, _ = reader.Stories(t.Context(), "echo", "twice")
			return len(stories) == 2
		})
		assert.Equal(t, []outcome.Outcome{outcome.Complete, outcome.Expired}, []outcome.Outcome{stories[0].Outcome, stories[1].Outcome})
		assert.NotEqual(t, stories[0].Run, stories[1].Run)
		assert.Contains(t, stories[1].Sentence, "narrow-wall")
		assert.Len(t, stories[1].Steps, 2)
		assert.Contains(t, c.gale("explain", "echo", "--id", "twice", "--json"), `"followed": true`)
		for name, want := range map[[2]string]error{{"echo", "on time"}: nimbus.ErrNotFound, {"other", "twice"}: nimbus.ErrNotFound, {"echo", ""}: nimbus.ErrInvalid} {
			_, err := reader.Stories(t.Context(), name[0], name[1])
			require.ErrorIs(t, err, want, name)
		}
	})
}

func TestARootsStoryOutlastsTheLeader(t *testing.T) {
	simulated(t, func(t *simulation) {
		c := startTrio(t, namedNodes)
		c.supervise("a")
		succeed(t, c.echo("--workers", "1"))
		port, err := service.Dial[apps.Shout, string](c.context(), c.file, "echo", "narrow")
		require.NoError(t, err)
		defer port.Close()
		_, err = port.Ask(service.Follow(t.Context(), "mine"), apps.Shout{})
		require.NoError(t, err)
		assert.Contains(t, c.gale("explain", "echo", "--id", "mine"), "complete after")

		c.nodes[c.awaitWhole()].Kill()
		assert.Contains(t, c.gale("explain", "echo", "--id", "mine"), `Root "mine" of echo`)
	})
}
