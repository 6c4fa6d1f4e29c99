package master

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// longEnough is more than a stall takes to show.
const longEnough = 14 * time.Second

func stalled(s control.Status) bool { return s.Stall != nil }

// staysHealthy checks that the job shows no stall for long enough, and returns its last status.
func (c *cluster) staysHealthy() control.Status {
	end := time.Now().Add(longEnough)
	return c.await("job", func(s control.Status) bool {
		require.Nil(c.t, s.Stall)
		return time.Now().After(end)
	})
}

// recovers waits until the job's stall has gone, and it commits again.
func (c *cluster) recovers(from control.Status) {
	after := c.await("job", func(s control.Status) bool { return s.Checkpoint.Epoch > from.Checkpoint.Epoch+2 })
	assert.Nil(c.t, after.Stall)
	assert.Equal(c.t, from.Restarts, after.Restarts)
}

// trouble lasts until it is mended.
type trouble struct{ mended atomic.Bool }

// hanging is a bolt whose call on the number 5 does not return.
func hanging[Out any](tr *trouble) func() bolt.Func[int64, Out] {
	return bolt.Of(func(c *bolt.Call[Out], n int64) error {
		for n == 5 && !tr.mended.Load() && c.Context().Err() == nil {
			time.Sleep(time.Second)
		}
		return nil
	})
}

type numbers = topology.Stream[int64]

func pass(b *topology.Builder, name string, in numbers) numbers {
	return topology.AddBolt(b, name, in.Shuffle(), bolt.Filter(func(int64) bool { return true }))
}

// relayed puts a blameless bolt between the spout and whatever holds the numbers up.
func relayed(b *topology.Builder, pause time.Duration, burst int64) numbers {
	return pass(b, "relay", topology.AddSpout(b, "numbers", counter(pause, burst)))
}

// down is a sink whose task 1 cannot write its epochs.
type down struct {
	*trouble
	task int
}

func (s *down) Open(_ context.Context, t bolt.Task) error { s.task = t.Index; return nil }

func (s *down) Execute(*bolt.SinkCall, int64) error { return nil }

func (s *down) EndEpoch(_ *bolt.SinkCall, e bolt.Epoch) error {
	if s.task == 1 && e.Number >= 3 && !s.mended.Load() {
		return fmt.Errorf("the database is %w", bolt.ErrUnavailable)
	}
	return nil
}

func TestAStallNamesTheTaskThatHoldsTheEpoch(t *testing.T) {
	const pause = 700 * time.Millisecond // so the second burst comes in the second epoch
	patient := topology.HangAfter(time.Hour)
	for name, test := range map[string]struct {
		build func(*topology.Builder, *trouble)
		task  int
		epoch uint64
		why   string
	}{
		"a call, with all upstream out of credit": {func(b *topology.Builder, tr *trouble) {
			topology.AddSink(b, "culprit", relayed(b, pause, 5000).Shuffle(), hanging[bolt.None](tr), patient)
		}, 0, 1, "a call has not returned"},
		"one call of many that wait on I/O": {func(b *topology.Builder, tr *trouble) {
			topology.AddSink(b, "culprit", relayed(b, pause, 3).Shuffle(), hanging[bolt.None](tr), patient, topology.WaitsOnIO(4))
		}, 0, 2, "a call has not returned"},
		"a call in a branch of a join": {func(b *topology.Builder, tr *trouble) {
			joined := topology.JoinAll(b, "both", relayed(b, pause, 3),
				func(in numbers) numbers { return pass(b, "quick", in) },
				func(in numbers) numbers {
					return topology.AddBolt(b, "culprit", in.Shuffle(), hanging[int64](tr), patient)
				})
			topology.AddSink(b, "out", joined.Shuffle(), bolt.Each(func(topology.Gathered[int64, int64]) error { return nil }))
		}, 0, 2, "a call has not returned"},
		"a write of a shadowed sink": {func(b *topology.Builder, tr *trouble) {
			topology.AddSink(b, "culprit", relayed(b, pause, 3).Shuffle(), hanging[bolt.None](tr), patient, topology.Shadowed())
		}, 0, 2, "a call has not returned"},
		"an outage in one task of three": {func(b *topology.Builder, tr *trouble) {
			topology.AddSink(b, "culprit", relayed(b, pause, 3).Shuffle(), func() *down { return &down{trouble: tr} }, topology.Parallelism(3))
		}, 1, 3, "its EndEpoch fails, and is tried until it works: the database is unavailable"},
	} {
		t.Run(name, func(t *testing.T) {
			onCluster(t, func(t *testing.T, c *cluster) {
				var tr trouble
				c.start(3, func(b *topology.Builder) { test.build(b, &tr) })
				status := c.await("job", stalled)
				stall := status.Stall
				require.Equal(t, "culprit", stall.Component, stall.Text)
				assert.Equal(t, test.task, *stall.Task)
				assert.Contains(t, status.Workers[*stall.Worker].Components, "culprit")
				assert.Equal(t, test.epoch, stall.Epoch)
				assert.Greater(t, stall.For, 11*time.Second)
				assert.Equal(t, fmt.Sprintf(`task %d of "culprit" on worker %d holds epoch %d: %s`, test.task, *stall.Worker, stall.Epoch, test.why), stall.Text)

				listed, err := c.client.List(t.Context())
				require.NoError(t, err)
				assert.Equal(t, stall.Text, listed.Topologies[0].Stall.Text)
				tr.mended.Store(true)
				c.recovers(status)
			})
		})
	}
}

func TestAStallNamesTheStore(t *testing.T) {
	onCluster(t, func(t *testing.T, c *cluster) {
		c.start(2, func(b *topology.Builder) {
			all := relayed(b, time.Second, 3)
			// This sink fills up, since its results wait for a commit.
			topology.AddSink(b, "sink", all.Shuffle(), bolt.Each(discard), topology.ShadowedUpTo(20))
			keyed := topology.ByKey(all, func(n int64) int64 { return n })
			topology.AddStateful(b, "seen", keyed, func(seen *bolt.State[int64, bool]) bolt.Func[int64, bolt.None] {
				return func(_ *bolt.SinkCall, n int64) error { seen.Set(n, true); return nil }
			})
		})
		c.await("job", func(s control.Status) bool { return s.Checkpoint.Epoch > 0 })
		c.stopRelay()
		c.await("job", stalled)
		status := c.await("job", func(s control.Status) bool {
			require.Contains(t, s.Stall.Text, "the store of checkpoints does not take it: nats: no responders")
			return s.Stall.For > 2*longEnough
		})
		assert.Empty(t, status.Stall.Component)
		c.startRelay()
		c.recovers(status)
	})
}

func TestAStallNamesAWorkerThatIsGone(t *testing.T) {
	onCluster(t, func(t *testing.T, c *cluster) {
		supervisors := c.start(2, plain)
		host := c.await("job", running).Workers[1].Supervisor
		supervisors[host].Close() // and this nimbus gives up no supervisor
		status := c.await("job", stalled)
		assert.Equal(t, new(1), status.Stall.Worker)
		assert.Equal(t, "worker 1 does not report", status.Stall.Text)
		c.supervise(host)
		assert.Nil(t, c.await("job", func(s control.Status) bool { return s.Checkpoint.Epoch > status.Checkpoint.Epoch }).Stall)
	})
}

func TestWhatIsNoStall(t *testing.T) {
	slow := bolt.Each(func(int64) error { time.Sleep(2 * time.Second); return nil })
	for name, test := range map[string]struct {
		build func(*topology.Builder)
		epoch time.Duration
	}{
		"steady work":  {plain, time.Second},
		"a long epoch": {plain, time.Hour},
		"a spout with nothing to say": {func(b *topology.Builder) {
			topology.AddSink(b, "sink", relayed(b, time.Hour, 1).Shuffle(), bolt.Each(discard))
		}, time.Second},
		"a spout that has ended beside one that goes on": {func(b *topology.Builder) {
			plain(b)
			topology.AddSink(b, "other", topology.AddSpout(b, "few", spout.Values[int64](1, 2)).Shuffle(), bolt.Each(discard))
		}, time.Second},
		"a slow bolt with a backlog": {func(b *topology.Builder) {
			topology.AddSink(b, "sink", relayed(b, time.Second/2, 100).Shuffle(), slow)
		}, time.Second},
		"a slow branch of a join": {func(b *topology.Builder) {
			joined := topology.JoinAll(b, "both", relayed(b, time.Second/2, 10),
				func(in numbers) numbers { return pass(b, "quick", in) },
				func(in numbers) numbers {
					return topology.AddBolt(b, "slow", in.Shuffle(), bolt.Filter(func(int64) bool { time.Sleep(2 * time.Second); return true }))
				})
			topology.AddSink(b, "out", joined.Shuffle(), bolt.Each(func(topology.Gathered[int64, int64]) error { return nil }), topology.Shadowed())
		}, time.Second},
		"a slow shadowed sink": {func(b *topology.Builder) {
			topology.AddSink(b, "sink", relayed(b, time.Second/2, 100).Shuffle(), slow, topology.Shadowed())
		}, time.Second},
		"slow calls that wait on I/O": {func(b *topology.Builder) {
			topology.AddSink(b, "sink", relayed(b, time.Second/2, 100).Shuffle(), slow, topology.WaitsOnIO(4))
		}, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			onCluster(t, func(_ *testing.T, c *cluster) {
				c.start(2, test.build, topology.EpochLength(test.epoch))
				c.staysHealthy()
			})
		})
	}
}

func TestAPauseIsNoStall(t *testing.T) {
	onCluster(t, func(t *testing.T, c *cluster) {
		var tr trouble
		c.start(1, func(b *topology.Builder) {
			topology.AddSink(b, "sink", relayed(b, time.Second/2, 6).Shuffle(), hanging[bolt.None](&tr), topology.HangAfter(time.Hour))
		})
		c.await("job", stalled)
		_, err := c.client.Pause(t.Context(), "job")
		require.NoError(t, err)
		assert.Equal(t, control.Paused, c.staysHealthy().State)

		tr.mended.Store(true)
		_, err = c.client.Resume(t.Context(), "job")
		require.NoError(t, err)
		c.staysHealthy()
	})
}

func TestAPausedApplicationIsNoStall(t *testing.T) {
	onCluster(t, func(t *testing.T, c *cluster) {
		c.start(1, func(b *topology.Builder) {
			topology.AddApplication(b, "steady", plain)
			topology.AddApplication(b, "behind", func(b *topology.Builder) {
				topology.AddSink(b, "sink", relayed(b, time.Second/2, 5000).Shuffle(),
					bolt.Each(func(int64) error { time.Sleep(time.Millisecond); return nil }))
			})
		})
		time.Sleep(2 * time.Second) // in which a backlog forms
		_, err := c.client.PauseApplication(t.Context(), "job", "behind", true)
		require.NoError(t, err)
		c.staysHealthy()
	})
}
