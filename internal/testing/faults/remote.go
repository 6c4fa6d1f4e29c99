package faults

import (
	"context"
	"path/filepath"
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/service"
)

// startRemoteCallers has a process on a machine of its own ask each port that is to have such a caller. It dials once, so
// its connection must outlast all faults.
func (r *run) startRemoteCallers() (stop func()) {
	file, err := access.Load(r.file)
	require.NoError(r.t, err)
	file, err = file.ForCaller()
	require.NoError(r.t, err)
	path := filepath.Join(r.world.TempDir(), "caller.json")
	require.NoError(r.t, file.Write(path))

	ctx, cancel := context.WithCancel(system.With(r.ctx, r.world.Host("front")))
	var callers sync.WaitGroup
	for _, o := range r.outsides {
		if !o.Port.Remote {
			continue
		}
		callers.Go(func() {
			var port *service.Port[ID, int]
			for port == nil && wait.For(ctx, 100*ms) {
				port, _ = service.Dial[ID, int](ctx, path, jobName, r.nameOf(o, portName)) // healing shows if it never works
			}
			if port == nil {
				return
			}
			defer port.Close()
			for wait.For(ctx, 200*ms) {
				o.ask(ctx, port, &Ask{Remote: true})
			}
		})
	}
	return func() {
		cancel()
		callers.Wait()
	}
}
