package master

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/gale-stream/gale/nimbus/internal/state"
)

// fsm puts the core's state under raft.
type fsm struct {
	// halt stops the node. One that skipped an entry would no longer agree with the others.
	halt func(error)

	mu    sync.Mutex
	state *state.Cluster
	// unreadable is why an entry could not be read. Nothing is applied after it.
	unreadable error
}

// read calls f with the state, which it must neither change nor keep.
func (m *fsm) read(f func(*state.Cluster)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f(m.state)
}

// Apply returns whether the command changed the state, as a bool. The leader reads the rest from there.
func (m *fsm) Apply(entry *raft.Log) any {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.unreadable != nil {
		return false
	}
	c, err := state.DecodeCommand(entry.Data)
	if err != nil {
		m.unreadable = fmt.Errorf("entry %d of the raft log cannot be read: %w", entry.Index, err)
		m.halt(m.unreadable)
		return false
	}
	return m.state.Apply(c)
}

func (m *fsm) Snapshot() (raft.FSMSnapshot, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.unreadable != nil { // or raft would discard the entries that were skipped
		return nil, m.unreadable
	}
	data, err := state.EncodeSnapshot(m.state)
	return snapshot(data), err
}

func (m *fsm) Restore(from io.ReadCloser) error {
	data, err := io.ReadAll(from)
	if err != nil {
		return err
	}
	restored, err := state.DecodeSnapshot(data)
	if err != nil {
		err = fmt.Errorf("the raft snapshot cannot be read: %w", err)
		if errors.Is(err, state.ErrNewerFormat) { // raft would go on to an older snapshot
			m.halt(err)
		}
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state = restored
	return nil
}

type snapshot []byte

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if _, err := sink.Write(s); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}
