package natsspout_test

import (
	"context"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/window"
	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/natsspout"
	"github.com/gale-stream/gale/topology"
)

const subjects = 16

func tasks(n int, state string) setup {
	return setup{Spout: []topology.SpoutOption{topology.Parallelism(n)}, State: state}
}

// scatter publishes numbers over many subjects.
func (r *rig) scatter(first, end int) {
	for n := first; n < end; n++ {
		r.send("n."+strconv.Itoa(n%subjects), strconv.Itoa(n))
	}
	<-r.JetStream.PublishAsyncComplete()
}

func (r *rig) consumers() (names []string) {
	for name := range r.stream.ConsumerNames(r.t.Context()).Name() {
		names = append(names, name)
	}
	return names
}

func TestTasksShareTheMessages(t *testing.T) {
	t.Parallel()
	for _, unordered := range []bool{false, true} {
		t.Run("unordered "+strconv.FormatBool(unordered), func(t *testing.T) {
			r := newRig(t, jetstream.LimitsPolicy)
			r.scatter(0, 1600)
			var decoded localrun.List[*localrun.List[int]]
			reading := connectors.Read(t, func() spout.Resumable[int] {
				config, own := r.config, new(localrun.List[int])
				config.StopAtEnd, config.Unordered = true, unordered
				config.Decode = func(m natsspout.Message) (int, error) {
					if len(own.Values()) == 0 {
						decoded.Add(own)
					}
					own.Add(0)
					return strconv.Atoi(string(m.Data))
				}
				return natsspout.JetStream(config)()
			}, tasks(3, ""))
			require.NoError(t, reading.Wait())
			got := reading.Values()
			assert.Equal(t, count(0, 1600), slices.Sorted(slices.Values(got)))
			assert.Len(t, decoded.Values(), 3, "each task has had some")
			for subject := 0; subject < subjects && !unordered; subject++ {
				assert.True(t, slices.IsSorted(slices.DeleteFunc(slices.Clone(got), func(n int) bool { return n%subjects != subject })))
			}
		})
	}
}

func TestTheNumberOfTasksMayChange(t *testing.T) {
	t.Parallel()
	for _, retention := range []jetstream.RetentionPolicy{jetstream.LimitsPolicy, jetstream.InterestPolicy} {
		for _, saves := range []bool{false, true} {
			t.Run(retention.String()+", checkpoints "+strconv.FormatBool(saves), func(t *testing.T) {
				r, state := newRig(t, retention), ""
				if saves {
					state = t.TempDir()
				}
				r.readToEnd(setup{}) // which makes the consumer
				for i, n := range []int{1, 3, 2, 2, 1} {
					r.config.Unordered = i == 3
					r.scatter(100*i, 100*i+100)
					reading := r.read(tasks(n, state))
					reading.Await(t, 100)
					localrun.Eventually(t, "only the consumers in use were left", func() bool {
						return len(r.consumers()) == 1+n || n == 1 && len(r.consumers()) == 1
					})
					r.awaitAcknowledged(100*i + 100)
					require.NoError(t, reading.Drain())
					assert.ElementsMatch(t, count(100*i, 100*i+100), reading.Values())
					assert.EqualValues(t, 1, reading.Report().Level)
				}
				assert.Equal(t, []string{"reader"}, r.consumers())
			})
		}
	}
}

// delayed is a spout whose second task does nothing until it is let go.
type delayed struct {
	spout.Resumable[int]
	second bool
	goOn   <-chan struct{}
}

func (d *delayed) Open(ctx context.Context, t spout.Task) error {
	d.second = t.Index == 1
	return d.Resumable.(spout.Opener).Open(ctx, t)
}

func (d *delayed) Next(c *spout.Call[int]) error {
	if d.second {
		select {
		case <-d.goOn:
		case <-c.Context().Done():
			return nil
		}
	}
	return d.Resumable.Next(c)
}

func TestATaskThatComesLateStartsWhereTheOthersDid(t *testing.T) {
	r := newRig(t, jetstream.LimitsPolicy)
	r.scatter(0, 10)
	r.config.Start = natsspout.Newest()
	goOn := make(chan struct{})
	reading := connectors.Read(t, func() *delayed { return &delayed{Resumable: natsspout.JetStream(r.config)(), goOn: goOn} }, tasks(2, ""))
	localrun.Eventually(t, "the first task had begun", func() bool { return len(r.consumers()) == 1 })
	r.scatter(10, 100)
	close(goOn)
	assert.ElementsMatch(t, count(10, 100), reading.Await(t, 90))
}

// The task that has no subject keeps passing over the other's messages. That must not count as activity.
func TestATaskWithNoShareOfABusyStreamGoesIdle(t *testing.T) {
	r := newRig(t, jetstream.LimitsPolicy)
	var closed localrun.List[window.Result[struct{}, int64]]
	connectors.Start(t, func(b *topology.Builder) {
		in := topology.AddSpout(b, "it", natsspout.JetStream(r.config), topology.Parallelism(2))
		at := func(n int) time.Time { return time.Unix(int64(n), 0) }
		timed := topology.EventTime(in, at, topology.Watermarks{IdleAfter: 500 * time.Millisecond})
		counts, _ := window.Count(b, "count", window.Global(timed).EventTime(at), window.Tumbling(time.Second))
		topology.AddSink(b, "list", counts.Global(), bolt.Each(func(w window.Result[struct{}, int64]) error { return closed.DeadLetter(w, nil) }))
	})
	n := 0
	localrun.Eventually(t, "a window closed", func() bool {
		n++
		r.send("n.any", strconv.Itoa(n))
		return len(closed.Values()) > 0
	})
}
