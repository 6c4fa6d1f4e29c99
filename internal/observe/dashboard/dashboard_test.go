package dashboard_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/controltest"
	"github.com/gale-stream/gale/internal/observe/dashboard"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/testing/bubble"
)

// start plays a nimbus that lists two topologies, and can give the status of only one. It returns
// the dashboard's connection to it.
func start(t *testing.T) *nats.Conn {
	conn := controltest.NewNetwork(t).Conn()
	sound := control.Status{Name: "sound", State: control.Running, Spec: &spec.Spec{
		Name: "sound", Components: []spec.Component{{Name: "source", Kind: spec.Spout, Parallelism: 1}},
	}}
	sound.Stall = &control.Stall{Epoch: 7, Text: "it is held"}
	_, err := conn.Subscribe("gale.>", func(msg *nats.Msg) {
		answer := control.Answer{Refusal: "it cannot be done"}
		if msg.Subject == control.ListSubject {
			answer = control.Answer{Cluster: &control.Cluster{Topologies: []control.Status{{Name: "broken"}, sound, sound}}}
		} else if q, _ := control.Decode[control.Query](msg.Data); q.Name == sound.Name {
			answer = control.Answer{Status: sound}
		} else {
			answer.NotFound = q.Name != "broken"
		}
		_ = control.Publish(conn, msg.Reply, answer) // it is asked again
	})
	require.NoError(t, err)
	return conn
}

// ask sends "METHOD PATH [BODY]".
func ask(conn *nats.Conn, line string) *httptest.ResponseRecorder {
	parts, w := append(strings.SplitN(line, " ", 3), ""), httptest.NewRecorder()
	dashboard.Routes(dashboard.Config{Conn: conn}).ServeHTTP(w, httptest.NewRequest(parts[0], parts[1], strings.NewReader(parts[2])))
	return w
}

func TestATopologyWithoutAStatusCostsOnlyItsOwnMetrics(t *testing.T) {
	text := ask(start(t), "GET /metrics").Body.String()
	assert.Contains(t, text, "\ngale_nimbus_available 1\n")
	assert.Contains(t, text, `gale_topology_available{topology="broken"} 0`)
	assert.Contains(t, text, `gale_topology_available{topology="sound"} 1`)
	assert.Equal(t, 1, strings.Count(text, `gale_topology_state{state="running",topology="sound"} 1`))
	assert.Equal(t, 1, strings.Count(text, "broken"))
}

func TestStatusesThatNeverComeDoNotCostTheOthersMetrics(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		conn := controltest.NewNetwork(t).Conn()
		sound := control.Status{Name: "sound", Health: control.Health{Verdict: control.VerdictHealthy}, Spec: &spec.Spec{Name: "sound"}}
		listed := control.Cluster{Topologies: []control.Status{sound, {Name: "bare"}}}
		for i := range 40 {
			listed.Topologies = append(listed.Topologies, control.Status{Name: fmt.Sprint("mute", i)})
		}
		answers := map[string]control.Answer{"": {Cluster: &listed}, "sound": {Status: sound}, "bare": {Status: control.Status{Name: "bare"}}}
		_, err := conn.Subscribe("gale.>", func(msg *nats.Msg) {
			q, _ := control.Decode[control.Query](msg.Data) // the request for the list has no name
			if answer, ok := answers[q.Name]; ok {
				_ = control.Publish(conn, msg.Reply, answer) // it is asked again
			}
		})
		require.NoError(t, err)

		text := ask(conn, "GET /metrics").Body.String()
		assert.Contains(t, text, `gale_topology_health{topology="sound",verdict="healthy"} 1`)
		assert.Len(t, regexp.MustCompile(`gale_topology_available\{topology="(mute\d+|bare)"\} 0`).FindAllString(text, -1), 41)
	})
}

func TestAStallIsInTheAPIAndTheMetrics(t *testing.T) {
	conn := start(t)
	assert.Contains(t, ask(conn, "GET /metrics").Body.String(), `gale_topology_stalled{topology="sound"} 1`)
	var topology struct{ Stall control.Stall }
	require.NoError(t, json.Unmarshal(ask(conn, "GET /api/v1/topologies/sound").Body.Bytes(), &topology))
	assert.Equal(t, control.Stall{Epoch: 7, Text: "it is held"}, topology.Stall)
}

func TestEachErrorHasItsStatus(t *testing.T) {
	conn := start(t)
	const at = "/api/v1/topologies/"
	for line, want := range map[string]int{
		"GET " + at + "sound":                  http.StatusOK,
		"GET " + at + "sound?run=a.b":          http.StatusBadRequest,
		"GET " + at + "sound/history?since=1h": http.StatusBadRequest,
		"GET /api/v1/events?after=-1":          http.StatusBadRequest,
		"GET " + at + "absent/history":         http.StatusNotFound,
		"GET " + at + "absent/events":          http.StatusNotFound,
		"GET " + at + "a.b":                    http.StatusBadRequest,
		"POST " + at + "sound/kill {":          http.StatusBadRequest,
		"GET " + at + "absent":                 http.StatusNotFound,
		"POST " + at + "absent/pause":          http.StatusNotFound,
		"GET " + at + "sound/colour":           http.StatusNotFound,
		"GET " + at + "sound/pause":            http.StatusMethodNotAllowed,
		"DELETE " + at + "sound":               http.StatusMethodNotAllowed,
		"POST " + at + "sound/pause":           http.StatusConflict,
		"GET " + at + "broken":                 http.StatusInternalServerError,
		"GET " + at + "broken/explain":         http.StatusInternalServerError,

		"POST " + at + "sound/kill " + strings.Repeat(" ", 1<<17+1): http.StatusRequestEntityTooLarge,
	} {
		w := ask(conn, line)
		assert.Equal(t, want, w.Code, "%.80s: %s", line, w.Body)
		assert.Equal(t, want != http.StatusOK, strings.HasPrefix(w.Body.String(), `{"error":`), "%.80s", line)
	}
	assert.Equal(t, "POST", ask(conn, "GET "+at+"sound/pause").Header().Get("Allow"))

	conn.Close()
	for _, path := range []string{at + "sound", at + "absent", "/api/v1/cluster"} {
		assert.Equal(t, http.StatusServiceUnavailable, ask(conn, "GET "+path).Code, path)
	}
}
