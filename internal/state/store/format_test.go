package store

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/state/checkpoint"
)

// The names and sizes here are never changed: they stand for what is on users' disks.
func TestAStoredStreamOpens(t *testing.T) {
	s, _ := serve(t, t.TempDir())
	_, err := s.js.AddStream(&nats.StreamConfig{
		Name: "GALE_BLOBS", Subjects: []string{"gale.blob.>"}, Storage: nats.FileStorage, MaxMsgsPerSubject: 1, AllowDirect: true,
	})
	require.NoError(t, err)
	blob := bytes.Repeat([]byte("x"), 524288+3)
	ref := checkpoint.Ref(fmt.Sprintf("writer.7.%x", sha256.Sum256([]byte("state"))))
	for subject, data := range map[string][]byte{
		fmt.Sprintf("gale.blob.%x.0", sha256.Sum256(blob)): blob[:524288],
		fmt.Sprintf("gale.blob.%x.1", sha256.Sum256(blob)): blob[524288:],
		"gale.blob.state." + string(ref):                   []byte("state"),
	} {
		_, err := s.js.Publish(subject, data)
		require.NoError(t, err)
	}

	require.NoError(t, s.Ensure(t.Context(), 1))
	assert.True(t, holds(t, s, blob))
	state, err := checkpoint.Read(t.Context(), Chunks{Store: s}, checkpoint.Object{ref})
	require.NoError(t, err)
	assert.Equal(t, "state", string(state))
}
