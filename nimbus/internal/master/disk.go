package master

import (
	"context"
	"time"

	"github.com/hashicorp/raft"

	"github.com/gale-stream/gale/internal/base/atomicfile"
	"github.com/gale-stream/gale/internal/base/wait"
)

// diskRetry is the time between two tries to write to a full disk.
const diskRetry = 250 * time.Millisecond

// patientVotes keeps raft's term and vote, and waits for room on a full disk. Raft copes with an entry that it
// cannot write, by refusing it or stepping down. But it panics if it cannot write its term.
type patientVotes struct {
	raft.StableStore
	// ctx ends when the node is to stop.
	ctx context.Context
}

// SetUint64 writes a term. A node that stops may lose it, which is safe: see Set.
func (v patientVotes) SetUint64(key []byte, term uint64) error {
	for {
		if err := v.StableStore.SetUint64(key, term); !atomicfile.IsFull(err) {
			return err
		}
		if !wait.For(v.ctx, diskRetry) {
			return nil
		}
	}
}

// Set writes whom the node votes for. A node that stops casts no vote, since the vote's term may be lost.
func (v patientVotes) Set(key, candidate []byte) error {
	if v.ctx.Err() != nil {
		return context.Cause(v.ctx)
	}
	return v.StableStore.Set(key, candidate)
}
