package web_test

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/observe/web"
)

// site answers with the visitor's role and session.
type site struct {
	t                             *testing.T
	url                           string
	full, monitor, worker, reader access.Secret
}

func start(t *testing.T, trouble error) site {
	s := site{t: t, full: access.NewCredential(), reader: access.NewCredential()}
	monitor, err := access.File{Credential: s.full}.ForMonitor()
	require.NoError(t, err)
	worker, err := access.File{Credential: s.full}.ForWorker("S")
	require.NoError(t, err)
	s.monitor, s.worker = monitor.Credential, worker.Credential

	echo := func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, web.VisitorOf(r).Role, " ", string(web.VisitorOf(r).Session))
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/", echo)
	routes.HandleFunc("/logs", web.Restricted(echo))
	server, err := web.Start(system.Real, web.Config{
		Address: "127.0.0.1:0", Name: "gale.test", Credential: s.full, Reader: s.reader,
		Ready: func() error { return trouble }, Log: slog.New(slog.DiscardHandler),
	}, routes)
	require.NoError(t, err)
	t.Cleanup(server.Close)
	s.url = server.URL()
	return s
}

type answer struct {
	status int
	header http.Header
	body   string
}

// ask sends "METHOD PATH" with headers, given as names and values in turn.
func (s site) ask(line string, headers ...string) answer {
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, nil)
	require.NoError(s.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	require.NoError(s.t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	require.NoError(s.t, response.Body.Close())
	return answer{response.StatusCode, response.Header, string(body)}
}

func (s site) as(credential access.Secret, line string, headers ...string) int {
	return s.ask(line, append(headers, "Authorization", "Bearer "+string(credential))...).status
}

func TestOnlyTheHealthRoutesAnswerWithoutACredential(t *testing.T) {
	s := start(t, nil)
	assert.Equal(t, "ok\n", s.ask("GET /healthz").body)
	assert.Equal(t, "ok\n", s.ask("GET /readyz", "Host", "probe.test").body)
	for _, line := range []string{"GET /", "GET /metrics", "GET /page/app.js", "GET /signin", "GET /signin?token=x", "POST /healthz", "OPTIONS /api/v1"} {
		assert.Equal(t, 401, s.ask(line).status, line)
		assert.Equal(t, 401, s.as(access.NewCredential(), line), line)
		assert.Equal(t, 401, s.as("", line), line)
	}
	assert.Contains(t, s.ask("GET /api/v1/cluster").body, `{"error":"not signed in`)

	waiting := start(t, errors.New("the disk is full"))
	assert.Equal(t, 200, waiting.ask("GET /healthz").status)
	assert.Equal(t, 503, waiting.ask("GET /readyz").status)
	assert.Equal(t, "not ready: the disk is full\n", waiting.ask("GET /readyz").body)
}

func TestABrowserIsRefusedWithAPage(t *testing.T) {
	s := start(t, nil)
	for line, want := range map[string]string{
		"GET /": "<h1>Sign in to the dashboard</h1>", "GET /signin?token=x": "<h1>This link does not sign in</h1>", "GET /api/v1/cluster": `{"error":`,
	} {
		a := s.ask(line, "Accept", "text/html,*/*")
		assert.Equal(t, 401, a.status, line)
		assert.Contains(t, a.body, want, line)
	}
	assert.Regexp(t, "^not signed in", s.ask("GET /metrics", "Accept", "text/plain,*/*").body)

	foreign := s.ask("GET /", "Accept", "text/html", "Host", "a&b.test")
	assert.Equal(t, 403, foreign.status)
	assert.Contains(t, foreign.body, "<p>&#34;a&amp;b.test&#34; is not a name of this server")
	assert.Contains(t, foreign.header.Get("Content-Security-Policy"), "default-src 'none'; style-src 'sha256-")
}

func TestEachRoleGetsOnlyItsRoutes(t *testing.T) {
	s := start(t, nil)
	for credential, want := range map[access.Secret][]int{
		s.full: {200, 200, 200}, s.monitor: {200, 403, 403}, s.reader: {200, 403, 403}, s.worker: {403, 403, 403},
	} {
		assert.Equal(t, want, []int{s.as(credential, "GET /"), s.as(credential, "GET /logs"), s.as(credential, "POST /")})
	}
}

func TestOtherOriginsAndHostsAreRefused(t *testing.T) {
	s := start(t, nil)
	assert.Equal(t, 200, s.as(s.full, "POST /", "Origin", s.url))
	for _, origin := range []string{"http://other.test", "http://127.0.0.1:1", "null"} {
		assert.Equal(t, 403, s.as(s.full, "POST /", "Origin", origin), origin)
	}
	assert.Equal(t, 403, s.as(s.full, "POST /", "Sec-Fetch-Site", "same-site"))
	for host, want := range map[string]int{
		"localhost:9": 200, "[::1]:9": 200, "GALE.test": 200, "other.test": 403, "localhost.other.test": 403, "192.0.2.1": 403, ":80": 403,
	} {
		assert.Equal(t, want, s.as(s.full, "POST /", "Host", host, "Origin", "http://"+host), host)
		assert.Equal(t, want, s.as(s.full, "GET /", "Host", host), host)
	}
}

func TestALinkSignsInWithItsRoleUntilItExpires(t *testing.T) {
	s := start(t, nil)
	soon := time.Now().Add(time.Hour)
	link := web.Link("", s.full, soon)
	assert.NotContains(t, link, string(s.full))
	signedIn := s.ask("GET " + link)
	role, session, _ := strings.Cut(signedIn.body, " ")
	assert.Equal(t, "full", role)
	assert.Equal(t, 200, s.as(access.Secret(session), "POST /"))
	assert.Equal(t, 401, s.ask("GET /signin?token="+session).status, "a session cannot renew itself")

	cookie, attributes, _ := strings.Cut(signedIn.header.Get("Set-Cookie"), ";")
	assert.Contains(t, attributes, "HttpOnly")
	assert.Equal(t, 200, s.ask("GET /", "Cookie", cookie).status)
	assert.Equal(t, 403, s.ask("POST /", "Cookie", cookie).status)
	_, value, _ := strings.Cut(cookie, "=")
	assert.Equal(t, 403, s.as(access.Secret(value), "POST /"), "whoever is sent the cookie can only read")

	readOnly := web.Link("", s.monitor, soon)
	assert.Regexp(t, "^monitor ", s.ask("GET "+readOnly).body)
	for _, wrong := range []string{
		strings.Replace(readOnly, "monitor", "full", 1), web.Link("", s.full, time.Now().Add(-time.Second)),
		web.Link("", s.worker, soon), web.Link("", access.NewCredential(), soon),
		"/signin?token=" + string(s.monitor.Sign(access.Pass{Link: true, Role: access.Full, Expires: soon})),
	} {
		assert.Equal(t, 401, s.ask("GET "+wrong).status, wrong)
	}
}

func TestAnAddressWithoutAHostIsLoopback(t *testing.T) {
	for text, want := range map[string]string{
		":8080": "127.0.0.1:8080 true", "0": "127.0.0.1:0 true", "localhost:1": "127.0.0.1:1 true", "[::1]:2": "[::1]:2 true", "0.0.0.0:3": "0.0.0.0:3 false",
	} {
		address, loopback, err := web.ParseAddress(text)
		require.NoError(t, err)
		assert.Equal(t, want, fmt.Sprint(address, " ", loopback))
	}
	for _, text := range []string{"", "localhost", ":65536", ":-1", "gale.test:80", "http://127.0.0.1:80", "::1"} {
		_, _, err := web.ParseAddress(text)
		assert.ErrorContains(t, err, "write IP:PORT", text)
	}
}
