package store

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/state/checkpoint"
)

const (
	// spoolLimit is the most bytes in a spool. At the limit, writers wait for the stream.
	spoolLimit = 256 << 20
	// drainPeriod is the time between two comparisons of a spool with the stream. It outlasts a heartbeat of
	// JetStream, by which replicas learn what their leader has committed.
	drainPeriod = 2 * time.Second
)

// Host is what a [Spool] needs to know of its node.
type Host struct {
	ID string
	// Voters returns how many nodes vote, or 0 if this one does not.
	Voters func() int
	// Room returns an error while the disk is too full to be written to.
	Room func() error
	// Migrating reports whether the stream is still being filled from the store of a cluster's first node.
	Migrating func() bool
}

// Spool keeps the latest chunks of checkpoints on one node's disk, until the stream's replicas have them. The stream
// takes no write for the 4 to 9 s of an election, and its latest writes cannot be read then. Spools need no
// leader, since a chunk's name says what it holds.
//
// All that lasts is left to the stream: copies for new nodes, and deleting what is no longer needed.
type Spool struct {
	store  *Store
	host   Host
	folder *folder
	// behind is set if the last drain left a chunk out of the stream, and refused if the stream's leader turned
	// one down. The spool then takes no more, so that writers learn of it.
	behind, refused atomic.Bool
}

// OpenSpool reads, or makes, the spool in a folder.
func (s *Store) OpenSpool(dir string, host Host) (*Spool, error) {
	f, err := openFolder(dir, spoolLimit)
	if err != nil {
		return nil, err
	}
	spool := &Spool{store: s, host: host, folder: f}
	spool.behind.Store(len(f.list()) > 0)
	return spool, nil
}

// Behind reports whether the spool has waited in vain for the stream to take a chunk.
func (s *Spool) Behind() bool { return s.behind.Load() }

// Run answers polls and drains the spool, until ctx ends.
func (s *Spool) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for subject, handle := range map[string]handler{spoolPut: s.put, spoolGet: s.get} {
		group.Go(func() error {
			return handleAll(ctx, s.store.conn, subject, "", func(request *nats.Msg) { s.answer(ctx, request, handle) })
		})
	}
	for stages := map[checkpoint.Ref]stage(nil); wait.For(ctx, drainPeriod); {
		stages = s.drain(ctx, stages)
	}
	return group.Wait()
}

// handler returns an error for no.
type handler func(context.Context, *nats.Msg) ([]byte, error)

// errUnsure is the error of a handler that can say neither yes nor no.
var errUnsure = errors.New("the node cannot tell")

func (s *Spool) answer(ctx context.Context, request *nats.Msg, handle handler) {
	voters := s.host.Voters()
	if voters == 0 {
		return
	}
	data, err := handle(ctx, request)
	if !errors.Is(err, errUnsure) {
		respond(request, nats.Header{nodeHeader: {s.host.ID}, votersHeader: {strconv.Itoa(voters)}}, data, err)
	}
}

func (s *Spool) put(_ context.Context, request *nats.Msg) ([]byte, error) {
	if s.host.Voters() == 1 || s.refused.Load() { // an only node has no election to wait for
		return nil, errDeclined
	}
	if err := s.host.Room(); err != nil {
		return nil, err
	}
	return nil, s.folder.put(checkpoint.Ref(request.Header.Get(nameHeader)), request.Data)
}

func (s *Spool) get(ctx context.Context, request *nats.Msg) ([]byte, error) {
	subject := string(request.Data)
	switch chunk, err := s.folder.get(checkpoint.Ref(strings.TrimPrefix(subject, chunkPrefix))); {
	case err == nil:
		return chunk, nil
	case !errors.Is(err, ErrNotFound):
		return nil, errUnsure
	}
	ctx, cancel := context.WithTimeout(ctx, spoolPatience)
	defer cancel()
	migrating := s.host.Migrating()
	data, err := s.store.fetch(ctx, subject, nats.DirectGet())
	if err != nil && migrating {
		return nil, errUnsure
	}
	return data, err
}

// stage is how far a chunk has come on its way out of the spool. It advances by at most one in each drain.
type stage int

const (
	// fresh chunks are still on their way to the stream from whoever wrote them.
	fresh stage = iota
	// due chunks are written to the stream, unless it has them.
	due
	// committed chunks are in the stream, but its replicas may not know that yet.
	committed
)

// drain takes every chunk one stage on, if it can, and returns the stages of those that are left.
func (s *Spool) drain(ctx context.Context, before map[checkpoint.Ref]stage) map[checkpoint.Ref]stage {
	after := map[checkpoint.Ref]stage{}
	var behind, refused bool
	for writer, refs := range s.folder.list() {
		var listed []string
		err := try(ctx, s.store.conn, attempt, func(ctx context.Context) (err error) {
			listed, err = s.store.subjects(ctx, chunkPrefix+writer+".>")
			return err
		})
		for _, ref := range refs {
			_, inStream := slices.BinarySearch(listed, chunkPrefix+string(ref))
			switch at := before[ref]; {
			case inStream && at == committed && s.folder.remove(ref) == nil:
			case inStream:
				after[ref] = committed
			case at != fresh && err == nil:
				err = s.forward(ctx, ref)
				refused = refused || isRefusal(err)
				fallthrough
			default:
				after[ref], behind = due, behind || at != fresh
			}
		}
	}
	s.behind.Store(behind)
	s.refused.Store(refused)
	return after
}

// forward writes a chunk to the stream, unless another node's write has come first.
func (s *Spool) forward(ctx context.Context, ref checkpoint.Ref) error {
	chunk, err := s.folder.get(ref)
	if err == nil {
		err = try(ctx, s.store.conn, attempt, func(ctx context.Context) error { return s.store.create(ctx, chunkPrefix+string(ref), chunk) })
	}
	if errors.Is(err, errTaken) || errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// isRefusal tells the stream's own answer from the lack of one.
func isRefusal(err error) bool {
	_, answered := errors.AsType[*nats.APIError](err)
	return answered
}
