package natsspout_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/natsspout"
	"github.com/gale-stream/gale/topology"
)

// portServer runs a port on the subject "ask", whose bolt does what each request says.
type portServer struct {
	*connectors.NATS
	*localrun.Run
	t             *testing.T
	held, release chan struct{}
}

func servePort(t *testing.T, config natsspout.PortConfig[string, string]) *portServer {
	s := &portServer{NATS: connectors.StartNATS(t, server.Options{}), t: t, held: make(chan struct{}), release: make(chan struct{})}
	config.Requests.URL, config.Requests.Subject = s.URL, "ask"
	s.Run = localrun.Start(t, localrun.Patience, func(b *topology.Builder) {
		natsspout.AddPort(b, "it", config, func(in topology.Stream[string]) topology.Stream[string] {
			return topology.AddBolt(b, "work", in.Shuffle(), bolt.Of(s.work), topology.WaitsOnIO(10))
		}, topology.Guarantee(0.5))
	})
	s.AwaitSubscribers("ask", 1)
	return s
}

func (s *portServer) work(c *bolt.Call[string], what string) error {
	switch what {
	case "fail":
		return errors.New("a secret")
	case "hang":
		<-c.Context().Done()
	case "hold":
		close(s.held)
		<-s.release
	case "half":
		c.Achieved(0.5)
	}
	c.Emit("did " + what)
	return nil
}

// ask returns the reply's data and headers as text.
func (s *portServer) ask(data, timeout string) string {
	m := &nats.Msg{Subject: "ask", Data: []byte(data), Header: nats.Header{natsspout.TimeoutHeader: {timeout}}}
	reply, err := s.Conn.RequestMsg(m, localrun.Patience)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(string(reply.Data), reply.Header)
}

func TestAPortRepliesToEveryRequest(t *testing.T) {
	t.Parallel()
	s := servePort(t, natsspout.PortConfig[string, string]{})
	for range 101 { // which would halt any other spout
		assert.Equal(t, "map[Nats-Service-Error:[the request, its id or its time limit cannot be decoded] Nats-Service-Error-Code:[400]]", s.ask("{", ""))
	}
	assert.Contains(t, s.ask(`"it"`, "soon"), "time limit cannot be decoded] Nats-Service-Error-Code:[400]")
	require.NoError(t, s.Conn.Publish("ask", []byte(`"it for nobody"`)))
	assert.Equal(t, `"did it"map[Gale-Level:[1] Gale-Outcome:[complete]]`, s.ask(`"it"`, ""))
	assert.Equal(t, `"did half"map[Gale-Level:[0.5] Gale-Outcome:[partial]]`, s.ask(`"half"`, "1h"))
	assert.Equal(t, "map[Gale-Component:[work] Gale-Level:[0] Gale-Outcome:[failed] Nats-Service-Error:[request failed at work] Nats-Service-Error-Code:[502]]",
		s.ask(`"fail"`, ""))
	assert.Regexp(t, `Gale-Outcome:\[(expired|shed)\].*Code:\[50[34]\]`, s.ask(`"hang"`, "50ms"))
	require.NoError(t, s.Drain())
	ledger := s.Report().Outcomes
	assert.Equal(t, []uint64{107, 2, 1, 103, 1}, []uint64{ledger.Emitted, ledger.Complete, ledger.Partial, ledger.Failed, ledger.Expired + ledger.Shed})
}

func TestAPortsFallbackAndEncoding(t *testing.T) {
	t.Parallel()
	s := servePort(t, natsspout.PortConfig[string, string]{
		Fallback: func(missed spout.Root[string]) string { return missed.Value + " missed at " + missed.Component },
		Encode: func(answer string) ([]byte, error) {
			if answer == "did wrong" {
				panic("a secret")
			}
			return []byte(answer + " "), nil
		},
	})
	assert.Equal(t, "fail missed at work map[Gale-Component:[work] Gale-Fallback:[true] Gale-Level:[0] Gale-Outcome:[failed]]", s.ask(`"fail"`, ""))
	assert.Equal(t, "map[Nats-Service-Error:[the answer could not be sent] Nats-Service-Error-Code:[500]]", s.ask(`"wrong"`, ""))
	require.NoError(t, s.Drain())
	assert.EqualValues(t, 1, s.Connector().Counters["unsent_replies"])
}

func TestAPortRepliesDuringADrain(t *testing.T) {
	t.Parallel()
	s := servePort(t, natsspout.PortConfig[string, string]{})
	reply, drained := make(chan string), make(chan error)
	go func() { reply <- s.ask(`"hold"`, "") }()
	<-s.held
	go func() { drained <- s.Drain() }()
	s.AwaitSubscribers("ask", 0)
	close(s.release)
	assert.Contains(t, <-reply, `"did hold"`)
	require.NoError(t, <-drained)
}

func TestEachMessageMayHaveItsOwnDeadline(t *testing.T) {
	t.Parallel()
	for name, deadline := range map[string]func(natsspout.Message, int) time.Duration{
		"from the header": nil,
		"from the value":  func(_ natsspout.Message, hours int) time.Duration { return time.Duration(hours) * time.Hour },
	} {
		t.Run(name, func(t *testing.T) {
			n := connectors.StartNATS(t, server.Options{})
			var left localrun.List[time.Duration]
			localrun.Start(t, localrun.Patience, func(b *topology.Builder) {
				in := topology.AddSpout(b, "it", natsspout.Core(natsspout.CoreConfig[int]{URL: n.URL, Subject: "in", Deadline: deadline}),
					topology.Live(), topology.Deadline(time.Hour))
				topology.AddSink(b, "look", in.Global(), bolt.Of(func(c *bolt.SinkCall, _ int) error {
					due, _ := c.Context().Deadline()
					left.Add(time.Until(due).Round(time.Hour))
					return nil
				}))
			})
			n.AwaitSubscribers("in", 1)
			require.NoError(t, n.Conn.PublishMsg(&nats.Msg{Subject: "in", Data: []byte("5"), Header: nats.Header{natsspout.TimeoutHeader: {"5h"}}}))
			require.NoError(t, n.Conn.Publish("in", []byte("0")))
			assert.ElementsMatch(t, []time.Duration{5 * time.Hour, time.Hour}, left.Await(t, 2))
		})
	}
}
