package kafkaspout_test

import (
	"hash/crc32"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/window"
	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout/kafkaspout"
	"github.com/gale-stream/gale/topology"
)

// transact sends records in a transaction, and returns the function that commits it.
func (r *rig) transact(records ...*kgo.Record) (commit func()) {
	client := r.Client(append(producing, kgo.TransactionalID("slow"), kgo.TransactionTimeout(10*time.Minute))...)
	require.NoError(r.t, client.BeginTransaction())
	require.NoError(r.t, client.ProduceSync(r.t.Context(), records...).FirstErr())
	return func() { require.NoError(r.t, client.EndTransaction(r.t.Context(), kgo.TryCommit)) }
}

func record(partition int32, n int) *kgo.Record {
	return &kgo.Record{Partition: partition, Value: []byte(strconv.Itoa(n))}
}

func TestAnOpenTransactionHoldsTheWatermarkAndTheEnd(t *testing.T) {
	inMemory(t, 2, func(t *testing.T, r *rig) {
		commit := r.transact(record(0, 1), record(0, 2))
		r.send(record(1, 3))
		at := func(n int) time.Time { return time.Unix(1_800_000_000+int64(n), 0) }
		var counts localrun.List[int]
		r.config.StopAtEnd = true
		run := connectors.Start(t, func(b *topology.Builder) {
			b.Set(topology.EpochLength(250 * time.Millisecond))
			in := topology.AddSpout(b, "it", kafkaspout.New(r.config))
			topology.EventTime(in, at, topology.Watermarks{IdleAfter: time.Second})
			results, _ := window.Collect(b, "windows", window.Global(in).EventTime(at), window.Tumbling(10*time.Second))
			topology.AddSink(b, "out", results.Global(), bolt.Each(func(w window.Result[struct{}, []int]) error {
				return counts.DeadLetter(len(w.Value), nil)
			}))
		})
		for n := 10; n < 18; n++ {
			r.send(record(1, n))
			time.Sleep(500 * time.Millisecond)
		}
		localrun.Eventually(t, "the lag is the transaction's", func() bool { return run.Connector().Lag == 2 })
		assert.Empty(t, counts.Values())
		commit()
		require.NoError(t, run.Wait())
		assert.Equal(t, []int{3, 8}, counts.Values())
	})
}

// batch returns a record batch that spans the offsets from first through last, of which only the first may be left.
func batch(first, last int64, value string) []byte {
	b := kmsg.RecordBatch{FirstOffset: first, LastOffsetDelta: int32(last - first), Magic: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1}
	if value != "" {
		r := kmsg.Record{Value: []byte(value)}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		b.NumRecords, b.Records = 1, r.AppendTo(nil)
	}
	b.Length = int32(len(b.AppendTo(nil)) - 12)
	b.CRC = int32(crc32.Checksum(b.AppendTo(nil)[21:], crc32.MakeTable(crc32.Castagnoli)))
	return b.AppendTo(nil)
}

// serve answers all fetches of a log with 3 offsets, by the offset asked for. kfake itself never cleans a log's tail.
func (r *rig) serve(batches func(offset int64) []byte) {
	r.Cluster.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.Cluster.KeepControl()
		fetch, response := request.(*kmsg.FetchRequest), request.ResponseKind().(*kmsg.FetchResponse)
		p := kmsg.NewFetchResponseTopicPartition()
		p.HighWatermark, p.LastStableOffset, p.LogStartOffset = 3, 3, 0
		if p.RecordBatches = batches(fetch.Topics[0].Partitions[0].FetchOffset); len(p.RecordBatches) == 0 {
			r.Cluster.SleepControl(func() { time.Sleep(time.Duration(fetch.MaxWaitMillis) * time.Millisecond) })
		}
		response.Topics = []kmsg.FetchResponseTopic{{Topic: "numbers", TopicID: fetch.Topics[0].TopicID, Partitions: []kmsg.FetchResponseTopicPartition{p}}}
		return response, nil, true
	})
}

func TestTheInputEndsThoughTheTailHasNoRecords(t *testing.T) {
	for name, log := range map[string]map[int64][]byte{
		"an empty batch":    {0: batch(0, 0, "7"), 1: batch(1, 2, "")},
		"a shortened batch": {0: batch(0, 2, "7"), 1: batch(0, 2, "7")},
		"no batch":          {0: batch(0, 0, "7")},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, 1, func(t *testing.T, r *rig) {
				r.produce(0, 3)
				r.serve(func(offset int64) []byte { return log[offset] })
				report := r.reportAtEnd(setup{})
				assert.Equal(t, outcome.Ledger{Emitted: 1, Complete: 1}, report.Outcomes)
				assert.Zero(t, report.Component("it").Lag)
				assert.Equal(t, 3, r.committed())
			})
		})
	}
}

func TestASlowFetchFromTieredStorageIsNoEmptyTail(t *testing.T) {
	inMemory(t, 1, func(t *testing.T, r *rig) {
		r.produce(0, 3)
		var asked atomic.Int32
		r.Cluster.ControlKey(kmsg.ListOffsets.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			r.Cluster.KeepControl()
			const earliestLocal = -4
			if request.(*kmsg.ListOffsetsRequest).Topics[0].Partitions[0].Timestamp != earliestLocal {
				return nil, nil, false
			}
			asked.Add(1)
			response := request.ResponseKind().(*kmsg.ListOffsetsResponse)
			response.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: "numbers", Partitions: []kmsg.ListOffsetsResponseTopicPartition{{Offset: 3}}}}
			return response, nil, true
		})
		r.serve(func(offset int64) []byte {
			if asked.Load() < 2 || offset == 3 {
				return nil
			}
			return batch(offset, offset, strconv.FormatInt(offset, 10))
		})
		assert.Equal(t, count(0, 3), r.readToEnd(setup{}))
	})
}

func TestWhatRetentionRemovesWhileTheSpoutRunsIsLost(t *testing.T) {
	for name, left := range map[string]int{"some is left": 3, "nothing is left": 0} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, 1, func(t *testing.T, r *rig) {
				r.produce(0, 2)
				reading := r.read(setup{})
				reading.Await(t, 2)
				r.Cut()
				r.produce(2, 10)
				require.NoError(t, r.Cluster.DeleteRecords("numbers", 0, int64(10-left)))
				r.Mend()
				localrun.Eventually(t, "all is accounted for", func() bool { return r.committed() == 10 })
				require.NoError(t, reading.Drain())
				assert.Equal(t, append(count(0, 2), count(10-left, 10)...), reading.Values())
				assert.Equal(t, outcome.Ledger{Emitted: 10, Complete: uint64(2 + left), Lost: uint64(8 - left)}, reading.Report().Outcomes)
				assert.InDelta(t, float64(2+left)/10, reading.Report().Level, 1e-9)
			})
		})
	}
}

func TestCompactionIsNoLoss(t *testing.T) {
	r := newRig(t, 1)
	require.NoError(t, r.Cluster.CreateTopic("latest", 1, map[string]string{"cleanup.policy": "compact"}))
	r.config.Topic = "latest"
	r.readToEnd(setup{})
	for n, key := range []string{"a", "b", "a", "a", "c"} {
		r.send(&kgo.Record{Topic: "latest", Key: []byte(key), Value: []byte(strconv.Itoa(n))})
	}
	r.Cluster.Compact()
	require.EqualValues(t, 1, r.Cluster.PartitionInfo("latest", 0).LogStartOffset)
	assert.Equal(t, outcome.Ledger{Emitted: 3, Complete: 3}, r.reportAtEnd(setup{}).Outcomes)
}

// remake deletes the topic and makes it anew, with so many records.
func (r *rig) remake(records int) {
	require.NoError(r.t, r.Cluster.DeleteTopic("numbers"))
	require.NoError(r.t, r.Cluster.CreateTopic("numbers", int32(r.partitions), nil))
	r.client = r.Client(producing...)
	r.produce(100, 100+records)
}

func TestATopicThatIsMadeAnewIsNoticedThoughItHasGrown(t *testing.T) {
	inMemory(t, 1, func(t *testing.T, r *rig) {
		r.produce(0, 3)
		reading := r.read(setup{})
		reading.Await(t, 3)
		r.remake(5)
		assert.ErrorContains(t, reading.Wait(), "the topic numbers has been deleted and recreated")
		assert.Equal(t, count(0, 3), reading.Values())
	})
}

func TestTheOffsetsOfAnOldTopicAreNotUsedForANewOne(t *testing.T) {
	r := newRig(t, 1)
	r.produce(0, 3)
	state := t.TempDir()
	r.readToEnd(setup{State: state})
	old, err := kadm.NewClient(r.client).FetchOffsets(t.Context(), "readers")
	require.NoError(t, err)

	r.remake(5)
	assert.ErrorContains(t, r.read(setup{State: state}).Wait(), "recreated")
	// This stands for a commit that was on its way while the topic was replaced.
	require.NoError(t, kadm.NewClient(r.client).CommitAllOffsets(t.Context(), "readers", old.Offsets()))
	require.Equal(t, 3, r.committed())
	assert.Equal(t, count(100, 105), r.readToEnd(setup{}))
}

func TestRecordsThatAProbeBringsAreNotRepeated(t *testing.T) {
	inMemory(t, 1, func(t *testing.T, r *rig) {
		r.produce(0, 5)
		clients := r.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.NotLeaderForPartition, Count: -1, When: func(request kmsg.Request) bool {
			return request.(*kmsg.FetchRequest).MaxWaitMillis > 0
		}})
		reading := r.read(setup{})
		reading.Await(t, 5)
		fetched := r.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Observe: true, Count: -1, When: func(request kmsg.Request) bool {
			fetch := request.(*kmsg.FetchRequest)
			return fetch.MaxWaitMillis > 0 && len(fetch.Topics) > 0 && fetch.Topics[0].Partitions[0].FetchOffset == 5
		}})
		clients.Remove()
		localrun.Eventually(t, "the client has got past them", func() bool { return fetched.Hits() > 0 })
		r.produce(5, 7)
		assert.Equal(t, count(0, 7), reading.Await(t, 7))
	})
}

func TestABrokerWithNoTopicIDsWillDo(t *testing.T) {
	r := newRig(t, 2, kfake.MaxVersions(kversion.V2_5_0()))
	state := t.TempDir()
	for _, first := range []int{0, 10} {
		r.produce(first, first+10)
		assert.Equal(t, count(first, first+10), r.readToEnd(setup{State: state}))
	}
	assert.Empty(t, r.readToEnd(setup{}))
}
