package natsspout_test

import (
	"io"
	"slices"
	"strconv"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/natsspout"
	"github.com/gale-stream/gale/topology"
)

func broadcast(t *testing.T, n *connectors.NATS, first, end int) {
	for i := first; i < end; i++ {
		require.NoError(t, n.Conn.Publish("n.any", []byte(strconv.Itoa(i))))
	}
}

func TestTasksShareASubjectAndSubscribeAgainAfterARestart(t *testing.T) {
	t.Parallel()
	n := connectors.StartNATS(t, server.Options{})
	reading := connectors.Read(t, natsspout.Core(natsspout.CoreConfig[int]{URL: n.URL, Subject: "n.*"}),
		setup{Spout: []topology.SpoutOption{topology.Parallelism(2)}})
	n.AwaitSubscribers("n.any", 2)
	require.NoError(t, n.Conn.Publish("n.any", []byte("no number")))
	broadcast(t, n, 0, 500)
	reading.Await(t, 500)
	n.Stop()
	n.AwaitRetries(t)
	n.Start()
	n.AwaitSubscribers("n.any", 2)
	broadcast(t, n, 500, 1000)
	reading.Await(t, 1000)
	require.NoError(t, reading.Drain())
	assert.ElementsMatch(t, count(0, 1000), reading.Values())
	assert.EqualValues(t, 1, reading.Connector().Counters["dead_letters"])
	assert.True(t, reading.Report().Uncounted, "nobody knows what was published in between")
	assert.Len(t, reading.Logged("NATS cannot be read"), 2, "one for each task")
}

func TestMessagesThatFindNoRoomAreCounted(t *testing.T) {
	t.Parallel()
	n := connectors.StartNATS(t, server.Options{})
	held, hold := make(chan struct{}), make(chan struct{})
	reading := connectors.Read(t, natsspout.Core(natsspout.CoreConfig[int]{
		URL: n.URL, Subject: "n.any",
		Decode: func(m natsspout.Message) (int, error) {
			if string(m.Data) == "0" {
				close(held)
				<-hold
			}
			return 0, nil
		},
	}), setup{})
	n.AwaitSubscribers("n.any", 1)
	broadcast(t, n, 0, 1)
	<-held
	broadcast(t, n, 1, 1+65536+10)
	localrun.Eventually(t, "ten were dropped", func() bool { return reading.Connector().Counters["dropped"] == 10 })
	close(hold)
	assert.Len(t, reading.Await(t, 1+65536), 1+65536)
	assert.Len(t, reading.Logged("some are dropped"), 1)
	require.NoError(t, reading.Drain())
	assert.EqualValues(t, 10, reading.Report().Outcomes.Lost)
	assert.InDelta(t, 65537.0/65547, reading.Report().Level, 1e-9)
}

func TestASubjectThatIsNotAllowedIsRefused(t *testing.T) {
	t.Parallel()
	user := &server.User{Username: "u", Password: "p", Permissions: &server.Permissions{Subscribe: &server.SubjectPermission{Deny: []string{"secret"}}}}
	login := nats.UserInfo("u", "p")
	n := connectors.StartNATS(t, server.Options{Users: []*server.User{user}}, login)
	for subject, want := range map[string]string{"secret": "Permissions Violation", "a b": "invalid subject", "": "needs a Subject"} {
		core := natsspout.Core(natsspout.CoreConfig[int]{URL: n.URL, Options: []nats.Option{login}, Subject: subject})
		assert.ErrorContains(t, connectors.Read(t, core, setup{}).Wait(), want)
	}
}

func TestVersionsThatOverlapLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	n := connectors.StartNATS(t, server.Options{})
	core := natsspout.Core(natsspout.CoreConfig[int]{URL: n.URL, Subject: "n.any"})
	old, next := connectors.Read(t, core, setup{}), connectors.Read(t, core, setup{})
	old.AwaitLog("a submission is running") // or the drain would withdraw it
	next.AwaitLog("a submission is running")
	n.AwaitSubscribers("n.any", 2)
	drained, sent := make(chan error, 1), 0
	go func() { drained <- old.Drain() }()
	for ; len(drained) == 0; sent += 20 {
		broadcast(t, n, sent, sent+20)
		require.NoError(t, n.Conn.Flush())
	}
	require.NoError(t, <-drained)
	require.NoError(t, next.Drain())
	assert.Equal(t, count(0, sent), slices.Sorted(slices.Values(append(old.Values(), next.Values()...))))
}

// wrapper hides a spout's Listen.
type wrapper struct {
	spout.Spout[int]
	spout.Opener
	io.Closer
}

func TestACoreSpoutWorksInAWrapperThatHasNoListen(t *testing.T) {
	t.Parallel()
	n := connectors.StartNATS(t, server.Options{})
	reading := connectors.Read(t, func() spout.Spout[int] {
		s := natsspout.Core(natsspout.CoreConfig[int]{URL: n.URL, Subject: "n.any"})()
		return wrapper{s, s.(spout.Opener), s.(io.Closer)}
	}, setup{})
	n.AwaitSubscribers("n.any", 1)
	broadcast(t, n, 0, 10)
	assert.Equal(t, count(0, 10), reading.Await(t, 10))
	require.NoError(t, reading.Drain())
}
