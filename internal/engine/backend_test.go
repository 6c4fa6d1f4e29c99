package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/operator"
	"github.com/gale-stream/gale/internal/engine/recovery"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/keyed"
	"github.com/gale-stream/gale/internal/state/keyhash"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// journalState is a second kind of keyed state, which the engine knows nothing of: a list of all writes.
type journalState struct {
	newBolt func(*bolt.State[int, int]) bolt.Bolt[int, int]
}

func (s journalState) Open(t *task.Task) operator.Backend[int, int] {
	return &journalBackend{journalState: s, task: t}
}

func (journalState) Fits(any) error { return nil }

type write struct {
	Key, Value int
	call       int32
}

type journalBackend struct {
	journalState
	keyed.Access[int, int] // the methods that the test does not call
	task                   *task.Task
	call                   *int32
	writes                 []write
	confirmed              int
}

func (b *journalBackend) NewBolt() bolt.Bolt[int, int] {
	return b.newBolt((*bolt.State[int, int])(keyed.HandleFor[int, int](b)))
}

func (b *journalBackend) Lookup(key int) (int, bool) {
	for _, w := range slices.Backward(b.writes) {
		if w.Key == key {
			return w.Value, true
		}
	}
	return 0, false
}

func (b *journalBackend) Set(key, v int)   { b.writes = append(b.writes, write{key, v, *b.call}) }
func (b *journalBackend) Bind(call *int32) { b.call = call }
func (b *journalBackend) Written() bool    { return len(b.writes) > b.confirmed }
func (*journalBackend) Unbind()            {}
func (*journalBackend) Begin()             {}
func (*journalBackend) EndEpoch()          {}

func (b *journalBackend) Undo(call int32) {
	for b.Written() && b.writes[len(b.writes)-1].call >= call {
		b.writes = b.writes[:len(b.writes)-1]
	}
}

func (b *journalBackend) Confirm() int {
	b.confirmed = len(b.writes)
	return b.confirmed
}

func (b *journalBackend) Snapshot(s *recovery.Snapshot) {
	writes := slices.Clone(b.writes)
	s.Store = func(ctx context.Context, store checkpoint.Store, p *checkpoint.Piece) error {
		data, err := json.Marshal(writes)
		if err != nil {
			return err
		}
		object, err := checkpoint.Write(ctx, store, s.Epoch, data)
		p.Layers = []checkpoint.Layer{{Object: object, End: keyhash.Groups}}
		return err
	}
}

func (b *journalBackend) Load(ctx context.Context, all *checkpoint.Piece, _ []string) error {
	if len(all.Layers) == 0 {
		return nil
	}
	data, err := checkpoint.Read(ctx, b.task.Env.Saver.Store, all.Layers[0].Object)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, &b.writes)
}

func (b *journalBackend) CopyTo(into any) error {
	for _, w := range b.writes {
		into.(map[int]int)[w.Key] = w.Value
	}
	return nil
}

func TestAnotherBackEndIsUndoneCheckpointedAndRestored(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		newSummer := func(sums *bolt.State[int, int]) bolt.Bolt[int, int] {
			return bolt.Func[int, int](func(_ *bolt.Call[int], n int) error {
				sums.Set(n%2, sums.Get(n%2)+n)
				if n == 7 {
					return errors.New("unlucky")
				}
				return nil
			})
		}
		store := new(rig.Store)
		sumFrom := func(from checkpoint.Record) (map[int]int, checkpoint.Record) {
			built, err := topology.Build("test", func(b *topology.Builder) {
				topology.AddStateful(b, "sum", topology.AddSpout(b, "in", spout.Values(numbers(100)...)).Global(), newSummer)
			}, topology.Workers(1))
			require.NoError(t, err)
			program := (*engine.Program)(built)
			program.Part("sum").(*operator.Bolt[int, int]).State = journalState{newSummer}
			r, err := rig.Start(program, rig.Memory(1, nil), func(cfg *engine.Config) { cfg.Store, cfg.From = store, from })
			require.NoError(t, err)
			defer r.Close()
			require.NoError(t, r.Wait(t.Context()))
			sums := map[int]int{}
			require.NoError(t, engine.ReadState(r.Workers()[0], "sum", sums))
			return sums, r.Latest()
		}
		sums, record := sumFrom(checkpoint.Record{})
		assert.Equal(t, map[int]int{0: 2450, 1: 2500 - 7}, sums)
		record.Reopened = true
		sums, _ = sumFrom(record)
		assert.Equal(t, map[int]int{0: 2 * 2450, 1: 2 * (2500 - 7)}, sums)
	})
}
