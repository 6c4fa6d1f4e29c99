package engine_test

import (
	"log/slog"

	"github.com/gale-stream/gale/internal/engine"
)

// lines is the log of a run's workers.
type lines struct{ journal[string] }

func (l *lines) Write(line []byte) (int, error) {
	l.add(string(line))
	return len(line), nil
}

func (l *lines) tune(cfg *engine.Config) { cfg.Log = slog.New(slog.NewTextHandler(l, nil)) }
