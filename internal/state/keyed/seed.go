package keyed

import (
	"context"
	"time"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/keyhash"
)

// StoreMap stores a map as the state of all key groups, as if each key had been set at the given time, in the first epoch.
// Only the expiry of cfg counts.
func StoreMap[K comparable, V any](ctx context.Context, to checkpoint.Store, values map[K]V, cfg Config, now time.Time) (piece checkpoint.Piece, err error) {
	kind, err := For[K, V]()
	if err != nil {
		return piece, err
	}
	s := NewStore(kind, Config{End: keyhash.Groups, TTL: cfg.TTL, EventTime: cfg.EventTime, Saved: true})
	s.Begin(now, 1)
	h := NewState[K, V](s, &s.own).Values()
	err = guard.Call(func() error {
		for key, v := range values {
			h.Set(key, v)
		}
		s.Confirm()
		return s.Cut(0, false)(ctx, to, &piece)
	})
	return piece, err
}
