package recovery_test

import (
	"context"
	"maps"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// meter is a store that counts what is read, and may have been swept.
type meter struct {
	rig.Store
	bytes atomic.Int64
	// keeps, unless it is 0, is the epoch of the only chunks that are left.
	keeps atomic.Uint64
}

func (m *meter) Get(ctx context.Context, ref checkpoint.Ref) ([]byte, error) {
	if _, epoch := ref.Origin(); m.keeps.Load() != 0 && m.keeps.Load() != epoch {
		return nil, checkpoint.ErrMissing
	}
	chunk, err := m.Store.Get(ctx, ref)
	m.bytes.Add(int64(len(chunk)))
	return chunk, err
}

// job keeps a key for each number that it is fed, and deletes it for the number's negative. It may keep a table too.
type job struct {
	t       testing.TB
	store   meter
	batches chan []int
	table   bool
	// rows is the table as a call has last seen it.
	rows atomic.Pointer[map[int]int]
}

const numbers bolt.Table[int, int] = "numbers"

func abs(n int) int { return max(n, -n) }

func (j *job) program(tasks int) *engine.Program {
	built, err := topology.Build("test", func(b *topology.Builder) {
		b.Set(topology.Workers(1), topology.EpochLength(100*time.Millisecond))
		in := topology.AddSpout(b, "in", spout.Of(j.next))
		options := []topology.BoltOption{topology.Parallelism(tasks)}
		if j.table {
			topology.AddTable(b, string(numbers), in, func(n int) (int, int, bool) { return abs(n), n, n > 0 })
			options = append(options, topology.Reads(numbers))
		}
		topology.AddStateful(b, "keys", topology.ByKey(in, abs), j.keys, options...)
	})
	require.NoError(j.t, err)
	return (*engine.Program)(built)
}

func (j *job) next(c *spout.Call[int]) error {
	select {
	case batch := <-j.batches:
		for _, n := range batch {
			c.Emit(n)
		}
	case <-c.Context().Done():
	}
	return nil
}

func (j *job) keys(state *bolt.State[int, int]) bolt.Bolt[int, int] {
	return bolt.Func[int, int](func(c *bolt.Call[int], n int) error {
		switch {
		case n == 0:
			j.rows.Store(new(maps.Collect(numbers.All(c))))
		case n > 0:
			state.Set(n, n)
		default:
			state.Delete(-n)
		}
		return nil
	})
}

func (j *job) start(tasks int) *rig.Rig {
	r, err := rig.Start(j.program(tasks), rig.Memory(1, nil), func(cfg *engine.Config) { cfg.Store = &j.store })
	require.NoError(j.t, err)
	j.t.Cleanup(r.Close)
	return r
}

// standBy opens a worker that has loaded nothing.
func (j *job) standBy(tasks int) (w *engine.Worker, stop func()) {
	p, network := j.program(tasks), rig.Memory(1, nil)[0]
	s := p.Spec()
	w, err := engine.New(engine.Config{Program: p, Placement: make([]int, len(s.Tasks())), Network: network, Store: &j.store, Standby: true})
	require.NoError(j.t, err)
	require.NoError(j.t, network.Listen(func(from int, msg []byte) { _ = w.Receive(from, msg) }))
	require.NoError(j.t, w.Open(j.t.Context()))
	return w, func() { w.Close(); network.Close() }
}

// feed returns a checkpoint that has the numbers from first to last.
func (j *job) feed(r *rig.Rig, first, last int) checkpoint.Record {
	var batch []int
	for n := first; n <= last; n++ {
		batch = append(batch, n)
	}
	j.batches <- batch
	j.batches <- nil // by when all are emitted
	require.NoError(j.t, r.Checkpoint(j.t.Context()))
	require.NoError(j.t, r.Checkpoint(j.t.Context()))
	return r.Latest()
}

// handOver returns the last checkpoint, which also has some numbers.
func (j *job) handOver(r *rig.Rig, batch ...int) checkpoint.Record {
	j.batches <- batch
	r.HandOver()
	require.NoError(j.t, r.Wait(j.t.Context()))
	return r.Latest().Ended(true)
}

func TestAWorkerThatFollowsLoadsOnlyTheLastEpochAtTheSwitch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys = 12_000
		j := &job{t: t, batches: make(chan []int), table: true}
		old := j.start(2)
		next, stop := j.standBy(3)
		defer stop()
		record := j.feed(old, 1, keys)
		j.store.keeps.Store(record.Epoch + 1)
		require.ErrorIs(t, next.Follow(t.Context(), record), checkpoint.ErrMissing)
		j.store.keeps.Store(0)
		require.NoError(t, next.Follow(t.Context(), record))
		whole := j.store.bytes.Load()
		require.NoError(t, next.Follow(t.Context(), j.feed(old, -10, -1)))

		record = j.handOver(old, -11, 1)
		j.store.bytes.Store(0)
		require.NoError(t, next.Restore(t.Context(), record))
		assert.Less(t, j.store.bytes.Load(), whole/20)

		want, state := map[int]int{1: 1}, map[int]int{}
		for n := 12; n <= keys; n++ {
			want[n] = n
		}
		next.Start()
		j.batches <- []int{0}
		synctest.Wait()
		require.NoError(t, engine.ReadState(next, "keys", state))
		assert.True(t, maps.Equal(want, state), "the keyed state")
		assert.True(t, maps.Equal(want, *j.rows.Load()), "the table")
	})
}
