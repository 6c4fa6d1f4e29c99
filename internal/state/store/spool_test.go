package store

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/testing/bubble"
)

// background runs a server until the test ends.
func background(t *testing.T, run func(context.Context) error) {
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, run(t.Context())) })
	t.Cleanup(running.Wait)
}

// runSpool runs the spool of one of three voters.
func runSpool(t *testing.T, s *Store, dir string) *Spool {
	spool, err := s.OpenSpool(dir, Host{
		ID: dir, Voters: func() int { return 3 }, Room: func() error { return nil }, Migrating: func() bool { return false },
	})
	require.NoError(t, err)
	background(t, spool.Run)
	time.Sleep(time.Millisecond) // of the fake clock, which moves once it has subscribed
	return spool
}

func TestAFolderKeepsItsLimitAndWhatItHasTaken(t *testing.T) {
	const limit = 10
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "") //nolint:usetesting // A rapid.T has no TempDir.
		require.NoError(t, err)
		f, err := openFolder(dir, limit)
		require.NoError(t, err)
		held, bytes := map[checkpoint.Ref]bool{}, 0
		for _, size := range rapid.SliceOfN(rapid.IntRange(0, 6), 0, 6).Draw(t, "sizes") {
			chunk := make([]byte, size)
			ref := checkpoint.NewRef("w", 1, chunk)
			switch step := rapid.SampledFrom([]string{"put", "put", "remove", "crash"}).Draw(t, "step"); {
			case step == "crash":
				require.NoError(t, os.WriteFile(filepath.Join(dir, ".unfinished"), chunk, 0o600))
				f, err = openFolder(dir, limit)
				require.NoError(t, err)
				require.NoFileExists(t, filepath.Join(dir, ".unfinished"))
			case step == "remove":
				if require.NoError(t, f.remove(ref)); held[ref] {
					held[ref], bytes = false, bytes-size
				}
			case !held[ref] && bytes+size > limit:
				require.ErrorContains(t, f.put(ref, chunk), "at its limit")
			default:
				if require.NoError(t, f.put(ref, chunk)); !held[ref] {
					held[ref], bytes = true, bytes+size
				}
			}
			_, err := f.get(ref)
			require.Equal(t, held[ref], err == nil)
			require.EqualValues(t, bytes, f.bytes)
		}
	})
}

func TestAFolderServesNothingDamaged(t *testing.T) {
	f, err := openFolder(t.TempDir(), spoolLimit)
	require.NoError(t, err)
	require.ErrorContains(t, f.put("../elsewhere", nil), "is not the name")
	ref := checkpoint.NewRef("w", 1, []byte("state"))
	require.NoError(t, f.put(ref, []byte("other")))
	_, err = f.get(ref)
	require.ErrorIs(t, err, ErrNotFound)
	assert.Empty(t, f.list())
}

// The sample is never changed: it stands for what is on users' disks.
func TestAStoredSpoolIsServedAndDrained(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		s, _ := serve(t, t.TempDir())
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/format2/spool")))
		spool := runSpool(t, s, dir)
		ref := checkpoint.NewRef("writer", 7, []byte("state"))
		state, err := checkpoint.Read(t.Context(), Chunks{Store: s}, checkpoint.Object{ref})
		require.NoError(t, err, "with no stream at all")
		assert.Equal(t, "state", string(state))
		time.Sleep(time.Minute)
		assert.True(t, spool.Behind())

		require.NoError(t, s.Ensure(t.Context(), 1))
		time.Sleep(4 * drainPeriod)
		assert.False(t, spool.Behind())
		assert.NoFileExists(t, filepath.Join(dir, string(ref)))
		state, err = s.fetch(t.Context(), chunkPrefix+string(ref))
		require.NoError(t, err)
		assert.Equal(t, "state", string(state))
	})
}

func TestSpoolsDoNotHideThatTheStreamRefuses(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		s := open(t)
		runSpool(t, s, t.TempDir())
		runSpool(t, s, t.TempDir())
		limit := func(size int32) {
			info, err := s.js.StreamInfo(Stream)
			require.NoError(t, err)
			info.Config.MaxMsgSize = size
			_, err = s.js.UpdateStream(&info.Config)
			require.NoError(t, err)
		}
		chunks := Chunks{Store: s, Writer: "w"}
		limit(1)
		first, err := chunks.Put(t.Context(), 1, []byte("state"))
		require.NoError(t, err)
		time.Sleep(3 * drainPeriod)
		_, err = chunks.Put(t.Context(), 2, []byte("state"))
		require.ErrorContains(t, err, "exceeds maximum")

		limit(-1)
		time.Sleep(2 * drainPeriod)
		refs, err := s.ListChunks(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []checkpoint.Ref{first}, refs)
	})
}

func TestANodeCountsOnceAndTheLargestClusterCounts(t *testing.T) {
	votes := tally{yes: map[string]bool{}, no: map[string]bool{}}
	for i, answer := range []struct {
		node   string
		voters int
	}{{"a", 3}, {"a", 3}, {"b", 4}, {"c", 3}} {
		votes.add(&nats.Msg{Header: nats.Header{nodeHeader: {answer.node}, votersHeader: {fmt.Sprint(answer.voters)}}})
		assert.Equal(t, i == 3, votes.carried(), i)
		assert.False(t, votes.lost())
	}
}

func TestARequestIsRepeatedAsSoonAsItsConnectionMoves(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		s, server := serve(t, t.TempDir())
		require.NoError(t, s.Ensure(t.Context(), 1))
		silent, err := s.conn.SubscribeSync(relaySubject("*", "*"))
		require.NoError(t, err)
		require.NoError(t, s.conn.Flush())
		conn, err := server.Connect("worker")
		require.NoError(t, err)
		background(t, func(ctx context.Context) error {
			_, err := silent.NextMsgWithContext(ctx)
			assert.NoError(t, err)
			assert.NoError(t, conn.ForceReconnect())
			return s.Relay(ctx, s.conn)
		})
		began := time.Now()
		_, err = Remote{Conn: conn, Submission: "w", Log: slog.Default()}.Put(t.Context(), 1, []byte("state"))
		require.NoError(t, err)
		assert.Less(t, time.Since(began), 500*time.Millisecond)
	})
}
