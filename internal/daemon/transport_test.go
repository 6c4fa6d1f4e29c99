package daemon

import (
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReplicationIsNotPipelined(t *testing.T) {
	t.Parallel()
	p := &peering{}
	require.NoError(t, p.listen(address{Host: "127.0.0.1"}))
	transport := newTransport(p)
	_, err := transport.AppendEntriesPipeline("follower", "")
	assert.ErrorIs(t, err, raft.ErrPipelineReplicationNotSupported)
	assert.NoError(t, transport.Close())
	p.serving.Wait()
}
