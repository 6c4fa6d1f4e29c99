//go:build unix

package e2e

import (
	"bufio"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/roster"
	"github.com/gale-stream/gale/internal/testing/program"
)

// keys is a trio with what it takes to call on each port of its first node.
type keys struct {
	*trio
	full, monitor access.File
	// member shows a node's certificate, and visitor none.
	member, visitor *tls.Config
}

func TestCredentials(test *testing.T) {
	t := onThisMachine(test)
	k := keys{trio: startTrio(t, []string{t.nodeAddress(), t.nodeAddress(), t.nodeAddress()})}
	identity, err := access.LoadIdentity(k.secrets, "127.0.0.1")
	require.NoError(t, err)
	k.member = identity.Peer()
	k.member.ServerName = "127.0.0.1"
	k.visitor = k.member.Clone()
	k.visitor.GetClientCertificate = nil
	k.full, err = access.Load(k.file)
	require.NoError(t, err)
	k.monitor, err = access.Load(filepath.Join(k.dir(0), "monitor.json"))
	require.NoError(t, err)
	supervisor := k.supervise("a")
	k.submit("p", "--workers", "1")

	test.Run("every port", k.testPorts)
	test.Run("a worker", k.testWorker)
	test.Run("a monitor", k.testMonitor)
	test.Run("alerts", k.testAlerts)
	test.Run("privacy", k.testPrivacy)

	texts := k.gale("status", "--json") + k.gale("node", "list", "--json") + k.awaitAnswer("logs", "p") + supervisor.Stderr.String()
	for _, node := range k.nodes {
		texts += node.Stderr.String()
	}
	worker, err := k.full.ForWorker("A")
	require.NoError(t, err)
	own := k.full.Credential
	for _, secret := range []access.Secret{own, own.Derive("peer"), own.Derive("route"), k.monitor.Credential, worker.Credential} {
		assert.NotContains(t, texts, string(secret))
	}
}

func (k keys) dial(t *testing.T, offset int) net.Conn {
	conn, err := net.Dial("tcp", k.port(0, offset))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(program.Patience)))
	return conn
}

// peer returns what the node says to another, on its first port.
func (k keys) peer(t *testing.T, config *tls.Config, token access.Secret) string {
	conn := tls.Client(k.dial(t, 0), config)
	hello := fmt.Sprintf(`{"protocol": 1, "token": %q}`, string(token))
	_, _ = conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(hello))), hello...))
	var size uint32
	if binary.Read(conn, binary.BigEndian, &size) != nil { // a refusal may come as an error at either step
		return ""
	}
	answer, err := io.ReadAll(io.LimitReader(conn, int64(size)))
	require.NoError(t, err)
	return string(answer)
}

// route reports whether the node answers a ping on a NATS route.
func (k keys) route(t *testing.T, config *tls.Config, password access.Secret) bool {
	conn := tls.Client(k.dial(t, 2), config)
	fmt.Fprintf(conn, "CONNECT {\"user\": \"route\", \"pass\": %q, \"name\": \"test\", \"cluster\": %q}\r\nPING\r\n",
		string(password), fromJSON[struct{ Cluster string }](t, textOf(t, k.dir(0), "node.json")).Cluster)
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		if lines.Text() == "PONG" {
			return true
		}
	}
	return false
}

func (k keys) http(t *testing.T, method, path string, credential access.Secret) (status int, body string) {
	request, err := http.NewRequest(method, k.full.HTTP+path, nil)
	require.NoError(t, err)
	if credential != "" {
		request.Header.Set("Authorization", "Bearer "+string(credential))
	}
	response, err := (&http.Transport{TLSClientConfig: k.visitor, DisableKeepAlives: true}).RoundTrip(request)
	require.NoError(t, err)
	data, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return response.StatusCode, string(data)
}

func (k keys) testPorts(t *testing.T) {
	own := k.full.Credential
	assert.Contains(t, k.peer(t, k.member, own.Derive("peer")), `"members"`)
	assert.Empty(t, k.peer(t, k.visitor, own.Derive("peer")))
	assert.True(t, k.route(t, k.member, own.Derive("route")))
	assert.False(t, k.route(t, k.visitor, own.Derive("route")))
	status, body := k.http(t, http.MethodGet, "/api/v1/cluster", own)
	assert.Equal(t, http.StatusOK, status)
	assert.Contains(t, body, `"name":"p"`)

	for _, wrong := range []access.Secret{"", access.NewCredential(), k.monitor.Credential + "0"} {
		assert.JSONEq(t, `{"refusal": "the credential is not its cluster's"}`, k.peer(t, k.member, wrong))
		assert.False(t, k.route(t, k.member, wrong))
		status, _ = k.http(t, http.MethodGet, "/api/v1/cluster", wrong)
		assert.Equal(t, http.StatusUnauthorized, status)
		status, body = k.http(t, http.MethodGet, "/healthz", wrong)
		assert.Equal(t, "200 ok\n", fmt.Sprint(status, " ", body))

		f := k.full
		f.Credential = wrong
		path := filepath.Join(t.TempDir(), "cluster.json")
		require.NoError(t, f.Write(path))
		r := run(machine{t}, command("gale", "list", "--cluster", path))
		assert.Equal(t, 1, r.Status)
		assert.Contains(t, r.Stderr, "the credential in the cluster file is refused")
	}
}

// bearer is a connection that knows what the server has denied it.
type bearer struct {
	*nats.Conn
	t *testing.T
}

func bear(t *testing.T, f access.File) bearer {
	conn, err := f.Connect(system.Real, t.Name())
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return bearer{conn, t}
}

func (h bearer) denied(what, subject string) bool {
	require.NoError(h.t, h.FlushTimeout(program.Patience))
	return strings.Contains(fmt.Sprint(h.LastError()), fmt.Sprintf("Violation for %s to %q", what, subject))
}

func (h bearer) mayPublish(subject string) bool {
	require.NoError(h.t, h.Publish(subject, nil))
	return !h.denied("Publish", subject)
}

func (h bearer) maySubscribe(subject string) bool {
	_, err := h.SubscribeSync(subject)
	require.NoError(h.t, err)
	return !h.denied("Subscription", subject)
}

// guarded holds subjects that only the full credential may use.
var guarded = []string{
	control.SubmitSubject, control.ChangeSubject, control.HeartbeatSubject, control.OrdersSubject("a"), roster.RemoveSubject,
	"gale.logs.a", "gale.blob.x.0", "$JS.API.STREAM.LIST", "$SYS.REQ.SERVER.PING", "_INBOX.full.x", "gale.run.AB.1.link.0.data",
}

func (k keys) testWorker(t *testing.T) {
	f, err := k.full.ForWorker("A")
	require.NoError(t, err)
	worker := bear(t, f)
	assert.True(t, worker.mayPublish("gale.run.A.outbox"))
	assert.True(t, worker.maySubscribe("gale.run.A.>"))
	assert.True(t, worker.maySubscribe(worker.NewInbox()))
	for _, subject := range append(guarded, control.ListSubject, control.ID(k.awaitFlow("p").ID).StatusSubject()) {
		assert.False(t, worker.mayPublish(subject), subject)
		assert.False(t, worker.maySubscribe(subject), subject)
	}
	for _, subject := range []string{">", "gale.run.*.outbox", "_INBOX.>"} {
		assert.False(t, worker.maySubscribe(subject), subject)
	}
	status, _ := k.http(t, http.MethodGet, "/api/v1/cluster", f.Credential)
	assert.Equal(t, http.StatusForbidden, status)
}

func (k keys) testMonitor(t *testing.T) {
	c := cluster{t: machine{t}, file: filepath.Join(k.dir(0), "monitor.json")}
	before := c.awaitFlow("p")
	assert.Contains(t, c.gale("list"), "running")
	assert.Contains(t, c.gale("node", "list"), "leader")
	for _, args := range [][]string{{"kill", "p"}, {"pause", "p"}, {"logs", "p"}, {"node", "remove", "n1"}} {
		r := run(c.t, c.command("gale", args...))
		assert.Equal(t, 1, r.Status)
		assert.Contains(t, r.Stderr, "a monitor's credential, which may not do this")
	}
	status, _ := k.http(t, http.MethodGet, "/api/v1/cluster", k.monitor.Credential)
	assert.Equal(t, http.StatusOK, status)
	status, _ = k.http(t, http.MethodPost, "/api/v1/cluster", k.monitor.Credential)
	assert.Equal(t, http.StatusForbidden, status)

	// The servers hold it to that, too.
	monitor := bear(t, k.monitor)
	for _, subject := range guarded {
		assert.False(t, monitor.mayPublish(subject), subject)
		assert.False(t, monitor.maySubscribe(subject), subject)
	}

	// Nor does a node write for it where it may not. Answers come in order, so one to the first
	// request would be heard before the one to the second.
	full := bear(t, k.full)
	heard, err := full.SubscribeSync("*.monitor.test")
	require.NoError(t, err)
	program.Await(t, "the subscription has reached the leader", func() bool {
		require.NoError(t, monitor.PublishRequest(control.ListSubject, "_INBOX.monitor.test", nil))
		_, err := heard.NextMsg(time.Second)
		return err == nil
	})
	for _, subject := range []string{control.ListSubject, roster.ViewSubject} {
		require.NoError(t, monitor.PublishRequest(subject, "gale.monitor.test", nil))
		require.NoError(t, monitor.PublishRequest(subject, "_INBOX.monitor.test", nil))
		msg, err := heard.NextMsg(program.Patience)
		require.NoError(t, err)
		assert.Equal(t, "_INBOX.monitor.test", msg.Subject)
	}
	assert.Equal(t, workerPIDs(before), workerPIDs(c.awaitFlow("p")))
}
