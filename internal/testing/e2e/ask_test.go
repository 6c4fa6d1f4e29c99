//go:build unix

package e2e

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/testing/apps"
	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/nimbus"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/service"
	"github.com/gale-stream/gale/spout"
)

type echoPort = service.Port[apps.Shout, string]

// startEcho starts a cluster that runs [apps.Echo].
func startEcho(t testbed) cluster {
	c, _ := startDev(t, t.TempDir())
	succeed(t, c.echo())
	return c
}

func (c cluster) echo(args ...string) invocation {
	return c.command("echo", append([]string{"submit", "--workers", "2", "--slots", "1"}, args...)...)
}

// callerFile returns the caller.json of a node, or of gale dev's.
func (c cluster) callerFile() string {
	return filepath.Join(strings.TrimSuffix(filepath.Dir(c.file), "nimbus"), "nimbus", "caller.json")
}

func (c cluster) dialEcho(name string) (port *echoPort) {
	program.Await(c.t, name+" is served", func() bool {
		var err error
		port, err = service.Dial[apps.Shout, string](c.context(), c.callerFile(), "echo", name)
		if !errors.Is(err, service.ErrUnavailable) {
			require.NoError(c.t, err)
		}
		return err == nil
	})
	c.t.Cleanup(port.Close)
	return port
}

func shout(port *echoPort, within, delay time.Duration) (service.Answer[string], error) {
	ctx, cancel := context.WithTimeout(context.Background(), within)
	defer cancel()
	return port.Ask(ctx, apps.Shout{Text: "hello", Delay: delay})
}

func TestARealProcessIsAskedWithTheCallersFile(test *testing.T) {
	t := onThisMachine(test)
	c := startEcho(t)
	port := c.dialEcho("wide")
	answer, err := port.Ask(t.Context(), apps.Shout{Text: "hello"})
	require.NoError(t, err)
	assert.Equal(t, service.Answer[string]{Value: "hello", Level: 1, Latency: answer.Latency}, answer)

	front := httptest.NewServer(port.Handler())
	defer front.Close()
	response, err := front.Client().Post(front.URL, "application/json", strings.NewReader(`{"Text": "hi"}`))
	require.NoError(t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(t, errors.Join(err, response.Body.Close()))
	assert.JSONEq(t, `{"value": "hi", "outcome": "complete", "level": 1}`, string(body))
	checkStoriesOverHTTP(test, c, port)

	for _, args := range [][]string{{"status"}, {"kill", "echo"}, {"logs", "echo"}, {"ui"}} {
		r := run(t, command("gale", append(args, "--cluster", c.callerFile())...))
		assert.Equal(t, 1, r.Status, args)
		assert.Contains(t, r.Stderr, "cluster.json", args)
	}
	var k keys
	k.full, err = access.Load(c.file)
	require.NoError(t, err)
	caller, err := access.Load(c.callerFile())
	require.NoError(t, err)
	status, _ := k.http(test, http.MethodGet, "/api/v1/cluster", caller.Credential)
	assert.Equal(t, http.StatusForbidden, status)
}

func TestDialSaysWhatIsWrong(t *testing.T) {
	simulated(t, func(t *simulation) {
		c := startEcho(t)
		began := time.Now()
		_, err := service.Dial[apps.Shout, string](c.context(), c.callerFile(), "echo", "deep")
		require.ErrorIs(t, err, service.ErrUnavailable)
		assert.ErrorContains(t, err, `no worker serves port "deep" of topology "echo"`)
		assert.Less(t, time.Since(began), time.Second)

		_, err = service.Dial[apps.Shout, int](c.context(), c.callerFile(), "echo", "wide")
		assert.Regexp(t, `caller's types are "apps.Shout#\w+ -> int#\w+", and the port's are "apps.Shout#\w+ -> string#\w+"`, err)
		_, err = service.Dial[apps.Shout, string](c.context(), filepath.Join(filepath.Dir(c.callerFile()), "monitor.json"), "echo", "wide")
		assert.ErrorContains(t, err, "use a node's caller.json")

		type ownCopy apps.Shout
		port, err := service.Dial[ownCopy, string](c.context(), c.file, "echo", "wide")
		require.NoError(t, err)
		defer port.Close()
		answer, err := port.Ask(t.Context(), ownCopy{Text: "hello"})
		require.NoError(t, err)
		assert.Equal(t, "hello", answer.Value)

		response, body := httptest.NewRecorder(), `{"Text": "`+strings.Repeat("x", 1<<20-20)+`"}`
		port.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)))
		assert.Equal(t, http.StatusRequestEntityTooLarge, response.Code)
		assert.Contains(t, response.Body.String(), "once it is encoded")
	})
}

func TestARemoteMissIsInTimeAndACancelledRootEnds(t *testing.T) {
	simulated(t, func(t *simulation) {
		t.world.SetLatency(5 * time.Millisecond)
		dir := filepath.Join(t.TempDir(), "nimbus") // on a machine of its own, so a round trip takes 20 ms
		c := cluster{t: t, file: filepath.Join(dir, "cluster.json")}
		c.awaitFile(t.start(command("gale", "nimbus", "--dir", dir, "--listen", t.nodeAddress())))
		c.startSupervisor("a", t.TempDir(), 1)
		succeed(t, c.echo("--workers", "1"))
		port := c.dialEcho("narrow")
		for range 60 { // from which the caller learns how long the way back is
			_, err := shout(port, time.Second, time.Millisecond)
			require.NoError(t, err)
		}
		answer, err := shout(port, 200*time.Millisecond, time.Hour)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, "narrow-wall", answer.Component, answer.Reason)
		assert.InDelta(t, 195*time.Millisecond, answer.Latency, float64(5*time.Millisecond))

		began := time.Now()
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		_, err = port.Ask(ctx, apps.Shout{Delay: time.Hour})
		require.ErrorIs(t, err, context.Canceled)
		c.awaitTopology("echo", "has ended both roots", func(s *nimbus.Status) bool { return s.Outcomes.Expired == 2 })
		assert.Less(t, time.Since(began), 5*time.Second, "the port's deadline is 20 s")
	})
}

func TestAWorkerWithNoTaskOfAPortIsNotAsked(t *testing.T) {
	simulated(t, func(t *simulation) {
		port := startEcho(t).dialEcho("narrow")
		for range 50 {
			_, err := shout(port, time.Second, 0)
			require.NoError(t, err)
		}
	})
}

func TestAFrozenWorkerCostsACallerOnlyItsDeadline(t *testing.T) {
	simulated(t, func(t *simulation) {
		c := startEcho(t)
		port := c.dialEcho("wide").Fallback(func(missed spout.Root[apps.Shout]) string { return missed.Outcome.String() })
		running := c.awaitTopology("echo", "has its workers", func(s *nimbus.Status) bool { return s.Workers[0].PID > 0 && s.Workers[1].PID > 0 })
		for _, pid := range workerPIDs(running) {
			t.signalWorker(pid, syscall.SIGSTOP)
		}
		answer, err := shout(port, 100*time.Millisecond, 0)
		require.NoError(t, err)
		assert.Equal(t, outcome.Expired.String(), answer.Value)
		assert.Less(t, answer.Latency, 100*time.Millisecond)

		for _, pid := range workerPIDs(running) {
			t.signalWorker(pid, syscall.SIGKILL)
		}
		program.Await(t, "answers come again", func() bool {
			answer, _ := shout(port, 100*time.Millisecond, 0)
			return answer.Value == "hello"
		})
	})
}

func TestOnlyTheVersionThatReadsIsAsked(t *testing.T) {
	simulated(t, func(t *simulation) {
		c := startEcho(t)
		port := c.dialEcho("wide")
		held := make(chan string, 1)
		go func() {
			answer, _ := shout(port, 20*time.Second, 10*time.Second)
			held <- answer.Value
		}()
		replacing := t.start(c.echo("--replace", "--label", "new ", "--open-delay", "2s"))
		var phases []string
		for len(phases) < 2 {
			answer, err := shout(port, time.Second, 0)
			require.NoError(t, err)
			if len(phases) == 0 || phases[len(phases)-1] != answer.Value {
				phases = append(phases, answer.Value)
			}
			time.Sleep(50 * time.Millisecond)
		}
		assert.Equal(t, []string{"hello", "new hello"}, phases)
		assert.Empty(t, held, "the new version does not wait for the old one's calls")
		assert.Equal(t, "hello", <-held, "a drain finishes what has been asked")
		replacing.Exits(0)

		c.kill("echo")
		_, err := shout(port, time.Second, 0)
		assert.ErrorContains(t, err, "no worker serves")
	})
}
