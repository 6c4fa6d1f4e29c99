package nimbus_test

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/nimbus"
)

func TestWrongSettingsWriteNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	for _, cfg := range []nimbus.Config{{}, {Dir: dir, Name: "a.b"}, {Dir: dir, NATS: nimbus.ExternalNATS{User: "u"}}} {
		_, err := nimbus.Start(t.Context(), cfg)
		assert.ErrorIs(t, err, nimbus.ErrInvalid)
	}
	assert.NoDirExists(t, dir)

	t.Setenv("GALE_CLUSTER", "")
	_, err := nimbus.Dial(t.Context(), "")
	assert.ErrorIs(t, err, nimbus.ErrInvalid)
}

func TestARealNodeAnswersUntilItIsClosed(t *testing.T) {
	starting, cancel := context.WithCancel(t.Context())
	node, err := nimbus.Start(starting, nimbus.Config{Dir: t.TempDir(), Name: "n1"})
	cancel() // which no longer concerns the node
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, node.Close()) })
	dial := func(file string) *nimbus.Client {
		client, err := nimbus.Dial(t.Context(), file)
		require.NoError(t, err)
		t.Cleanup(client.Close)
		return client
	}
	client, monitor := dial(node.ClusterFile()), dial(node.MonitorFile())

	members, err := monitor.Nodes(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "n1", members.Leader)
	assert.Len(t, members.Nodes, 1)

	_, err = monitor.Status(t.Context(), "absent")
	assert.ErrorIs(t, err, nimbus.ErrNotFound)
	_, err = monitor.Pause(t.Context(), "absent")
	assert.ErrorIs(t, err, nimbus.ErrReadOnly)
	_, err = client.List(starting)
	assert.ErrorIs(t, err, context.Canceled)
	assert.ErrorIs(t, client.RemoveNode(t.Context(), "n1"), nimbus.ErrRefused)

	require.NoError(t, node.Close())
	<-node.Done()
	_, err = nimbus.Dial(t.Context(), node.ClusterFile())
	assert.ErrorIs(t, err, nimbus.ErrUnavailable)
}
