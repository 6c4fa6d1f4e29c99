package kafkaspout_test

import (
	"context"
	"encoding/base64"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/kafkaspout"
)

// The positions are never changed: they stand for what is in users' checkpoints.
func TestStoredPositionsResume(t *testing.T) {
	r := newRig(t, 2)
	r.produce(0, 10)
	got := connectors.ReadFrom(t, kafkaspout.New(r.config), spout.Positions{"numbers/0": 4, "numbers/1": 2}, 4)
	assert.Equal(t, []int{5, 7, 8, 9}, sorted(got))
}

func TestAStoredPositionPastTheEndStops(t *testing.T) {
	r := newRig(t, 1)
	r.produce(0, 3)
	assert.ErrorContains(t, r.resume(spout.Positions{"numbers/0": 4}, nil).Wait(), "numbers/0 was read up to offset 4, but is now at 3")
}

// Nor are the notes changed. The second partition has no position, since its task had not begun.
func TestStoredNotesResume(t *testing.T) {
	r := newRig(t, 2)
	r.produce(0, 6)
	id := r.Cluster.TopicInfo("numbers").TopicID
	note := base64.RawURLEncoding.EncodeToString(id[:])
	for stored, want := range map[string][]int{note: {4}, note + " from-start": {1, 3, 4, 5}} {
		r.readToEnd(setup{})
		reading := r.resume(spout.Positions{"numbers/0": 2}, map[string]string{"numbers/0": stored})
		require.NoError(t, reading.Wait())
		assert.Equal(t, want, sorted(reading.Values()), stored)
	}
}

// Nor is the metadata of a group's offsets changed. An offset that names another topic counts for nothing.
func TestStoredGroupMetadataIsHonoured(t *testing.T) {
	r := newRig(t, 3)
	r.produce(0, 6)
	id := r.Cluster.TopicInfo("numbers").TopicID
	own := "gale topic-id " + base64.RawURLEncoding.EncodeToString(id[:])
	var offsets kadm.Offsets
	for partition, metadata := range []string{own, "gale topic-id AAAAAAAAAAAAAAAAAAAAAQ", "of another consumer"} {
		offsets.Add(kadm.Offset{Topic: "numbers", Partition: int32(partition), At: 1, LeaderEpoch: -1, Metadata: metadata})
	}
	admin := kadm.NewClient(r.client)
	require.NoError(t, admin.CommitAllOffsets(t.Context(), r.config.Group, offsets))
	assert.Equal(t, []int{1, 3, 4, 5}, r.readToEnd(setup{}))

	committed, err := admin.FetchOffsets(t.Context(), r.config.Group)
	require.NoError(t, err)
	require.Len(t, committed["numbers"], 3)
	committed.Each(func(o kadm.OffsetResponse) { assert.Equal(t, own, o.Metadata) })
}

// resume reads to the end, as if a checkpoint held the positions and notes.
func (r *rig) resume(from spout.Positions, notes map[string]string) *connectors.Reading[int] {
	config := r.config
	config.StopAtEnd = true
	return connectors.Read(r.t, func() resumed { return resumed{kafkaspout.New(config)().(source), from, notes} }, setup{})
}

type source interface {
	spout.Resumable[int]
	spout.Opener
	spout.Preparer
	io.Closer
}

type resumed struct {
	source
	from  spout.Positions
	notes map[string]string
}

func (r resumed) Resume(ctx context.Context, _ spout.Positions) error {
	r.Prepare(spout.Resumption{Notes: r.notes})
	return r.source.Resume(ctx, r.from)
}
