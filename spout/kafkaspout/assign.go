package kafkaspout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale-stream/gale/internal/wire/kafkadial"
	"github.com/gale-stream/gale/spout"
)

// learn takes in a survey. What the brokers refuse stops the topology only at the start: later, a
// refusal may well be part of their coming back.
func (s *topicSpout[T]) learn(c *spout.Call[T], found survey) error {
	unseen, firstTry := s.atFirst == 0, s.atFirst == 0 && !s.outage.Begun()
	if err := s.identify(found.topic); err != nil {
		return err
	}
	var unassigned []int32
	var fault error
	for id, p := range s.partitions {
		var end int64
		if end, p.reachable = found.ends[id]; p.reachable && !p.assigned {
			unassigned = append(unassigned, id)
		}
		if probe := found.probes[id]; probe != nil {
			s.heed(c, p, probe)
		}
		if p.end = max(p.end, end); p.reachable && p.next >= p.end {
			p.fault = nil // which no fetch would clear, with nothing to bring
		}
		fault = cmp.Or(fault, p.fault)
	}
	err := s.assign(c, unassigned)
	switch err = cmp.Or(err, found.err, fault); {
	case err == nil:
		s.outage.End()
	case errors.Is(err, errOtherLog), errors.Is(err, s.how.Refusal):
		return err
	case unseen && kafkadial.IsRefusal(err), firstTry && errors.Is(err, kerr.UnknownTopicOrPartition):
		return fmt.Errorf("the topic %s: %w", s.config.Topic, err)
	case c.Context().Err() == nil:
		s.outage.Begin(err)
	}
	return nil
}

// identify checks that the topic is the one that has been read so far, and adds the task's new partitions.
func (s *topicSpout[T]) identify(topic kafkadial.Topic) error {
	id := formatID(topic.ID)
	if s.note.topicID = cmp.Or(s.note.topicID, id); id != "" && id != s.note.topicID {
		return fmt.Errorf("the topic %s has been deleted and recreated (its id was %s, and is %s), so %w; "+
			"to read the new one, start again without the spout's checkpoint (--drop-state)", s.config.Topic, s.note.topicID, id, errOtherLog)
	}
	if id != "" {
		s.group.identify(id)
	}
	count := int32(len(topic.Leaders))
	s.atFirst = cmp.Or(s.atFirst, count)
	for p := int32(s.task.Index); p < count; p += int32(s.task.Count) {
		if s.partitions[p] == nil {
			s.partitions[p] = &partition{name: s.name(p)}
		}
	}
	return nil
}

// assign has the client fetch those of the partitions that can be reached.
func (s *topicSpout[T]) assign(c *spout.Call[T], ids []int32) error {
	if len(ids) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	defer cancel()
	committed, err := s.group.fetch(ctx)
	if err != nil {
		return err
	}
	bounds, unreached := s.bounds(ctx)
	maps.DeleteFunc(bounds, func(id int32, _ span) bool { return !slices.Contains(ids, id) })
	starts := map[int32]int64{}
	for _, id := range slices.Sorted(maps.Keys(bounds)) {
		p, b := s.partitions[id], bounds[id]
		next, saved := s.from[p.name]
		acknowledged, inGroup := committed[id]
		switch {
		case saved:
			p.next = next
		case !inGroup || s.how.StartOver:
			p.next = s.startOf(id, b)
			starts[id] = p.next
		case s.how.Refusal != nil && acknowledged > b.start:
			return fmt.Errorf("the group %q has read %s up to offset %d: %w", s.config.Group, p.name, acknowledged, s.how.Refusal)
		default:
			p.next = acknowledged
		}
		if p.next > b.end {
			return p.pastTheEnd(b.end)
		}
	}
	// Or else a restart before the first checkpoint would take a later record for the newest.
	if err := s.group.commit(ctx, starts); err != nil {
		return err
	}
	offsets := map[int32]kgo.Offset{}
	for id, b := range bounds {
		p := s.partitions[id]
		c.Annotate(p.name, s.note.String())
		s.loseUpTo(c, p, b.oldest)
		s.tell(c, p)
		p.assigned, p.polled, p.surveyed, p.end, p.goal = true, p.next, -1, max(p.end, b.end), b.end
		offsets[id] = kgo.NewOffset().At(p.next)
	}
	s.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{s.config.Topic: offsets})
	return unreached
}

// startOf returns where a partition with no offset is first read. One that is younger than the job
// has only new records.
func (s *topicSpout[T]) startOf(id int32, b span) int64 {
	if added := len(s.from) > 0 || id >= s.atFirst; added && s.config.Start.newest {
		return b.oldest
	}
	return b.start
}

// span holds a partition's oldest offset, that of the configured start, and its end.
type span struct{ oldest, start, end int64 }

// bounds returns the spans of the partitions that can be reached, and an error if any cannot.
func (s *topicSpout[T]) bounds(ctx context.Context) (map[int32]span, error) {
	topic := s.config.Topic
	oldest, err := listed(s.admin.ListStartOffsets(ctx, topic))
	start, startErr := oldest, err
	if s.config.Start.newest {
		start, startErr = listed(s.admin.ListCommittedOffsets(ctx, topic))
	} else if at := s.config.Start.time; !at.IsZero() {
		start, startErr = listed(s.admin.ListOffsetsAfterMilli(ctx, max(0, at.UnixMilli()), topic))
	}
	ends, endErr := listed(s.admin.ListEndOffsets(ctx, topic))
	all := map[int32]span{}
	for id, end := range ends {
		_, hasOldest := oldest[id]
		if _, hasStart := start[id]; hasStart && hasOldest {
			all[id] = span{oldest[id], start[id], end}
		}
	}
	return all, cmp.Or(err, startErr, endErr)
}
