package natsspout_test

import (
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/spout/natsspout"
	"github.com/gale-stream/gale/topology"
)

// counter emits how many tuples it has had, which it keeps in keyed state.
type counter struct{ counts *bolt.State[int, int] }

func (k *counter) Execute(c *bolt.Call[int], _ int) error {
	n := k.counts.Get(0)
	k.counts.Set(0, n+1)
	c.Emit(n + 1)
	return nil
}

// totalling is a run that counts the stream's messages. Its list holds the counts that were released.
type totalling struct {
	*localrun.Run
	localrun.List[int]
	t *testing.T
}

func (r *rig) total(options ...gale.Option) *totalling {
	run := &totalling{t: r.t}
	run.Run = connectors.Start(r.t, func(b *topology.Builder) {
		in := topology.AddSpout(b, "it", natsspout.JetStream(r.config))
		counts := topology.AddStateful(b, "total", topology.ByKey(in, func(int) int { return 0 }), func(s *bolt.State[int, int]) *counter { return &counter{s} })
		topology.AddSink(b, "list", counts.Global(), bolt.Each(func(n int) error { return run.DeadLetter(n, nil) }), topology.Shadowed())
	}, options...)
	return run
}

func (run *totalling) await(total int) {
	run.t.Helper()
	localrun.Eventually(run.t, "the total was reached", func() bool { return slices.Contains(run.Values(), total) })
}

func TestNothingIsAcknowledgedWhileStateIsOnlyInMemory(t *testing.T) {
	t.Parallel()
	for _, retention := range []jetstream.RetentionPolicy{jetstream.LimitsPolicy, jetstream.InterestPolicy, jetstream.WorkQueuePolicy} {
		t.Run(retention.String(), func(t *testing.T) {
			r := newRig(t, retention)
			r.readToEnd(setup{}) // which makes the consumer
			run := r.total()
			for end := 100; end <= 300; end += 100 { // so that several epochs commit
				r.publish(end-100, end)
				run.await(end)
			}
			assert.Zero(t, r.acknowledged())
			require.NoError(t, run.Drain())
			r.awaitAcknowledged(300)
		})
	}
}

func TestAWorkQueuesConsumerMustBeAbleToWaitForTheEnd(t *testing.T) {
	r := newRig(t, jetstream.WorkQueuePolicy)
	r.createConsumer(jetstream.ConsumerConfig{})
	assert.ErrorContains(t, r.total().Wait(), "run with --state")
}

func TestEmptyStateDoesNotGoOnAtTheConsumersPosition(t *testing.T) {
	r := newRig(t, jetstream.LimitsPolicy)
	r.config.StopAtEnd = true
	totals := func(options ...gale.Option) ([]int, error) {
		run := r.total(append(options, gale.StateIn(t.TempDir()))...)
		err := run.Wait()
		return run.Values(), err
	}
	r.publish(0, 10)
	got, err := totals()
	require.NoError(t, err)
	assert.Equal(t, count(1, 11), got)

	r.publish(10, 15)
	got, err = totals()
	assert.ErrorContains(t, err, `"reader" has been acknowledged through sequence 10: the state of "total" starts empty`)
	assert.Empty(t, got)

	got, err = totals(gale.Fresh())
	require.NoError(t, err)
	assert.Equal(t, count(1, 16), got)

	r.publish(15, 18)
	got, err = totals(gale.DropState("total"))
	require.NoError(t, err)
	assert.Equal(t, count(1, 4), got)
}

func TestAConsumerThatIsDeletedComesBackAtWhatHasCommitted(t *testing.T) {
	r := newRig(t, jetstream.LimitsPolicy)
	r.publish(0, 10)
	reading := r.read(setup{Uncommitted: true})
	reading.Await(t, 10)
	require.NoError(t, r.stream.DeleteConsumer(t.Context(), "reader"))
	r.publish(10, 20)
	assert.Equal(t, count(0, 20), reading.Await(t, 20))
	reading.Crash()
	assert.Equal(t, count(0, 20), r.readToEnd(setup{}))
}
