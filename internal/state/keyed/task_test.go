package keyed_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/disk"
	"github.com/gale-stream/gale/internal/state/disk/disktest"
	"github.com/gale-stream/gale/internal/state/keyed"
	"github.com/gale-stream/gale/internal/state/keyhash"
)

// task is a store with all that an engine keeps beside it.
type task[K comparable, V any] struct {
	*keyed.Store
	all     *keyed.State[K, V]
	state   *keyed.Handle[K, V]
	session keyed.Session
	call    int32
	emitted int

	now   time.Time
	epoch uint64
	// watermark and horizon are for the next end of an epoch.
	watermark, horizon time.Time
	brief              bool
}

// settings describe a task. Its zero value is the only task of a bolt, in memory, now.
type settings struct {
	index, tasks int
	ttl          time.Duration
	eventTime    bool
	disk         *disk.Backend
	now          time.Time
	epoch        uint64
	expendable   []string
}

// onBoth runs a test on state in memory, and on a disk whose cache holds a few entries.
func onBoth(t *testing.T, test func(t *testing.T, backend *disk.Backend)) {
	t.Run("memory", func(t *testing.T) { test(t, nil) })
	t.Run("disk", func(t *testing.T) { test(t, disktest.New(1<<10, nil)) })
}

// open returns a task that has yet to be loaded, so that maps and lists can be declared.
func open[K comparable, V any](t require.TestingT, s settings) *task[K, V] {
	kind, err := keyed.For[K, V]()
	require.NoError(t, err)
	first, end := keyhash.Range(s.index, max(s.tasks, 1))
	k := &task[K, V]{now: s.now, epoch: s.epoch + 1, Store: keyed.NewStore(kind, keyed.Config{
		First: first, End: end, TTL: s.ttl, EventTime: s.eventTime, Timers: true, Saved: true, Spends: true, Disk: s.disk, Fail: func(error) {},
	})}
	if k.now.IsZero() {
		k.now = time.Now()
	}
	require.NoError(t, k.Open())
	k.all = keyed.NewState[K, V](k.Store, &k.session)
	k.state = k.all.Values()
	k.session.Bind(k.Store, &k.call, func() int { return k.emitted })
	return k
}

func (k *task[K, V]) load(store checkpoint.Store, piece checkpoint.Piece, expendable ...string) error {
	return k.Load(context.Background(), &keyed.Source{Store: store, Piece: &piece, Epoch: k.epoch - 1, Now: k.now, Expendable: expendable})
}

func load[K comparable, V any](t require.TestingT, store checkpoint.Store, piece checkpoint.Piece, s settings) (*task[K, V], error) {
	k := open[K, V](t, s)
	return k, k.load(store, piece, s.expendable...)
}

func empty[K comparable, V any](t require.TestingT, s settings) *task[K, V] {
	k, err := load[K, V](t, nil, checkpoint.Piece{}, s)
	require.NoError(t, err)
	return k
}

func (k *task[K, V]) setTime(now time.Time) {
	k.now = now
	k.Begin(now, k.epoch)
}

func (k *task[K, V]) confirm(t require.TestingT) {
	if k.Confirm() {
		require.NoError(t, k.Tidy(false))
	}
	k.call = 0
}

// cut ends an epoch, and returns what stores it.
func (k *task[K, V]) cut(t require.TestingT) func(context.Context, checkpoint.Store, *checkpoint.Piece) error {
	k.confirm(t)
	if k.EndEpoch(k.now, k.epoch, k.watermark, k.horizon) {
		require.NoError(t, k.Tidy(true))
	}
	store := k.Cut(k.epoch, k.brief)
	k.epoch++
	k.Begin(k.now, k.epoch)
	return store
}

func (k *task[K, V]) save(t require.TestingT, store *rig.Store) (piece checkpoint.Piece) {
	require.NoError(t, k.cut(t)(context.Background(), store, &piece))
	piece.Horizon = k.horizon
	return piece
}
