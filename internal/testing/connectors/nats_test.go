package connectors_test

import (
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt/natssink"
	"github.com/gale-stream/gale/bolt/window"
	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/spout/natsspout"
	"github.com/gale-stream/gale/topology"
)

// documented returns a user who may do just what a row of the manual's table of permissions says, and publish to own.
func documented(t *testing.T, row string, own ...string) *server.User {
	page, err := os.ReadFile("../../../docs/nats.md")
	require.NoError(t, err)
	prefix := ""
	for _, code := range regexp.MustCompile("`(.*?)`").FindAllSubmatch(regexp.MustCompile(`(?m)^\| `+row+` \|.*`).Find(page), -1) {
		if subject := string(code[1]); subject == jetstream.DefaultAPIPrefix {
			prefix = subject
		} else {
			own = append(own, prefix+subject)
		}
	}
	return &server.User{Username: row, Password: "p", Permissions: &server.Permissions{
		Publish: &server.SubjectPermission{Allow: own}, Subscribe: &server.SubjectPermission{Allow: []string{"_INBOX.>"}},
	}}
}

func TestTheDocumentedNATSPermissionsSuffice(t *testing.T) {
	t.Parallel()
	users := []*server.User{{Username: "admin", Password: "p"}, documented(t, "Spout"), documented(t, "Sink", "counts.*")}
	n := connectors.StartNATS(t, server.Options{Users: users}, nats.UserInfo("admin", "p"))
	_, err := n.JetStream.CreateStream(t.Context(), jetstream.StreamConfig{Name: "S", Subjects: []string{"in.*"}})
	require.NoError(t, err)
	out, err := n.JetStream.CreateStream(t.Context(), jetstream.StreamConfig{Name: "counts", Subjects: []string{"counts.*"}})
	require.NoError(t, err)
	for i := range 3 {
		_, err = n.JetStream.Publish(t.Context(), "in."+strconv.Itoa(i), []byte(strconv.Itoa(i)))
		require.NoError(t, err)
	}
	type count = window.Result[string, int64]
	run := connectors.Start(t, func(b *topology.Builder) {
		in := topology.AddSpout(b, "it", natsspout.JetStream(natsspout.JetStreamConfig[int]{
			URL: n.URL, Options: []nats.Option{nats.UserInfo("Spout", "p")}, Stream: "S", Consumer: "c", Subjects: []string{"in.0", "in.1"}, StopAtEnd: true,
		}), topology.Parallelism(2))
		counts, _ := window.Count(b, "count", window.ByKey(in, strconv.Itoa), window.Tumbling(time.Minute))
		topology.AddSink(b, "publish", counts.Global(), natssink.JetStream(natssink.Config[count]{
			URL: n.URL, Options: []nats.Option{nats.UserInfo("Sink", "p")}, Subject: "counts", Tokens: func(c count) []string { return []string{c.Key} },
		}), topology.Shadowed())
	})
	require.NoError(t, run.Wait())
	assert.Empty(t, run.Logged("Permissions Violation"))
	info, err := out.Info(t.Context())
	require.NoError(t, err)
	assert.EqualValues(t, 2, info.State.Msgs)
}
