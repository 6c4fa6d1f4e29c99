package access

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/wire/broker"
	"github.com/gale-stream/gale/internal/wire/broker/client"
)

// startServer returns the full cluster file of a server that enforces the roles.
func startServer(t *testing.T) File {
	own := NewCredential()
	server, err := broker.Start(broker.Options{Listen: "127.0.0.1:0", Token: string(own), Rights: own.Rights})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	return File{NATS: []string{server.URL()}, Credential: own}
}

// holder is a connection that can tell what the server has denied it.
type holder struct {
	*nats.Conn
	t *testing.T
}

func connectAs(t *testing.T, f File) holder {
	conn, err := f.Connect(system.Real, "test")
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return holder{conn, t}
}

func connectCaller(t *testing.T, full File) (_ holder, id string) {
	f, err := full.ForCaller()
	require.NoError(t, err)
	conn, id, err := f.ConnectCaller(system.Real, "test")
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return holder{conn, t}, id
}

// may returns which of "publish" and "subscribe" the server allows on a subject.
func (h holder) may(subject string) (allowed []string) {
	denied := func(what string) bool {
		require.NoError(h.t, h.FlushTimeout(time.Minute))
		return strings.Contains(fmt.Sprint(h.LastError()), fmt.Sprintf("Violation for %s to %q", what, subject))
	}
	if !strings.ContainsAny(subject, "*>") {
		require.NoError(h.t, h.Publish(subject, nil))
		if !denied("Publish") {
			allowed = append(allowed, "publish")
		}
	}
	_, err := h.SubscribeSync(subject)
	require.NoError(h.t, err)
	if !denied("Subscription") {
		allowed = append(allowed, "subscribe")
	}
	return allowed
}

// ofTheCluster holds subjects of the status, of tuples, of the store and of the servers.
var ofTheCluster = []string{
	">", "gale.>", "gale.nimbus.status", "gale.nimbus.list", "gale.nimbus.submit", "gale.nimbus.change", "gale.node.view", "gale.results",
	"gale.run.A.status", "gale.run.A.1.link.0.data", "gale.run.A.outbox", "gale.run.A.state.get", "gale.blob.x.0", "gale.logs.a",
	"$JS.API.STREAM.LIST", "$SYS.REQ.SERVER.PING", "_INBOX.>", "_INBOX.full.x", "_INBOX.monitor.x",
}

func TestACallerCanOnlyAskAndHearItsOwnAnswers(t *testing.T) {
	full := startServer(t)
	caller, id := connectCaller(t, full)
	_, other := connectCaller(t, full)
	assert.Equal(t, []string{"publish"}, caller.may("gale.ask.shop.quote."+id))
	assert.Equal(t, []string{"publish"}, caller.may("gale.ask.shop.quote."+id+".cancel"))
	assert.Equal(t, []string{"subscribe"}, caller.may("gale.answer."+id+".shop.1"))
	for _, subject := range append([]string{
		"gale.ask.>", "gale.ask.shop.quote.*", "gale.ask.shop.quote." + other, "gale.ask.shop.quote." + other + ".cancel",
		"gale.answer.>", "gale.answer.*.shop.1", "gale.answer." + other + ".shop.1",
	}, ofTheCluster...) {
		assert.Empty(t, caller.may(subject), subject)
	}
}

func TestACallersIDIsNoKey(t *testing.T) {
	full := startServer(t)
	_, id := connectCaller(t, full)
	f, err := full.ForCaller()
	require.NoError(t, err)
	conn, err := client.Dial(f.NATS[0], string(f.Credential)+"."+id, "test")
	require.NoError(t, err)
	defer conn.Close()
	assert.Empty(t, holder{conn, t}.may("gale.answer."+id+".shop.1"))

	for _, token := range []Secret{f.Credential, f.Credential + ".", f.Credential + "0.key", "caller..key"} {
		_, err := client.Dial(f.NATS[0], string(token), "test")
		assert.ErrorIs(t, err, nats.ErrAuthorization)
	}
}

func TestACallerCannotMakeTheServerPublishElsewhere(t *testing.T) {
	full := startServer(t)
	watcher := connectAs(t, full)
	heard, err := watcher.SubscribeSync("gale.nimbus.>")
	require.NoError(t, err)
	require.NoError(t, watcher.Flush())

	caller, id := connectCaller(t, full)
	subject := "gale.ask.shop.quote." + id
	require.NoError(t, caller.PublishRequest(subject, "gale.nimbus.change", nil)) // to which the server says that nobody listens
	require.NoError(t, caller.PublishMsg(&nats.Msg{Subject: subject, Header: nats.Header{"Nats-Trace-Dest": {"gale.nimbus.change"}}}))
	require.NoError(t, caller.FlushTimeout(time.Minute))
	assert.ErrorContains(t, caller.LastError(), `Violation for Publish to "gale.nimbus.change"`)

	require.NoError(t, watcher.Publish("gale.nimbus.last", nil))
	first, err := heard.NextMsg(time.Minute)
	require.NoError(t, err)
	assert.Equal(t, "gale.nimbus.last", first.Subject)
}

func TestAResponderServesOnlyItsOwnTopology(t *testing.T) {
	f, err := startServer(t).ForResponder("shop")
	require.NoError(t, err)
	responder := connectAs(t, f)
	assert.Equal(t, []string{"subscribe"}, responder.may("gale.ask.shop.quote.c"))
	assert.Equal(t, []string{"publish"}, responder.may("gale.answer.c.shop.1"))
	for _, subject := range append([]string{"gale.ask.bank.pay.c", "gale.ask.*.pay.c", "gale.answer.c.bank.1", "gale.answer.>"}, ofTheCluster...) {
		assert.Empty(t, responder.may(subject), subject)
	}
	for _, name := range []string{"", "*", ">", "a.b"} {
		_, err := File{}.ForResponder(name)
		assert.ErrorContains(t, err, "is not allowed")
	}
}

func TestNoOtherRoleAsksOrAnswers(t *testing.T) {
	full := startServer(t)
	monitor, err := full.ForMonitor()
	require.NoError(t, err)
	worker, err := full.ForWorker("shop")
	require.NoError(t, err)
	for _, f := range []File{monitor, worker} {
		h := connectAs(t, f)
		assert.Empty(t, h.may("gale.ask.shop.quote.c"))
		assert.Empty(t, h.may("gale.answer.c.shop.1"))
		_, _, err := f.ConnectCaller(system.Real, "test")
		assert.ErrorContains(t, err, "use a node's caller.json")
	}
}

func TestAStoredClusterFileYieldsACallersThatHoldsNoOtherSecret(t *testing.T) {
	full := sample(t, "cluster.json")
	full.External = &External{Password: "theirs"}
	caller, err := full.ForCaller()
	require.NoError(t, err)
	grant, ok := fakeCredential.Check(caller.Credential)
	assert.True(t, ok)
	assert.Equal(t, Grant{Role: Caller}, grant)

	data, err := json.Marshal(caller)
	require.NoError(t, err)
	assert.NotContains(t, string(data), string(fakeCredential))
	assert.NotContains(t, string(data), "theirs")
	_, err = caller.Connect(system.Real, "test")
	assert.ErrorContains(t, err, "can only ask ports")
	_, err = caller.ForMonitor()
	assert.ErrorContains(t, err, "may not do this")
}
