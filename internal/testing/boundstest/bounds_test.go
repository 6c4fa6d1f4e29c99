package boundstest

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/service"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// The limits, in MiB. A channel holds its credit and a stride. A spout reads ahead into its intake and its backlog.
const (
	channel   = 4 + 16
	readAhead = 2*8 + 1
	inHand    = 64
	window    = 64
	store     = 128
)

var patient = topology.HangAfter(time.Hour)

// outages holds the places where tuples wait, with the least and the most MiB that each takes beside the queues before it.
// The small docs come first, and open the window wide.
var outages = map[string]struct {
	small, least, most int
	add                func(*job, *topology.Builder, stream)
}{
	"a call that blocks": {10_000, 4, 0, func(j *job, b *topology.Builder, in stream) {
		topology.AddSink(b, "out", in.Global(), bolt.Each(j.await), patient)
	}},
	"a plain connector": {2000, inHand - 16, inHand + 16, func(j *job, b *topology.Builder, in stream) {
		topology.AddSink(b, "out", in.Global(), j.sink())
	}},
	"a shadowed connector": {0, store, store + window, func(j *job, b *topology.Builder, in stream) {
		topology.AddSink(b, "out", in.Global(), j.sink(), topology.Shadowed())
	}},
	"retries": {2000, inHand, inHand, func(j *job, b *topology.Builder, in stream) {
		topology.AddSink(b, "out", in.Global(), bolt.Each(j.write), topology.Retry(100, time.Second))
	}},
	"calls in flight": {2000, inHand, inHand, func(j *job, b *topology.Builder, in stream) {
		topology.AddSink(b, "out", in.Global(), bolt.Each(j.await), topology.WaitsOnIO(1000), patient)
	}},
	"micro-batches": {2000, 4, inHand, func(j *job, b *topology.Builder, in stream) {
		topology.AddBatchSink(b, "out", in.Global(), 1000, bolt.EachBatch(func(_ context.Context, docs []doc) (err error) {
			for _, d := range docs {
				err = errors.Join(err, j.await(d))
			}
			return err
		}), topology.BatchWait(10*time.Millisecond), patient)
	}},
	"forks": {2000, inHand, inHand, func(j *job, b *topology.Builder, in stream) {
		ids := func(d doc) []doc { return []doc{{ID: d.ID}} }
		topology.JoinEach(b, "join", in, ids, func(items stream) stream {
			return topology.AddBolt(b, "out", items.Global(), bolt.Map(func(d doc) (doc, error) { return d, j.await(d) }), patient)
		})
	}},
}

func TestAnOutageHoldsBoundedBytesAndLosesNothing(t *testing.T) {
	sources := map[string]func(*job, *topology.Builder) stream{
		"large roots": func(j *job, b *topology.Builder) stream { return j.largeRoots(b) },
		"small roots": func(j *job, b *topology.Builder) stream { return j.inflated(b, j.smallRoots(b)) },
	}
	for place, outage := range outages {
		for name, source := range sources {
			t.Run(place+"/"+name, func(t *testing.T) {
				onWorkers(t, func(t *testing.T, workers int) {
					most := outage.most + channel + readAhead
					j := &job{small: outage.small, large: most + 40}
					j.start(t, workers, func(b *topology.Builder) { outage.add(j, b, source(j, b)) })
					j.assertHolds(t, outage.least, most)
					j.finish(t)
					j.assertWrittenOnce(t, j.small+j.large)
				})
			})
		}
	}
}

func TestAShadowStoreIsBoundedWhenRootsSuddenlyGrow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := &job{small: 10_000, large: 400}
		j.start(t, 1, func(b *topology.Builder) {
			topology.AddSink(b, "out", j.largeRoots(b).Global(), j.sink(), topology.Shadowed())
		})
		j.assertHolds(t, store, store+channel+readAhead)
		j.finish(t)
		j.assertWrittenOnce(t, j.small+j.large)
	})
}

// An epoch is released whole. So the store must take all that its roots in flight turn into, however many were let in
// while they stayed small. It takes no later root.
func TestAShadowStoreTakesOnlyTheRootsInFlightWhenTheirResultsSuddenlyGrow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Beside its credit, the bolt has a stride in hand and one overdrawn. One more may leave before the spout is paused.
		const credit, stride = 4096, 1024
		j := &job{small: 30_000, large: 10_000}
		j.start(t, 1, func(b *topology.Builder) {
			topology.AddSink(b, "out", j.inflated(b, j.smallRoots(b)).Global(), j.sink(), topology.Shadowed())
		})
		j.assertHolds(t, store, store+credit+3*stride)
		j.finish(t)
		j.assertWrittenOnce(t, j.small+j.large)
	})
}

// totals emits a large doc at the end of each epoch, whether or not the spouts are paused.
type totals struct {
	job  *job
	next int
}

func (*totals) Execute(*bolt.Call[doc], doc) error { return nil }

func (s *totals) EndEpoch(c *bolt.Call[doc], _ bolt.Epoch) error {
	for i := 0; i < 32 && s.next < s.job.large; i, s.next = i+1, s.next+1 {
		d, _ := s.job.inflate(doc{ID: s.next})
		c.Emit(d)
	}
	return nil
}

func TestAShadowStoreStopsItsInputIfPausingTheSpoutsDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := &job{large: 1000}
		j.start(t, 1, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", spout.Of(func(*spout.Call[doc]) error {
				time.Sleep(time.Minute)
				return io.EOF
			}))
			sums := topology.AddBolt(b, "totals", in.Global(), func() *totals { return &totals{job: j} })
			topology.AddSink(b, "out", sums.Global(), j.sink(), topology.Shadowed())
		})
		j.assertHolds(t, 2*store, 2*store+2*32)
		j.finish(t)
		j.assertWrittenOnce(t, j.large)
	})
}

// log is a spout that resumes, from its start.
type log struct{ spout.Func[doc] }

func (log) Resume(context.Context, spout.Positions) error { return nil }

func TestResultsThatWaitForACommitCountToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := &job{large: 200, store: new(rig.Store)}
		j.start(t, 1, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", func() log { return log{j.next(j.inflate)} })
			topology.AddSink(b, "out", in.Global(), j.sink(), topology.Shadowed())
		})
		j.Hold(true)
		j.assertHolds(t, store, store+channel+readAhead)
		j.Hold(false)
		j.finish(t)
		j.assertWrittenOnce(t, j.large)
	})
}

func TestTuplesThatWaitForAnEarlierEpochAreBounded(t *testing.T) {
	onWorkers(t, func(t *testing.T, workers int) {
		j := &job{small: 2000, large: 220, every: 40 * time.Millisecond}
		j.start(t, workers, func(b *topology.Builder) {
			late := topology.AddBolt(b, "stuck", topology.AddSpout(b, "one", spout.Values(doc{ID: -1})).Global(),
				bolt.Map(func(d doc) (doc, error) { <-j.up; return d, nil }), topology.WaitsOnIO(1), patient)
			in := topology.Merge(late.Global(), j.inflated(b, j.smallRoots(b)).Global())
			topology.AddStateful(b, "out", topology.ByKey(topology.AddBolt(b, "merge", in, bolt.Map(same)), func(doc) int { return 0 }),
				func(*bolt.State[int, int]) bolt.Func[doc, bolt.None] {
					return bolt.Each(func(d doc) error { j.record(d); return nil })()
				})
		})
		j.assertHolds(t, window, store+channel)
		j.finish(t)
		j.assertWrittenOnce(t, j.small+j.large+1)
	})
}

func TestALiveSpoutShedsAndCountsWhatDoesNotFit(t *testing.T) {
	onWorkers(t, func(t *testing.T, workers int) {
		j := &job{large: 300, every: 20 * time.Millisecond}
		j.start(t, workers, func(b *topology.Builder) {
			in := j.largeRoots(b, topology.Live(), topology.Deadline(100*time.Millisecond), topology.Guarantee(0))
			topology.AddSink(b, "out", in.Global(), j.sink(), topology.Shadowed())
		})
		time.Sleep(12 * time.Second)
		j.finish(t)
		ledger := j.Snapshot().Ledger
		assert.InDelta(t, store, ledger.Complete, 2)
		assert.EqualValues(t, j.large, ledger.Complete+ledger.Shed)
		j.assertWrittenOnce(t, int(ledger.Complete))
	})
}

func TestALiveSpoutDropsAndCountsWhatADetachedSinkCannotTake(t *testing.T) {
	onWorkers(t, func(t *testing.T, workers int) {
		j := &job{large: 200, every: 20 * time.Millisecond}
		j.start(t, workers, func(b *topology.Builder) {
			in := j.largeRoots(b, topology.Live(), topology.Deadline(100*time.Millisecond))
			topology.AddSink(b, "out", in.Global(), bolt.Each(j.await), topology.Detached(), topology.WaitsOnIO(1), patient)
		})
		time.Sleep(12 * time.Second)
		j.finish(t)
		s := j.Snapshot()
		assert.EqualValues(t, j.large, s.Ledger.Complete)
		assert.InDelta(t, j.large-store-1, s.Components[1].Spoiled, 1)
		j.assertWrittenOnce(t, j.large-int(s.Components[1].Spoiled))
	})
}

func TestADetachedSinkLosesNoTuplesThatShareTheirMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := &job{large: 400, every: 20 * time.Millisecond}
		j.start(t, 1, func(b *topology.Builder) {
			share := func(d doc) (doc, error) { return doc{d.ID, mebibyte(d.ID % 2)}, nil }
			in := topology.AddSpout(b, "in", spout.Of(j.next(share)), topology.Live(), topology.Deadline(100*time.Millisecond))
			topology.AddSink(b, "out", in.Global(), bolt.Each(j.await), topology.Detached(), topology.WaitsOnIO(1), patient)
		})
		time.Sleep(12 * time.Second)
		j.finish(t)
		j.assertWrittenOnce(t, j.large)
	})
}

type observed struct {
	spout.Func[doc]
	job *job
}

func (o observed) Observe(r spout.Root[doc]) { _ = o.job.await(r.Value) }

func TestASlowObserverHoldsBoundedBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := &job{large: 400}
		j.start(t, 1, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", func() observed { return observed{j.next(j.inflate), j} })
			topology.AddSink(b, "out", in.Global(), bolt.Each(func(doc) error { return nil }))
		})
		j.assertHolds(t, store, store+channel+readAhead)
		j.finish(t)
		j.assertWrittenOnce(t, j.large)
	})
}

func TestTuplesLargerThanEveryBoundPassAndKeepAllTasksBusy(t *testing.T) {
	huge := strings.Repeat("x", 130<<20)
	synctest.Test(t, func(t *testing.T) {
		const tasks = 4
		j := &job{large: 3 * tasks}
		var busy atomic.Int64
		j.start(t, 1, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", spout.Of(j.next(func(d doc) (doc, error) { return doc{d.ID, huge[d.ID:]}, nil })))
			worked := topology.AddBolt(b, "work", in.Shuffle(), bolt.Map(func(d doc) (doc, error) {
				busy.Add(1)
				<-j.up
				return d, nil
			}), topology.Parallelism(tasks), patient)
			topology.AddSink(b, "out", worked.Global(), j.sink(), topology.Shadowed())
		})
		time.Sleep(12 * time.Second)
		assert.EqualValues(t, tasks, busy.Load())
		j.finish(t)
		j.assertWrittenOnce(t, j.large)
	})
}

func TestAPortShedsTheRequestsThatDoNotFit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const callers, backlog, queue = 400, 64, 64
		j := new(job)
		var port *service.Port[doc, doc]
		j.start(t, 1, func(b *topology.Builder) {
			port = service.AddPort(b, "in", func(requests stream) stream {
				return topology.AddBolt(b, "answer", requests.Global(), bolt.Map(func(d doc) (doc, error) { return d, j.await(d) }),
					topology.WaitsOnIO(1), patient)
			}, topology.Deadline(time.Minute))
		})
		var waiting atomic.Int64
		var all sync.WaitGroup
		for id := range callers {
			waiting.Add(1)
			all.Go(func() {
				_, _ = port.Ask(t.Context(), doc{id, mebibyte(id)}) // the ledger has the outcome
				waiting.Add(-1)
			})
			synctest.Wait()
		}
		held := waiting.Load()
		assert.InDelta(t, backlog+queue, held, channel+readAhead)
		close(j.up)
		all.Wait()
		synctest.Wait()
		assert.Equal(t, outcome.Ledger{Emitted: callers, Complete: uint64(held), Shed: uint64(callers - held)}, j.Snapshot().Ledger)
	})
}
