package natsspout_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/spout/natsspout"
	"github.com/gale-stream/gale/topology"
)

func TestMain(m *testing.M) { os.Exit(connectors.Overlap(m)) }

type setup = connectors.Setup

var count = localrun.Count

// rig is a server with the stream "numbers".
type rig struct {
	*connectors.NATS
	t      *testing.T
	stream jetstream.Stream
	config natsspout.JetStreamConfig[int]
}

func newRig(t *testing.T, retention jetstream.RetentionPolicy) *rig {
	return newRigOf(t, jetstream.StreamConfig{Retention: retention})
}

func newRigOf(t *testing.T, config jetstream.StreamConfig) *rig {
	t.Parallel()
	return withStream(t, connectors.StartNATS(t, server.Options{}), config)
}

func withStream(t *testing.T, n *connectors.NATS, config jetstream.StreamConfig) *rig {
	config.Name, config.Subjects = "numbers", []string{"n.*"}
	stream, err := n.JetStream.CreateStream(t.Context(), config)
	require.NoError(t, err)
	return &rig{n, t, stream, natsspout.JetStreamConfig[int]{URL: n.URL, Stream: "numbers", Consumer: "reader"}}
}

func (r *rig) send(subject, data string) {
	_, err := r.JetStream.PublishAsync(subject, []byte(data), jetstream.WithStallWait(time.Minute))
	require.NoError(r.t, err)
}

func (r *rig) publish(first, end int) {
	for n := first; n < end; n++ {
		r.send([]string{"n.even", "n.odd"}[n%2], strconv.Itoa(n))
	}
	<-r.JetStream.PublishAsyncComplete()
}

func (r *rig) read(s setup) *connectors.Reading[int] {
	return connectors.Read(r.t, natsspout.JetStream(r.config), s)
}

func (r *rig) readToEnd(s setup) []int {
	r.t.Helper()
	return r.runToEnd(s).Values()
}

func (r *rig) runToEnd(s setup) *connectors.Reading[int] {
	r.t.Helper()
	config := r.config
	config.StopAtEnd = true
	reading := connectors.Read(r.t, natsspout.JetStream(config), s)
	require.NoError(r.t, reading.Wait())
	return reading
}

func (r *rig) acknowledged() int {
	consumer, err := r.JetStream.Consumer(r.t.Context(), "numbers", r.config.Consumer)
	require.NoError(r.t, err)
	return int(consumer.CachedInfo().AckFloor.Stream)
}

func (r *rig) awaitAcknowledged(through int) {
	r.t.Helper()
	localrun.Eventually(r.t, "all was acknowledged", func() bool { return r.acknowledged() == through })
}

// readSome drains a run once it has emitted n tuples.
func (r *rig) readSome(s setup, n int) *connectors.Reading[int] {
	r.t.Helper()
	reading := r.read(s)
	reading.Await(r.t, n)
	require.NoError(r.t, reading.Drain())
	return reading
}

func (r *rig) createConsumer(config jetstream.ConsumerConfig) {
	config.Durable = r.config.Consumer
	_, err := r.JetStream.CreateConsumer(r.t.Context(), "numbers", config)
	require.NoError(r.t, err)
}

func TestAStreamIsReadInOrderAndOnce(t *testing.T) {
	r := newRig(t, jetstream.LimitsPolicy)
	assert.Empty(t, r.readToEnd(setup{}))
	r.publish(0, 5000)
	assert.Equal(t, count(0, 5000), r.readToEnd(setup{}))
	assert.Equal(t, 5000, r.acknowledged())
	r.publish(5000, 5010)
	assert.Equal(t, count(5000, 5010), r.readToEnd(setup{}))
}

func TestNothingIsAcknowledgedBeforeItsEpochCommits(t *testing.T) {
	for _, retention := range []jetstream.RetentionPolicy{jetstream.LimitsPolicy, jetstream.InterestPolicy, jetstream.WorkQueuePolicy} {
		t.Run(retention.String(), func(t *testing.T) {
			r := newRig(t, retention)
			r.readToEnd(setup{}) // which makes the consumer
			r.publish(0, 3000)
			reading := r.read(setup{Uncommitted: true})
			reading.Await(t, 3000)
			reading.Crash()
			assert.Zero(t, r.acknowledged())
			assert.Equal(t, count(0, 3000), r.readToEnd(setup{}))
			r.awaitAcknowledged(3000)
		})
	}
}

func TestTheCheckpointDecidesWhereReadingResumes(t *testing.T) {
	r := newRig(t, jetstream.LimitsPolicy)
	saved := setup{State: t.TempDir()}
	resume := func(first, end int) {
		t.Helper()
		reading := r.read(saved)
		reading.Await(t, end-first)
		require.NoError(t, reading.Drain())
		assert.Equal(t, count(first, end), reading.Values())
		assert.Equal(t, end, r.acknowledged())
	}
	r.publish(0, 100)
	resume(0, 100)

	r.publish(100, 200)
	r.readToEnd(setup{}) // The consumer is now ahead of the checkpoint,
	resume(100, 200)

	r.publish(200, 300)
	_, err := r.JetStream.ResetConsumerToSequence(t.Context(), "numbers", "reader", 1) // behind it,
	require.NoError(t, err)
	resume(200, 300)

	r.publish(300, 400)
	require.NoError(t, r.JetStream.DeleteConsumer(t.Context(), "numbers", "reader")) // and gone.
	resume(300, 400)
}

func TestARestartOfTheServerLosesAndRepeatsNothing(t *testing.T) {
	r := newRig(t, jetstream.LimitsPolicy)
	r.publish(0, 2000)
	reading := r.read(setup{Uncommitted: true})
	reading.Await(t, 2000)
	r.Stop()
	r.AwaitRetries(t)
	r.Start()
	r.publish(2000, 4000)
	reading.Await(t, 4000)
	assert.Zero(t, r.acknowledged())
	require.NoError(t, reading.Drain())
	assert.Equal(t, count(0, 4000), reading.Values())
	assert.Equal(t, 4000, r.acknowledged())
	assert.Len(t, reading.Logged("cannot be read"), 1)
	assert.Len(t, reading.Logged("can be read again"), 1)
}

func TestDeliveriesThatGoAstrayAreAskedForAgain(t *testing.T) {
	r := newRig(t, jetstream.LimitsPolicy)
	r.publish(0, 3000)
	reached, hold := make(chan struct{}), make(chan struct{})
	r.config.StopAtEnd = true
	r.config.Decode = func(m natsspout.Message) (int, error) {
		if m.Sequence == 1 {
			close(reached)
			<-hold
		}
		return strconv.Atoi(string(m.Data))
	}
	reading := r.read(setup{})
	<-reached
	consumer, err := r.JetStream.Consumer(t.Context(), "numbers", "reader")
	require.NoError(t, err)
	_, err = consumer.Next()
	require.NoError(t, err)
	close(hold)
	require.NoError(t, reading.Wait())
	assert.Equal(t, count(0, 3000), reading.Values())
	assert.NotEmpty(t, reading.Logged("something else reads from the consumer"))
}

func TestAUsersConsumerKeepsItsLimitsAndRedeliversInVain(t *testing.T) {
	r := newRig(t, jetstream.LimitsPolicy)
	r.createConsumer(jetstream.ConsumerConfig{AckWait: time.Millisecond * 20, MaxAckPending: 100, MaxRequestBatch: 30, MaxRequestExpires: 200 * time.Millisecond})
	r.publish(0, 500)
	assert.Equal(t, count(0, 500), r.readToEnd(setup{}))
	r.awaitAcknowledged(500)
}

func TestAConsumerThatIsFullOfWhatYieldsNoTupleGoesOn(t *testing.T) {
	r := newRig(t, jetstream.LimitsPolicy)
	r.createConsumer(jetstream.ConsumerConfig{MaxAckPending: 2, MaxRequestExpires: 50 * time.Millisecond})
	for range 5 {
		r.send("n.any", "no number")
	}
	r.publish(0, 3)
	assert.Equal(t, count(0, 3), r.readToEnd(setup{}))
}

func TestStartPositionsAndSubjects(t *testing.T) {
	r := newRig(t, jetstream.LimitsPolicy)
	r.publish(0, 4)
	between := time.Now()
	r.publish(4, 8)
	for name, c := range map[string]struct {
		start    natsspout.Start
		subjects []string
		want     []int
	}{
		"sequence": {start: natsspout.AtSequence(7), want: []int{6, 7, 8}},
		"time":     {start: natsspout.AtTime(between), want: count(4, 9)},
		"newest":   {start: natsspout.Newest(), want: []int{8}},
		"even":     {subjects: []string{"n.even"}, want: []int{0, 2, 4, 6, 8}},
	} {
		r.config.Consumer, r.config.Start, r.config.Subjects = name, c.start, c.subjects
		got := r.readToEnd(setup{})
		defer func(config natsspout.JetStreamConfig[int]) {
			r.config = config
			assert.Equal(t, c.want, append(got, r.readToEnd(setup{})...), name)
		}(r.config)
	}
	r.publish(8, 9)
}

func TestUndecodableMessagesAreCountedAndTheStreamGoesOn(t *testing.T) {
	r := newRig(t, jetstream.LimitsPolicy)
	for _, data := range []string{"1", "{", "", "2"} {
		r.send("n.any", data)
	}
	r.publish(3, 4)
	r.config.StopAtEnd = true
	reading := r.read(setup{})
	require.NoError(t, reading.Wait())
	assert.Equal(t, []int{1, 2, 3}, reading.Values())
	assert.InDelta(t, 0.6, reading.Report().Level, 1e-9)
	assert.EqualValues(t, 2, reading.Connector().Counters["dead_letters"])
	require.Len(t, reading.Logged("cannot be decoded"), 1)
	assert.Contains(t, reading.Logged("cannot be decoded")[0], `n.any\", sequence 2`)

	var dead localrun.List[string]
	r.config.Consumer = "second"
	r.config.DeadLetter = func(m natsspout.Message, cause error) { dead.Add(fmt.Sprint(m.Sequence, " ", cause)) }
	r.config.Decode = func(m natsspout.Message) (int, error) {
		if m.Data[0] == '{' {
			return 0, errors.New("a brace")
		}
		return len(m.Data), nil
	}
	assert.Len(t, r.readToEnd(setup{}), 3)
	assert.Regexp(t, `^2 a brace\|3 panic: runtime error: index out of range \[0\] with length 0\n.*jetstream_test.go:\d+\)`, strings.Join(dead.Values(), "|"))
}

func TestAMessageThatLooksLikeAStatusIsDelivered(t *testing.T) {
	r := newRig(t, jetstream.LimitsPolicy)
	statuses := []string{"shipped", "100", "404", "408", "409", "503"}
	for _, status := range statuses {
		_, err := r.JetStream.PublishMsg(t.Context(), &nats.Msg{Subject: "n.any", Header: nats.Header{"Status": {status}}})
		require.NoError(t, err)
	}
	r.config.Decode = func(m natsspout.Message) (int, error) { return slices.Index(statuses, m.Header.Get("Status")), nil }
	assert.Equal(t, count(0, len(statuses)), r.readToEnd(setup{}))
}

func TestAUsersConsumerResumesUnderAnyDeliverPolicy(t *testing.T) {
	t.Parallel()
	soon := time.Now()
	for name, c := range map[string]struct {
		config jetstream.ConsumerConfig
		first  []int
	}{
		"new":              {jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverNewPolicy}, []int{4}},
		"last":             {jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverLastPolicy}, []int{2, 4}},
		"last per subject": {jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverLastPerSubjectPolicy}, []int{4}},
		"sequence":         {jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: 2}, []int{2, 4}},
		"time":             {jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &soon}, []int{0, 2, 4}},
	} {
		t.Run(name, func(t *testing.T) {
			r, saved := newRig(t, jetstream.LimitsPolicy), setup{State: t.TempDir()}
			r.publish(0, 4)
			c.config.FilterSubject = "n.even"
			r.createConsumer(c.config)
			r.publish(4, 6)
			assert.Equal(t, c.first, r.readSome(saved, len(c.first)).Values())
			r.publish(6, 10)
			assert.Equal(t, []int{6, 8}, r.readSome(saved, 2).Values())

			r.publish(10, 14)
			assert.Equal(t, []int{10, 12}, r.readToEnd(setup{}), "which takes the consumer past the checkpoint")
			r.publish(14, 15)
			last := r.readSome(saved, 3)
			assert.Equal(t, []int{10, 12, 14}, last.Values())
			assert.EqualValues(t, 1, last.Report().Level)
			r.awaitAcknowledged(15)
		})
	}
}

func TestLargeMessages(t *testing.T) {
	r := newRig(t, jetstream.LimitsPolicy)
	for n := range 20 {
		r.send("n.any", strconv.Itoa(n)+strings.Repeat(" ", 1_000_000))
	}
	r.publish(20, 21)
	r.config.Decode = func(m natsspout.Message) (int, error) { return int(m.Sequence - 1), nil }
	assert.Equal(t, count(0, 21), r.readToEnd(setup{}))
}

func TestALiveSpoutsClockStartsWhenTheMessageWasStored(t *testing.T) {
	r := newRig(t, jetstream.LimitsPolicy)
	r.publish(0, 10)
	stored := time.Now()
	localrun.Eventually(t, "they were old", func() bool { return time.Since(stored) > 300*time.Millisecond })
	assert.Empty(t, r.readToEnd(setup{Spout: []topology.SpoutOption{topology.Live(), topology.Deadline(250 * time.Millisecond)}}))
	assert.Equal(t, 10, r.acknowledged())
	r.config.Consumer = "waiting"
	assert.Len(t, r.readToEnd(setup{Spout: []topology.SpoutOption{topology.Deadline(250 * time.Millisecond)}}), 10)
}

func TestLagIsReported(t *testing.T) {
	r := newRig(t, jetstream.LimitsPolicy)
	r.createConsumer(jetstream.ConsumerConfig{MaxAckPending: 100})
	r.publish(0, 350)
	reading := r.read(setup{Uncommitted: true})
	localrun.Eventually(t, "the lag was known", func() bool { return reading.Connector().Lag == 250 })
	assert.Len(t, reading.Logged("MaxAckPending"), 1)
}

func TestWhatCannotBeReadIsRefused(t *testing.T) {
	r := newRig(t, jetstream.LimitsPolicy)
	r.createConsumer(jetstream.ConsumerConfig{AckPolicy: jetstream.AckNonePolicy})
	r.config.Consumer = "odd"
	r.createConsumer(jetstream.ConsumerConfig{FilterSubject: "n.odd"})
	type config = natsspout.JetStreamConfig[int]
	for want, spoil := range map[string]func(*config){
		"needs a URL":                func(c *config) { c.URL = "" },
		"stream not found":           func(c *config) { c.Stream = "letters" },
		"invalid consumer name":      func(c *config) { c.Consumer = "a.b" },
		"takes no acknowledgements":  func(c *config) { c.Consumer = "reader" },
		`has the subjects ["n.odd"]`: func(c *config) { c.Subjects = []string{"n.even"} },
	} {
		c := r.config
		spoil(&c)
		assert.ErrorContains(t, connectors.Read(t, natsspout.JetStream(c), setup{}).Wait(), want)
	}
}

func TestTLSAndAuthentication(t *testing.T) {
	t.Parallel()
	serverTLS, clientTLS := connectors.TLS()
	options := []nats.Option{nats.Secure(clientTLS), nats.Token("secret")}
	r := withStream(t, connectors.StartNATS(t, server.Options{TLSConfig: serverTLS, Authorization: "secret"}, options...), jetstream.StreamConfig{})
	r.publish(0, 3)
	r.config.Options = options
	assert.Equal(t, count(0, 3), r.readToEnd(setup{}))
	for want, options := range map[string][]nats.Option{"Authorization Violation": {options[0], nats.Token("mistyped")}, "certificate": options[1:]} {
		r.config.Options = options
		core := natsspout.Core(natsspout.CoreConfig[int]{URL: r.URL, Options: options, Subject: "n.*"})
		assert.ErrorContains(t, connectors.Read(t, core, setup{}).Wait(), want)
		assert.ErrorContains(t, r.read(setup{}).Wait(), want)
	}
}
