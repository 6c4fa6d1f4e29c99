package local

import (
	"context"
	"log/slog"
)

// calm lowers warnings and errors to information. It is for NATS, which complains whenever the
// process has been stopped for a while, although all who use it recover by themselves.
type calm struct{ next slog.Handler }

func (h calm) Enabled(ctx context.Context, level slog.Level) bool {
	return h.next.Enabled(ctx, min(level, slog.LevelInfo))
}

func (h calm) Handle(ctx context.Context, r slog.Record) error {
	r.Level = min(r.Level, slog.LevelInfo)
	return h.next.Handle(ctx, r)
}

func (h calm) WithAttrs(attrs []slog.Attr) slog.Handler { return calm{h.next.WithAttrs(attrs)} }

func (h calm) WithGroup(name string) slog.Handler { return calm{h.next.WithGroup(name)} }
