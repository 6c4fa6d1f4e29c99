package source_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

func TestValuesCountOnceThoughEachProcessListsThemInAnotherOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const values, moves = 60_000, 2
		var (
			mu     sync.Mutex
			seen   []int
			record checkpoint.Record
		)
		store := new(rig.Store)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		listFrom := func(first int) (list []int) {
			for i := range values {
				list = append(list, (first+i)%values)
			}
			return list
		}
		for run := range moves + 1 {
			built, err := topology.Build("test", func(b *topology.Builder) {
				in := topology.AddSpout(b, "in", spout.Values(listFrom(run*777)...), topology.Parallelism(2))
				topology.AddSink(b, "out", in.Global(), bolt.Each(func(n int) error {
					time.Sleep(10 * time.Microsecond)
					mu.Lock()
					defer mu.Unlock()
					seen = append(seen, n)
					return nil
				}))
			}, topology.Workers(1))
			require.NoError(t, err)
			r, err := rig.Start((*engine.Program)(built), rig.Memory(1, nil), func(cfg *engine.Config) { cfg.Store, cfg.From = store, record })
			require.NoError(t, err)
			if run < moves {
				time.Sleep(time.Millisecond)
				r.HandOver()
			}
			require.NoError(t, r.Wait(ctx), "run %d", run)
			record = r.Latest().Ended(true)
			r.Close()
			require.Equal(t, run == moves, len(seen) >= values, "each run has a part of them")
		}
		slices.Sort(seen)
		require.True(t, slices.Equal(listFrom(0), seen))
		time.Sleep(time.Hour)
	})
}
