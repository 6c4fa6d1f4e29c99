// Package store keeps the binaries and files of submissions in JetStream, by their SHA-256, the
// chunks of their checkpoints, and their results.
//
// A blob is a run of messages on the subjects gale.blob.DIGEST.N. What a subject holds follows from
// its name, so any write may be repeated, and any replica may be read, with no leader or quorum.
// The same holds for a chunk of a checkpoint, which is even written with no leader: see [Spool].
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

	"github.com/nats-io/nats.go"
)

const (
	// MaxBlob is the most bytes in a binary or a file.
	MaxBlob = 512 << 20

	// Stream is the store's name in JetStream.
	Stream = "GALE_BLOBS"
	prefix = "gale.blob."
	// chunkSize is the size of every message of a blob but the last, which is shorter.
	chunkSize = 512 << 10
)

// ErrNotFound is the error of a blob that the store does not hold, or not all of.
var ErrNotFound = errors.New("the cluster does not hold it")

var digestPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// LocalSubjects returns the subjects that a node's NATS server must serve by itself, and not pass on to another.
// Any node could answer them, but only the client's own is known to be alive.
func LocalSubjects() []string {
	return []string{relaySubject("*", "*"), "$JS.API.DIRECT.GET." + Stream, "$JS.API.DIRECT.GET." + Stream + ".>"}
}

// Store is a client of the store. It is safe for concurrent use.
type Store struct {
	conn *nats.Conn
	js   nats.JetStreamContext
	ends ends
}

// Open returns a client. It sends nothing.
func Open(conn *nats.Conn) (*Store, error) {
	js, err := conn.JetStream()
	return &Store{conn: conn, js: js}, err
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
		err := s.write(ctx, subject(digest, i), data)
		if err == nil && len(data) < chunkSize {
			// Replicas serve a write once the next has told them of its commit. So the last is made twice.
			err = s.write(ctx, subject(digest, i), data)
		}
		return err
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
	return s.retry(ctx, func(ctx context.Context) error { return s.publish(ctx, subject, data) })
}

// publish returns once a majority of the replicas has a message on disk. It tries only once.
func (s *Store) publish(ctx context.Context, subject string, data []byte) error {
	_, err := s.js.Publish(subject, data, nats.RetryAttempts(0), nats.Context(ctx))
	return err
}

// read asks the nearest replica, and then all nodes. It takes the stream's leader only to be sure of [ErrNotFound].
func (s *Store) read(ctx context.Context, subject string) (data []byte, err error) {
	err = s.retry(ctx, func(ctx context.Context) (err error) {
		if data, err = s.fetch(ctx, subject, nats.DirectGet()); err != nil && ctx.Err() == nil {
			data, err = s.search(ctx, subject)
		}
		if errors.Is(err, errDeclined) {
			data, err = s.fetch(ctx, subject)
		}
		return err
	})
	return data, err
}

// fetch asks the stream's leader for a subject's message, or with [nats.DirectGet] a replica. It tries only once.
func (s *Store) fetch(ctx context.Context, subject string, how ...nats.JSOpt) ([]byte, error) {
	msg, err := s.js.GetLastMsg(Stream, subject, append(how, nats.Context(ctx))...)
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
	if refused, ok := errors.AsType[*nats.APIError](err); ok && (refused.ErrorCode == nats.JSErrCodeStreamWrongLastSequence || refused.ErrorCode == codeWriteUnderWay) {
		return errTaken
	}
	return err
}

var errTaken = errors.New("another write came first")

// codeWriteUnderWay is JetStream's refusal while another write to the subject has yet to commit.
const codeWriteUnderWay nats.ErrorCode = 10164
