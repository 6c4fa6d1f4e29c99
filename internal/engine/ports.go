package engine

import (
	"context"

	"github.com/gale-stream/gale/internal/engine/call"
)

// Endpoints returns the ports that callers in other processes may ask, by name. Each is served by those of
// its tasks that run in this process.
func (p *Program) Endpoints() map[string]call.Endpoint {
	type port interface{ Endpoint() call.Endpoint }
	endpoints := map[string]call.Endpoint{}
	for i := range p.spec.Components {
		if c := &p.spec.Components[i]; c.Source.Port {
			if e := p.parts[i].(port).Endpoint(); e != nil {
				endpoints[c.Name] = e
			}
		}
	}
	return endpoints
}

// Reading returns a context that ends when the named spout is to stop reading, or nil if it has no task here.
func (w *Worker) Reading(spout string) context.Context {
	for t := range w.readers {
		if t.Component.Name == spout {
			return t.Reading()
		}
	}
	return nil
}
