// Package store keeps the binaries and files of submissions in JetStream, by their SHA-256, the
// chunks of their checkpoints, and their results.
//
// A blob is a run of messages on the subjects gale.blob.DIGEST.N. What a subject holds follows from
// its name, so any write may be repeated, and any replica may be read, with no leader or quorum.
package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/base/wait"
)

const (
	// MaxBlob is the most bytes in a binary or a file.
	MaxBlob = 512 << 20
	// Patience is how long one step is tried before the store counts as unavailable. It outlasts
	// the election that follows the loss of a node.
	Patience = 30 * time.Second

	// Stream is the store's name in JetStream.
	Stream = "GALE_BLOBS"
	prefix = "gale.blob."
	// chunkSize is the size of every message of a blob but the last, which is shorter.
	chunkSize = 512 << 10
	// attempt bounds one try of a step.
	attempt = 3 * time.Second
)

// ErrNotFound is the error of a blob that the store does not hold, or not all of.
var ErrNotFound = errors.New("the cluster does not hold it")

var digestPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Store is a client of the store. It is safe for concurrent use.
type Store struct {
	js   nats.JetStreamContext
	ends ends
}

// Open returns a client. It sends nothing.
func Open(conn *nats.Conn) (*Store, error) {
	js, err := conn.JetStream()
	return &Store{js: js}, err
}

func subject(digest string, chunk int) string { return prefix + digest + "." + strconv.Itoa(chunk) }

// Put stores all that r holds, and returns its SHA-256 in hexadecimal once a majority of the
// replicas has it on disk. It reads r twice. The blob is safe from [Store.Sweep] for a while, even
// if it was there before.
func (s *Store) Put(ctx context.Context, r io.ReadSeeker) (string, error) {
	size, err := r.Seek(0, io.SeekEnd)
	if err != nil {
		return "", err
	}
	if size > MaxBlob {
		return "", fmt.Errorf("it has %d bytes, and the limit is %d MiB", size, MaxBlob>>20)
	}
	whole := sha256.New()
	var sums [][sha256.Size]byte
	err = chunks(r, size, func(_ int, data []byte) error {
		whole.Write(data)
		sums = append(sums, sha256.Sum256(data))
		return context.Cause(ctx)
	})
	if err != nil {
		return "", err
	}
	digest := hex.EncodeToString(whole.Sum(nil))
	err = chunks(r, size, func(i int, data []byte) error {
		if sha256.Sum256(data) != sums[i] { // and would spoil a blob that others use
			return errChanged
		}
		return s.write(ctx, subject(digest, i), data)
	})
	if err != nil {
		return "", err
	}
	return digest, nil
}

var errChanged = errors.New("it changed while it was being read")

// chunks calls f with each chunk of the first size bytes of r.
func chunks(r io.ReadSeeker, size int64, f func(i int, data []byte) error) error {
	if _, err := r.Seek(0, io.SeekStart); err != nil {
		return err
	}
	buffer := make([]byte, min(size, chunkSize))
	for i := 0; size >= 0; i, size = i+1, size-chunkSize {
		data := buffer[:min(size, chunkSize)]
		if _, err := io.ReadFull(r, data); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return errChanged
		} else if err != nil {
			return err
		}
		if err := f(i, data); err != nil {
			return err
		}
	}
	return nil
}

// Get writes a blob to w, and checks it against its digest. After an error, what was written must
// not be used.
func (s *Store) Get(ctx context.Context, digest string, w io.Writer) error {
	if !digestPattern.MatchString(digest) {
		return fmt.Errorf("%.80q is not a SHA-256 in hexadecimal", digest)
	}
	whole := sha256.New()
	for i := range MaxBlob/chunkSize + 1 {
		data, err := s.read(ctx, subject(digest, i))
		if err == nil {
			_, err = io.MultiWriter(whole, w).Write(data)
		}
		if err != nil {
			return fmt.Errorf("fetching %.12s: %w", digest, err)
		}
		if len(data) < chunkSize {
			break
		}
	}
	if got := hex.EncodeToString(whole.Sum(nil)); got != digest {
		return fmt.Errorf("fetching %.12s: it is damaged, and has the SHA-256 %.12s; submit it again", digest, got)
	}
	return nil
}

func (s *Store) write(ctx context.Context, subject string, data []byte) error {
	return retry(ctx, func(ctx context.Context) error {
		_, err := s.js.Publish(subject, data, nats.Context(ctx))
		return err
	})
}

func (s *Store) read(ctx context.Context, subject string) ([]byte, error) {
	var msg *nats.RawStreamMsg
	err := retry(ctx, func(ctx context.Context) (err error) {
		msg, err = s.js.GetLastMsg(Stream, subject, nats.DirectGet(), nats.Context(ctx))
		if errors.Is(err, nats.ErrMsgNotFound) { // on a replica that may be behind: ask the leader
			msg, err = s.js.GetLastMsg(Stream, subject, nats.Context(ctx))
		}
		return err
	})
	switch {
	case errors.Is(err, nats.ErrMsgNotFound):
		return nil, ErrNotFound
	case err != nil:
		return nil, err
	}
	return msg.Data, nil
}

// create writes a message to a subject, or returns errTaken if the subject has one. It tries only once.
func (s *Store) create(ctx context.Context, subject string, data []byte) error {
	_, err := s.js.Publish(subject, data, nats.ExpectLastSequencePerSubject(0), nats.RetryAttempts(0), nats.Context(ctx))
	if refused, ok := errors.AsType[*nats.APIError](err); ok && refused.ErrorCode == nats.JSErrCodeStreamWrongLastSequence {
		return errTaken
	}
	return err
}

var errTaken = errors.New("another write came first")

// retry repeats a step until it succeeds, fails permanently, or has taken [Patience].
func retry(ctx context.Context, step func(context.Context) error) error {
	for end := time.Now().Add(Patience); ; {
		try, cancel := context.WithTimeout(ctx, attempt)
		err := step(try)
		cancel()
		switch {
		case err == nil, errors.Is(err, nats.ErrMsgNotFound), errors.Is(err, nats.ErrConnectionClosed):
			return err
		case time.Now().After(end):
			return fmt.Errorf("the store of binaries, checkpoints and results has been unavailable for %v; it needs a majority of nodes up, with room on their disks: %w", Patience, err)
		}
		if !wait.For(ctx, 100*time.Millisecond) {
			return context.Cause(ctx)
		}
	}
}
