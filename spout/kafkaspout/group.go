package kafkaspout

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// group holds a consumer group's offsets of one topic. Its methods may overlap.
//
// Kafka drops them with the topic, but a commit that comes just after would put them back. So each has the id
// of its topic in its metadata, and counts for no other.
type group struct {
	admin       *kadm.Client
	name, topic string
	// metadata is nil until the topic's id is known.
	metadata atomic.Pointer[string]
}

// metadataPrefix is stored in users' clusters.
const metadataPrefix = "gale topic-id "

func (g *group) identify(topicID string) { g.metadata.Store(new(metadataPrefix + topicID)) }

func (g *group) tag() string {
	if metadata := g.metadata.Load(); metadata != nil {
		return *metadata
	}
	return ""
}

// fetch returns the offsets of the partitions that have one.
func (g *group) fetch(ctx context.Context) (map[int32]int64, error) {
	committed, err := g.admin.FetchOffsets(ctx, g.name)
	if errors.Is(err, kerr.GroupIDNotFound) {
		err = nil
	}
	offsets := map[int32]int64{}
	for id, o := range committed[g.topic] {
		switch {
		case o.Err != nil:
			err = o.Err
		case o.At >= 0 && (o.Metadata == g.tag() || !strings.HasPrefix(o.Metadata, metadataPrefix)):
			offsets[id] = o.At
		}
	}
	if err != nil {
		return nil, fmt.Errorf("fetching offsets of the group %q: %w", g.name, err)
	}
	return offsets, nil
}

func (g *group) commit(ctx context.Context, next map[int32]int64) error {
	if len(next) == 0 {
		return nil
	}
	var offsets kadm.Offsets
	for id, at := range next {
		offsets.Add(kadm.Offset{Topic: g.topic, Partition: id, At: at, LeaderEpoch: -1, Metadata: g.tag()})
	}
	err := g.admin.CommitAllOffsets(ctx, g.name, offsets)
	if errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration) {
		return fmt.Errorf("the group %q has members, so Kafka takes no offsets from the spout; stop them, or name another group: %w", g.name, err)
	} else if err != nil {
		return fmt.Errorf("committing offsets of the group %q: %w", g.name, err)
	}
	return nil
}
