package kafkaspout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale-stream/gale/internal/kafkadial"
	"github.com/gale-stream/gale/spout"
)

// partition is one that the task reads.
type partition struct {
	name      string
	assigned  bool // the client is fetching it
	reachable bool
	fault     error // of the last fetch
	next, end int64
}

func (p *partition) lag() int64 {
	if !p.assigned || !p.reachable || p.fault != nil {
		return spout.Unreachable
	}
	return max(0, p.end-p.next)
}

var errPastTheEnd = errors.New("the topic has lost records or been made anew; start again without the checkpoint, under another group")

func (p *partition) pastTheEnd(end int64) error {
	return fmt.Errorf("%s was read up to offset %d, but is now at %d: %w", p.name, p.next, end, errPastTheEnd)
}

// learn takes in a survey. What the brokers refuse stops the topology only at the start: later, a
// refusal may well be part of their coming back.
func (s *topicSpout[T]) learn(ctx context.Context, found survey) error {
	starting := s.atFirst == 0 && !s.outage.Begun()
	s.atFirst = cmp.Or(s.atFirst, found.partitions)
	for id := int32(s.task.Index); id < found.partitions; id += int32(s.task.Count) {
		if s.partitions[id] == nil {
			s.partitions[id] = &partition{name: s.name(id)}
		}
	}
	var unassigned []int32
	var fault error
	for id, p := range s.partitions {
		var end int64
		if end, p.reachable = found.ends[id]; p.reachable && !p.assigned {
			unassigned = append(unassigned, id)
		}
		if p.end = max(p.end, end); p.reachable && p.next >= p.end {
			p.fault = nil // which no fetch would clear, with nothing to bring
		}
		fault = cmp.Or(fault, p.fault)
	}
	err := s.assign(ctx, unassigned)
	switch err = cmp.Or(err, found.err, fault); {
	case err == nil:
		s.outage.End()
	case errors.Is(err, errPastTheEnd):
		return err
	case starting && (kafkadial.IsRefusal(err) || errors.Is(err, kerr.UnknownTopicOrPartition)):
		return fmt.Errorf("the topic %s: %w", s.config.Topic, err)
	case ctx.Err() == nil:
		s.outage.Begin(err)
	}
	return nil
}

// assign has the client fetch partitions: from the checkpoint, or else the group's offset, or else
// the start position.
func (s *topicSpout[T]) assign(ctx context.Context, ids []int32) error {
	if len(ids) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	topic := s.config.Topic
	committed, err := s.admin.FetchOffsets(ctx, s.config.Group)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return fmt.Errorf("fetching offsets of the group %q: %w", s.config.Group, err)
	}
	bounds, err := s.bounds(ctx)
	var starts kadm.Offsets
	offsets := map[int32]kgo.Offset{}
	for _, id := range slices.Sorted(slices.Values(ids)) {
		p := s.partitions[id]
		b, known := bounds[id]
		if !known {
			continue
		}
		group, inGroup := committed.Lookup(topic, id)
		switch next, saved := s.from[p.name]; {
		case saved:
			p.next = next
		case inGroup && group.Err != nil:
			return fmt.Errorf("fetching offsets of the group %q: %w", s.config.Group, group.Err)
		case inGroup && group.At >= 0:
			p.next = group.At
		default:
			if p.next = b.start; s.config.Start.newest && s.isAdded(id) {
				p.next = b.oldest
			}
			starts.AddOffset(topic, id, p.next, -1)
		}
		if p.next > b.end {
			return p.pastTheEnd(b.end)
		} else if p.next < b.oldest {
			s.warnOfRemoval(p, b.oldest)
			p.next = b.oldest
		}
		offsets[id] = kgo.NewOffset().At(p.next)
	}
	// Or else a restart before the first checkpoint would take a later record for the newest.
	if err := s.commit(ctx, starts); err != nil {
		return err
	}
	s.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: offsets})
	for id := range offsets {
		s.partitions[id].assigned = true
	}
	return err
}

// isAdded reports whether a partition that has no offset is younger than the job, so that all its
// records are new.
func (s *topicSpout[T]) isAdded(id int32) bool {
	for name := range s.from {
		if strings.HasPrefix(name, s.config.Topic+"/") {
			return true
		}
	}
	return id >= s.atFirst
}

// bounds are a partition's oldest offset, that of the start position, and its end.
type bounds struct{ oldest, start, end int64 }

// bounds returns those of the partitions that can be reached, and an error if any cannot.
func (s *topicSpout[T]) bounds(ctx context.Context) (map[int32]bounds, error) {
	topic := s.config.Topic
	oldest, err := listed(s.admin.ListStartOffsets(ctx, topic))
	start, startErr := oldest, err
	if s.config.Start.newest {
		start, startErr = listed(s.admin.ListCommittedOffsets(ctx, topic))
	} else if at := s.config.Start.time; !at.IsZero() {
		start, startErr = listed(s.admin.ListOffsetsAfterMilli(ctx, max(0, at.UnixMilli()), topic))
	}
	ends, endErr := listed(s.admin.ListEndOffsets(ctx, topic))
	all := map[int32]bounds{}
	for id, end := range ends {
		_, hasOldest := oldest[id]
		if _, hasStart := start[id]; hasStart && hasOldest {
			all[id] = bounds{oldest[id], start[id], end}
		}
	}
	return all, cmp.Or(err, startErr, endErr)
}
