package node

import (
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// transport is raft's network transport, except that Close waits for the heartbeats that are being handled. Raft's
// shutdown, which ends by closing its transport, does not; and a heartbeat that finds the log closed panics.
type transport struct {
	*raft.NetworkTransport

	mu     sync.RWMutex // held for reading by each heartbeat
	closed bool
}

// newTransport returns a transport that does not pipeline. Raft stops reading a pipeline's answers at the first refusal,
// and a send that is under way then blocks for good: that follower gets no more entries, and the node cannot stop.
func newTransport(stream raft.StreamLayer) *transport {
	return &transport{NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: stream, MaxPool: 3, MaxRPCsInFlight: 1, Timeout: helloTimeout, Logger: hclog.NewNullLogger(),
	})}
}

func (t *transport) SetHeartbeatHandler(handle func(raft.RPC)) {
	t.NetworkTransport.SetHeartbeatHandler(func(heartbeat raft.RPC) {
		t.mu.RLock()
		defer t.mu.RUnlock()
		if !t.closed {
			handle(heartbeat)
		}
	})
}

func (t *transport) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	return t.NetworkTransport.Close()
}
