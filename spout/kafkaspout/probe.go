package kafkaspout

import (
	"context"
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gale-stream/gale/internal/wire/kafkadial"
)

const (
	// mostProbes is how many partitions one survey probes, and probeBytes how much each asks for.
	mostProbes = 64
	probeBytes = 64 << 10
)

// probe is a fetch of the spout's own, from a partition that is behind but gets no records.
//
// The client reports only fetches that bring records, and does not say where it is. So only a probe can tell
// records that are still to come from a tail that holds none, after compaction or retention.
type probe struct {
	kgo.FetchPartition
	// Its records are all that there are from the offset from up to next.
	from, next int64
}

// probeAll returns the probes that were answered. They go out together, since each may wait for a long poll.
func (s *surveyor) probeAll(ctx context.Context, topic kafkadial.Topic, stalled map[int32]int64) map[int32]*probe {
	probes := map[int32]*probe{}
	var mu sync.Mutex
	var all sync.WaitGroup
	for id, from := range stalled {
		all.Go(func() {
			if p := s.probe(ctx, topic, id, from); p != nil {
				mu.Lock()
				defer mu.Unlock()
				probes[id] = p
			}
		})
	}
	all.Wait()
	return probes
}

// probe returns nil if it fails. The client and the survey report such faults.
func (s *surveyor) probe(ctx context.Context, topic kafkadial.Topic, id int32, from int64) *probe {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = id, from, probeBytes
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{{Topic: s.topic, TopicID: topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	request.IsolationLevel = s.client.OptValue(kgo.FetchIsolationLevel).(int8)
	response, err := request.RequestWith(ctx, s.client.Broker(int(topic.Leaders[id])))
	if err != nil || len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 { // as when it is throttled
		return nil
	}
	raw := &response.Topics[0].Partitions[0]

	options := kgo.ProcessFetchPartitionOpts{Topic: s.topic, Partition: id, Offset: from}
	readable := raw.HighWatermark
	if request.IsolationLevel != 0 {
		options.IsolationLevel, readable = kgo.ReadCommitted(), raw.LastStableOffset
	}
	p := &probe{from: from}
	p.FetchPartition, p.next = kgo.ProcessFetchPartition(options, raw, s.client.OptValue(kgo.WithDecompressor).(kgo.Decompressor), nil)
	switch {
	case errors.Is(p.Err, kerr.OffsetOutOfRange):
		oldest, _ := listed(s.admin.ListStartOffsets(ctx, s.topic))
		if oldest[id] > from {
			return &probe{FetchPartition: kgo.FetchPartition{LogStartOffset: oldest[id]}, from: from, next: oldest[id]}
		}
		return nil
	case p.Err != nil || raw.PreferredReadReplica >= 0:
		return nil
	case len(raw.RecordBatches) == 0 && readable > from && s.isLocal(ctx, id, from):
		p.next = readable // A broker sends the next batch however large it is, so there is none.
	}
	return p
}

// isLocal reports whether an offset is surely not in tiered storage, from which a slow fetch comes back empty.
func (s *surveyor) isLocal(ctx context.Context, id int32, offset int64) bool {
	starts, err := listed(s.admin.ListLocalLogStartOffsets(ctx, s.topic))
	start, known := starts[id]
	return known && start <= offset || errors.Is(err, kerr.UnsupportedVersion)
}
