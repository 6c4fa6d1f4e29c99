package checkpoint

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// MaxChunk is the most bytes that are stored under one name.
const MaxChunk = 512 << 10

// ErrMissing is the error of a chunk that a store does not hold.
var ErrMissing = errors.New("a part of it is missing")

// Store keeps chunks. It is safe for concurrent use, and retries transient faults by itself.
type Store interface {
	// Put returns once a chunk of the checkpoint of an epoch is durable.
	Put(ctx context.Context, epoch uint64, chunk []byte) (Ref, error)
	Get(ctx context.Context, ref Ref) ([]byte, error)
}

// Ref names a chunk: WRITER.EPOCH.SHA-256. A valid one is safe in a subject and a path.
type Ref string

var refPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}\.[0-9]{1,19}\.[0-9a-f]{64}$`)

// NewRef returns the name of a chunk.
func NewRef(writer string, epoch uint64, chunk []byte) Ref {
	return Ref(fmt.Sprintf("%s.%d.%x", writer, epoch, sha256.Sum256(chunk)))
}

// Validate checks the form of the name.
func (r Ref) Validate() error {
	if !refPattern.MatchString(string(r)) {
		return fmt.Errorf("%.160q is not the name of a part of a checkpoint", r)
	}
	return nil
}

// Origin returns who wrote the chunk, and for which epoch.
func (r Ref) Origin() (writer string, epoch uint64) {
	writer, rest, _ := strings.Cut(string(r), ".")
	number, _, _ := strings.Cut(rest, ".")
	epoch, _ = strconv.ParseUint(number, 10, 64)
	return writer, epoch
}

// Object refers to stored bytes, as the list of their chunks in order.
type Object []Ref

// Write stores data for the checkpoint of an epoch.
func Write(ctx context.Context, s Store, epoch uint64, data []byte) (o Object, err error) {
	for chunk := range slices.Chunk(data, MaxChunk) {
		ref, err := s.Put(ctx, epoch, chunk)
		if err != nil {
			return nil, err
		}
		o = append(o, ref)
	}
	return o, nil
}

// Read returns the bytes of an object, once all have been checked.
func Read(ctx context.Context, s Store, o Object) (data []byte, err error) {
	for _, ref := range o {
		if err := ref.Validate(); err != nil {
			return nil, err
		}
		chunk, err := s.Get(ctx, ref)
		if err != nil {
			return nil, fmt.Errorf("%w (%s)", err, ref)
		}
		if writer, epoch := ref.Origin(); NewRef(writer, epoch, chunk) != ref {
			return nil, fmt.Errorf("it is damaged: the part %s does not match its SHA-256", ref)
		}
		data = append(data, chunk...)
	}
	return data, nil
}

// Mark adds all chunks that the record needs to a set.
//
// A later checkpoint needs only these chunks and chunks of later epochs. So any other chunk can be deleted.
func (r *Record) Mark(ctx context.Context, s Store, needed map[Ref]bool) error {
	pieces, err := r.read(ctx, s)
	objects := slices.Clone(r.Indexes)
	for i := range pieces {
		for _, layer := range pieces[i].Layers {
			objects = append(objects, layer.Object)
		}
		for _, held := range pieces[i].Held {
			objects = append(objects, held.Results)
		}
	}
	for _, ref := range slices.Concat(objects...) {
		needed[ref] = true
	}
	return err
}
