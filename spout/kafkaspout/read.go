package kafkaspout

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale-stream/gale/spout"
)

// poll emits what the client has fetched.
func (s *topicSpout[T]) poll(c *spout.Call[T]) (err error) {
	ctx, cancel := context.WithTimeout(c.Context(), pollWait)
	defer cancel()
	s.client.PollRecords(ctx, perCall).EachPartition(func(fetched kgo.FetchTopicPartition) {
		if err == nil {
			err = s.take(c, &fetched.FetchPartition)
		}
	})
	return err
}

func (s *topicSpout[T]) take(c *spout.Call[T], fetched *kgo.FetchPartition) error {
	if loss, ok := errors.AsType[*kgo.ErrDataLoss](fetched.Err); ok {
		return fmt.Errorf("%w; the spout cannot go on, since new records take offsets that it has read", loss)
	}
	p := s.partitions[fetched.Partition]
	if p == nil { // as when the poll has timed out
		return nil
	}
	if n := len(fetched.Records); n > 0 {
		if first := fetched.Records[0].Offset; first < p.polled {
			return p.pastTheEnd(first)
		}
		p.polled = fetched.Records[n-1].Offset + 1
	}
	s.emit(c, p, fetched)
	s.tell(c, p)
	return nil
}

// emit accounts for a fetch that began at p.next or before. Records may come with an error, which is then about
// what follows them.
func (s *topicSpout[T]) emit(c *spout.Call[T], p *partition, fetched *kgo.FetchPartition) {
	if p.fault = fetched.Err; p.fault != nil {
		s.outage.Begin(fmt.Errorf("%s: %w", p.name, p.fault))
		if len(fetched.Records) == 0 {
			return
		}
	}
	p.end, p.goal = max(p.end, fetched.HighWatermark), max(p.goal, fetched.LastStableOffset)

	// A gap is a loss only below the log's start. Above it lie markers, aborted records and what was compacted.
	oldest := fetched.LogStartOffset
	if len(fetched.Records) > 0 {
		oldest = min(oldest, fetched.Records[0].Offset)
	}
	s.loseUpTo(c, p, oldest)

	for _, r := range fetched.Records {
		if r.Offset < p.next { // a probe has brought it
			continue
		}
		if p.next = r.Offset + 1; r.Attrs.IsControl() {
			continue
		}
		at, arrival := p.at(r.Offset), timing(r)
		if c.Shed(at, arrival) {
			p.told = p.next
		} else if v, ok := s.decoder.Decode(c, r, at); ok {
			c.EmitAt(v, at, arrival)
			p.told = p.next
		}
	}
}

// loseUpTo counts the unread offsets below the log's start as lost records. Kafka cannot say what they held.
func (s *topicSpout[T]) loseUpTo(c *spout.Call[T], p *partition, oldest int64) {
	if oldest <= p.next {
		return
	}
	if s.onlyCompacted(c.Context()) {
		p.next = oldest
		return
	}
	s.task.Log.Warn("records left the topic before they were read", "partition", p.name, "from", p.next, "through", oldest-1)
	c.Lose(p.at(oldest-1), oldest-p.next, fmt.Errorf("offsets %d to %d of %s were removed before they were read", p.next, oldest-1, p.name))
	p.next, p.told = oldest, oldest
}

// onlyCompacted reports whether the topic is known to have no retention, so that later records stand for all
// that it drops.
func (s *topicSpout[T]) onlyCompacted(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	topics, _ := s.admin.DescribeTopicConfigs(ctx, s.config.Topic)
	return len(topics) == 1 && slices.ContainsFunc(topics[0].Configs, func(c kadm.Config) bool {
		return c.Key == "cleanup.policy" && c.MaybeValue() == "compact"
	})
}

// tell moves the position past what has yielded no tuple. If it stayed before a marker, the group's lag would
// never be 0, and that marker's removal would look like a loss.
func (s *topicSpout[T]) tell(c *spout.Call[T], p *partition) {
	if p.told < p.next {
		c.Skip(p.at(p.next - 1))
		p.told = p.next
	}
}

// stalled returns the partitions that are behind and have not moved since it was last called, with their offsets.
func (s *topicSpout[T]) stalled() map[int32]int64 {
	offsets := map[int32]int64{}
	for id, p := range s.partitions {
		if p.assigned && p.reachable && p.next < p.end && p.next == p.surveyed && len(offsets) < mostProbes {
			offsets[id] = p.next
		}
		p.surveyed = p.next
	}
	return offsets
}

// heed takes in a probe, unless the client has moved on meanwhile.
func (s *topicSpout[T]) heed(c *spout.Call[T], p *partition, found *probe) {
	// The client may still hold records that the broker has removed.
	if p.next != found.from || found.LogStartOffset > p.next && s.client.BufferedFetchRecords() > 0 {
		return
	}
	s.emit(c, p, &found.FetchPartition)
	p.next = max(p.next, found.next)
	s.tell(c, p)
}
