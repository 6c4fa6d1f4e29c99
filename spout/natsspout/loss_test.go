package natsspout_test

import (
	"strconv"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/spout/natsspout"
)

// stallAt makes the spout stop in the Decode of a number, until resume is called.
func (r *rig) stallAt(number int) (stalled <-chan struct{}, resume func()) {
	reached, hold := make(chan struct{}), make(chan struct{})
	r.config.Decode = func(m natsspout.Message) (int, error) {
		if string(m.Data) == strconv.Itoa(number) {
			close(reached)
			<-hold
		}
		return strconv.Atoi(string(m.Data))
	}
	return reached, func() { close(hold) }
}

func awaitNumber(t *testing.T, reading *connectors.Reading[int], last int) {
	t.Helper()
	localrun.Eventually(t, "the last number came", func() bool {
		got := reading.Values()
		return len(got) > 0 && got[len(got)-1] == last
	})
}

func TestWhatRetentionRemovesDuringAStallIsLost(t *testing.T) {
	t.Parallel()
	for _, retention := range []jetstream.RetentionPolicy{jetstream.LimitsPolicy, jetstream.InterestPolicy, jetstream.WorkQueuePolicy} {
		for _, subjects := range [][]string{nil, {"n.even", "n.odd"}} {
			t.Run(retention.String()+strconv.Itoa(len(subjects)), func(t *testing.T) {
				r := newRigOf(t, jetstream.StreamConfig{Retention: retention, MaxMsgs: 200})
				r.config.Subjects = subjects
				r.readToEnd(setup{}) // which makes the consumer
				stalled, resume := r.stallAt(0)
				r.publish(0, 1)
				reading := r.read(setup{})
				<-stalled
				r.publish(1, 3000)
				resume()
				awaitNumber(t, reading, 2999)
				require.NoError(t, reading.Drain())
				got := len(reading.Values())
				assert.Less(t, got, 3000)
				assert.EqualValues(t, 3000-got, reading.Report().Outcomes.Lost)
				assert.InDelta(t, float64(got)/3000, reading.Report().Level, 1e-9)
				assert.Len(t, reading.Logged("before they were read"), 1)
			})
		}
	}
}

func TestWhatIsRemovedBetweenRunsIsLostOnce(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		remove func(r *rig) error
		left   []int
	}{
		"the oldest":   {func(r *rig) error { return r.stream.Purge(r.t.Context(), jetstream.WithPurgeKeep(2)) }, []int{14, 15}},
		"a subject":    {func(r *rig) error { return r.stream.Purge(r.t.Context(), jetstream.WithPurgeSubject("n.odd")) }, []int{10, 12, 14}},
		"one of them":  {func(r *rig) error { return r.stream.DeleteMsg(r.t.Context(), 13) }, []int{10, 11, 13, 14, 15}},
		"all of them":  {func(r *rig) error { return r.stream.Purge(r.t.Context()) }, nil},
		"read already": {func(r *rig) error { return r.stream.Purge(r.t.Context(), jetstream.WithPurgeKeep(6)) }, count(10, 16)},
	} {
		t.Run(name, func(t *testing.T) {
			r, saved := newRig(t, jetstream.LimitsPolicy), setup{State: t.TempDir()}
			r.publish(0, 10)
			r.readSome(saved, 10)
			r.publish(10, 16)
			require.NoError(t, c.remove(r))
			reading := r.read(saved)
			r.publish(16, 17)
			awaitNumber(t, reading, 16)
			require.NoError(t, reading.Drain())
			assert.Equal(t, append(c.left, 16), reading.Values())
			assert.EqualValues(t, 6-len(c.left), reading.Report().Outcomes.Lost)

			r.publish(17, 18)
			assert.Empty(t, r.readSome(saved, 1).Logged("before they were read"))
		})
	}
}

func TestUnderAFilterWhatIsRemovedBetweenRunsMayHaveBeenTheSpouts(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		remove jetstream.StreamPurgeOpt
		left   []int
		lost   int
	}{
		"the oldest":   {jetstream.WithPurgeKeep(2), []int{15}, 4},
		"read already": {jetstream.WithPurgeKeep(6), []int{11, 13, 15}, 0},
		"its subject":  {jetstream.WithPurgeSubject("n.odd"), nil, 3},
	} {
		t.Run(name, func(t *testing.T) {
			r, saved := newRig(t, jetstream.LimitsPolicy), setup{State: t.TempDir()}
			r.config.Subjects = []string{"n.odd"}
			r.publish(0, 10)
			r.readSome(saved, 5)
			r.publish(10, 16)
			require.NoError(t, r.stream.Purge(t.Context(), c.remove))
			r.publish(16, 18)
			reading := r.readSome(saved, len(c.left)+1)
			assert.Equal(t, append(c.left, 17), reading.Values())
			assert.EqualValues(t, c.lost, reading.Report().Outcomes.Lost)
		})
	}
}

func TestALossAtTheEndOfTheStreamIsCounted(t *testing.T) {
	r := newRig(t, jetstream.LimitsPolicy)
	r.publish(0, 5)
	r.readToEnd(setup{})
	r.publish(5, 10)
	require.NoError(t, r.stream.DeleteMsg(t.Context(), 10))
	reading := r.runToEnd(setup{})
	assert.Equal(t, count(5, 9), reading.Values())
	assert.EqualValues(t, 1, reading.Report().Outcomes.Lost)
}

func TestWhatWasNeverTheSpoutsToReadIsNoLoss(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		stream   jetstream.StreamConfig
		subjects []string
		want     []int
	}{
		"other subjects":            {subjects: []string{"n.even"}, want: []int{0, 2, 4, 6, 8}},
		"removed before the start":  {stream: jetstream.StreamConfig{MaxMsgs: 3}, want: []int{7, 8, 9}},
		"replaced before the start": {stream: jetstream.StreamConfig{MaxMsgsPerSubject: 1}, want: []int{-1, 8, 9}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRigOf(t, c.stream)
			r.config.Subjects = c.subjects
			r.send("n.other", "-1")
			r.publish(0, 10)
			reading := r.runToEnd(setup{})
			assert.Equal(t, c.want, reading.Values())
			assert.EqualValues(t, 1, reading.Report().Level)
		})
	}
}

func TestOtherSubjectsLeaveAWorkQueueWithoutLoss(t *testing.T) {
	r := newRig(t, jetstream.WorkQueuePolicy)
	for first := 0; first < 20; first += 10 {
		r.publish(first, first+10)
		for _, name := range []string{"even", "odd"} {
			r.config.Consumer, r.config.Subjects = name, []string{"n." + name}
			reading := r.runToEnd(setup{})
			assert.Len(t, reading.Values(), 5)
			assert.EqualValues(t, 1, reading.Report().Level)
		}
	}
}

func TestTheOldestMessagesMayGoWhileTheSpoutFirstConnects(t *testing.T) {
	r := newRigOf(t, jetstream.StreamConfig{MaxMsgs: 10})
	r.publish(0, 10)
	held, release := r.HoldRequest("CONSUMER.CREATE")
	reading := r.read(setup{})
	<-held
	r.publish(10, 13)
	release()
	awaitNumber(t, reading, 12)
	require.NoError(t, reading.Drain())
	assert.Equal(t, count(3, 13), reading.Values())
	assert.EqualValues(t, 1, reading.Report().Level)
}

func TestALossStopsATopologyBeforeItsTotalIsWrong(t *testing.T) {
	r, state := newRigOf(t, jetstream.StreamConfig{MaxMsgs: 10}), gale.StateIn(t.TempDir())
	r.publish(0, 10)
	first := r.total(state)
	first.await(10)
	require.NoError(t, first.Drain())
	r.publish(10, 25)
	second := r.total(state)
	assert.ErrorContains(t, second.Wait(), "5 messages left the stream numbers before they were read")
	assert.Empty(t, second.Values())
}

func TestAStreamThatWasMadeAnewIsNoticed(t *testing.T) {
	t.Parallel()
	const complaint = "the stream was recreated"
	remake := func(r *rig, messages int) {
		require.NoError(r.t, r.JetStream.DeleteStream(r.t.Context(), "numbers"))
		withStream(r.t, r.NATS, jetstream.StreamConfig{}).publish(100, 100+messages)
	}
	for _, messages := range []int{5, 20} {
		t.Run("between runs, with "+strconv.Itoa(messages), func(t *testing.T) {
			r, state := newRig(t, jetstream.LimitsPolicy), gale.StateIn(t.TempDir())
			r.publish(0, 10)
			first := r.total(state)
			first.await(10)
			require.NoError(t, first.Drain())
			remake(r, messages)
			err := r.total(state).Wait()
			assert.ErrorContains(t, err, complaint)
			assert.ErrorContains(t, err, "--drop-state it")
			r.total(state, gale.DropState("it")).await(10 + messages)
		})
	}
	t.Run("in a run", func(t *testing.T) {
		r := newRig(t, jetstream.LimitsPolicy)
		r.publish(0, 10)
		reading := r.read(setup{})
		reading.Await(t, 10)
		remake(r, 20)
		assert.ErrorContains(t, reading.Wait(), complaint)
		assert.Equal(t, count(0, 10), reading.Values())
	})
}
