package store

import (
	"context"
	"errors"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/state/checkpoint"
)

// chunkPrefix comes before the name of a chunk of a checkpoint.
const chunkPrefix = prefix + "state."

// Chunks is a [checkpoint.Store] in the cluster's store, which writes in the name of Writer.
type Chunks struct {
	*Store
	Writer string
}

// Put returns once a majority has the chunk on disk: of the nodes' spools, or else of the stream's replicas.
func (c Chunks) Put(ctx context.Context, epoch uint64, chunk []byte) (checkpoint.Ref, error) {
	ref := checkpoint.NewRef(c.Writer, epoch, chunk)
	if err := ref.Validate(); err != nil {
		return "", err
	}
	subject := chunkPrefix + string(ref)
	return ref, c.retry(ctx, func(ctx context.Context) error {
		if c.spool(ctx, ref, chunk) != nil {
			return c.publish(ctx, subject, chunk)
		}
		_ = c.conn.Publish(subject, chunk) // if the stream misses it, the spools write it again
		return nil
	})
}

// Get returns a chunk.
func (c Chunks) Get(ctx context.Context, ref checkpoint.Ref) ([]byte, error) {
	if err := ref.Validate(); err != nil {
		return nil, err
	}
	chunk, err := c.read(ctx, chunkPrefix+string(ref))
	if errors.Is(err, ErrNotFound) {
		return nil, checkpoint.ErrMissing
	}
	return chunk, err
}

// ListChunks returns the names of all chunks of checkpoints that have reached the stream.
func (s *Store) ListChunks(ctx context.Context) (refs []checkpoint.Ref, err error) {
	subjects, err := s.subjects(ctx, chunkPrefix+">")
	for _, subject := range subjects {
		refs = append(refs, checkpoint.Ref(strings.TrimPrefix(subject, chunkPrefix)))
	}
	return refs, err
}

// DeleteChunk deletes a chunk, if it exists.
func (s *Store) DeleteChunk(ctx context.Context, ref checkpoint.Ref) error {
	if err := ref.Validate(); err != nil {
		return err
	}
	return s.js.PurgeStream(Stream, &nats.StreamPurgeRequest{Subject: chunkPrefix + string(ref)}, nats.Context(ctx))
}
