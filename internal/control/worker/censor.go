package worker

import (
	"log/slog"
	"sync"

	"github.com/gale-stream/gale/internal/base/private"
	"github.com/gale-stream/gale/internal/control"
)

// maxLogged is how many different errors a censor logs.
const maxLogged = 100

// censor takes the keys and values out of the errors that leave a worker, since the read-only credential can read
// those. It writes the first few in full to the log, which that credential cannot read. A nil censor hides nothing.
type censor struct {
	log *slog.Logger

	mu     sync.Mutex
	logged map[string]bool
}

// newCensor returns nil for a local run, whose errors go to the program that has the tuples.
func newCensor(cfg *Config, log *slog.Logger) *censor {
	if built := cfg.Program.Spec(); cfg.Assignment.Program == nil || built.ShowsTuples() {
		return nil
	}
	return &censor{log: log, logged: map[string]bool{}}
}

// apply returns an error's text as it may leave the worker. Any goroutine may call it.
func (c *censor) apply(text string) string {
	if c == nil {
		return private.Reveal(text)
	}
	shown := private.Hide(text)
	if shown == text {
		return text
	}
	if whole := control.Clip(private.Reveal(text), control.MaxText); c.isNew(whole) {
		c.log.Warn("the status hides the keys and values in this error", "error", whole)
	}
	return shown
}

func (c *censor) isNew(text string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.logged[text] || len(c.logged) == maxLogged {
		return false
	}
	c.logged[text] = true
	return true
}
