package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/testing/bubble"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
	"github.com/gale-stream/gale/internal/wire/broker"
)

// serve returns a client of a server that has no store yet.
func serve(t *testing.T, dir string) (*Store, *broker.Server) {
	server, err := broker.Start(broker.Options{StoreDir: dir})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	conn, err := server.Connect(t.Name())
	require.NoError(t, err)
	s, err := Open(conn)
	require.NoError(t, err)
	return s, server
}

func open(t *testing.T) *Store {
	s, _ := serve(t, t.TempDir())
	require.NoError(t, s.Ensure(t.Context(), 1))
	return s
}

func noise(size int, seed byte) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func put(t require.TestingT, s *Store, data []byte) string {
	digest, err := s.Put(context.Background(), bytes.NewReader(data))
	require.NoError(t, err)
	require.Equal(t, fmt.Sprintf("%x", sha256.Sum256(data)), digest)
	return digest
}

func holds(t require.TestingT, s *Store, data []byte) bool {
	var got bytes.Buffer
	err := s.Get(context.Background(), fmt.Sprintf("%x", sha256.Sum256(data)), &got)
	if err != nil {
		require.ErrorIs(t, err, ErrNotFound)
		return false
	}
	require.True(t, bytes.Equal(data, got.Bytes()))
	return true
}

func TestBlobsOfEverySizeOutliveARestartAndAreCopied(t *testing.T) {
	dir := t.TempDir()
	s, server := serve(t, dir)
	require.NoError(t, s.Ensure(t.Context(), 1))
	sizes := []int{0, 1, chunkSize - 1, chunkSize, chunkSize + 1, 2 * chunkSize}
	for _, size := range sizes {
		put(t, s, noise(size, 0))
	}
	server.Close()

	s, _ = serve(t, dir)
	other := open(t)
	require.NoError(t, s.CopyTo(t.Context(), other))
	for _, size := range sizes {
		assert.True(t, holds(t, s, noise(size, 0)), size)
		assert.True(t, holds(t, other, noise(size, 0)), size)
	}
}

func TestSweepDeletesJustWhatIsOldAndNotKept(t *testing.T) {
	s := open(t)
	blobs := [][]byte{noise(0, 0), noise(10, 1), noise(20, 2), noise(30, 3)}
	some := rapid.SliceOfN(rapid.SampledFrom(blobs), 0, 2)
	held := map[string]bool{}
	rapid.Check(t, func(t *rapid.T) {
		for _, data := range some.Draw(t, "old") {
			held[put(t, s, data)] = true
		}
		before, safe, keep := time.Now(), map[string]bool{}, map[string]bool{}
		for _, data := range some.Draw(t, "young") {
			digest := put(t, s, data)
			held[digest], safe[digest] = true, true
		}
		for _, data := range some.Draw(t, "kept") {
			keep[fmt.Sprintf("%x", sha256.Sum256(data))] = true
		}
		var doomed []string
		for digest := range held {
			if !safe[digest] && !keep[digest] {
				doomed = append(doomed, digest)
				delete(held, digest)
			}
		}
		deleted, err := s.Sweep(context.Background(), keep, before)
		require.NoError(t, err)
		require.ElementsMatch(t, doomed, deleted)
		for _, data := range blobs {
			require.Equal(t, held[fmt.Sprintf("%x", sha256.Sum256(data))], holds(t, s, data))
		}
	})
}

// hooked calls a function whenever it is rewound.
type hooked struct {
	*bytes.Reader
	rewound func()
}

func (h hooked) Seek(offset int64, whence int) (int64, error) {
	if whence == io.SeekStart {
		h.rewound()
	}
	return h.Reader.Seek(offset, whence)
}

func TestAFileThatChangesSpoilsNothing(t *testing.T) {
	s := open(t)
	data := noise(chunkSize+9, 0)
	put(t, s, data)
	changing, reads := bytes.Clone(data), 0
	_, err := s.Put(t.Context(), hooked{bytes.NewReader(changing), func() {
		if reads++; reads == 2 {
			changing[chunkSize]++
		}
	}})
	require.ErrorIs(t, err, errChanged)
	assert.True(t, holds(t, s, data))
}

func TestDamageIsFoundAndAnUploadMendsIt(t *testing.T) {
	s := open(t)
	data := noise(chunkSize+9, 0)
	digest := put(t, s, data)
	require.NoError(t, s.write(t.Context(), subject(digest, 1), []byte("other")))
	require.ErrorContains(t, s.Get(t.Context(), digest, io.Discard), "it is damaged")
	put(t, s, data)
	assert.True(t, holds(t, s, data))
}

func TestBadInput(t *testing.T) {
	s, _ := serve(t, t.TempDir())
	_, err := s.Put(t.Context(), io.NewSectionReader(nil, 0, MaxBlob+1)) // which must not be read
	require.ErrorContains(t, err, "the limit is 512 MiB")
	for _, digest := range []string{"", "*", ">", strings.Repeat("A", 64), strings.Repeat("a", 64) + "\n"} {
		require.ErrorContains(t, s.Get(t.Context(), digest, io.Discard), "is not a SHA-256")
	}
}

func TestPutWaitsForTheStore(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		s, server := serve(t, t.TempDir())
		conn, err := server.Connect("spy")
		require.NoError(t, err)
		tries, err := conn.SubscribeSync(prefix + ">")
		require.NoError(t, err)
		require.NoError(t, conn.Flush())
		done := make(chan error)
		go func() {
			_, err := s.Put(t.Context(), strings.NewReader("early"))
			done <- err
		}()
		try, err := tries.NextMsg(time.Minute)
		require.NoError(t, err)
		require.NoError(t, try.Respond([]byte("no acknowledgement")))
		require.NoError(t, tries.Unsubscribe())
		require.NoError(t, s.Ensure(t.Context(), 1))
		require.NoError(t, <-done)
		assert.True(t, holds(t, s, []byte("early")))
	})
}
