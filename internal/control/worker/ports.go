package worker

import (
	"context"
	"fmt"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/ports"
	"github.com/gale-stream/gale/internal/engine"
)

// servedPorts is a topology's ports, as callers in other processes reach them. The zero value has none.
type servedPorts struct {
	server *ports.Server
	// unserved holds the ports until their requests are taken.
	unserved []ports.Port
}

// openPorts connects for the ports' requests, if there are any ports. It does not take requests yet.
func (w *worker) openPorts(ctx context.Context, cfg *Config, program *engine.Program) error {
	endpoints, components := program.Endpoints(), program.Spec().Components
	if len(endpoints) == 0 || cfg.Responder == nil {
		if len(endpoints) > 0 && cfg.Assignment.Program != nil {
			w.log.Warn("no other process can ask this worker's ports; upgrade its supervisor")
		}
		return nil
	}
	conn, err := cfg.connect(ctx, cfg.Responder, "ports")
	if err != nil {
		return err
	}
	w.ports.server = ports.NewServer(conn, cfg.Name, w.log, func(text string) string { return w.excerpt(text, control.MaxText) })
	for i := range components {
		if c := &components[i]; endpoints[c.Name] != nil {
			w.ports.unserved = append(w.ports.unserved, ports.Port{Name: c.Name, Endpoint: endpoints[c.Name], Deadline: c.Source.Deadline})
		}
	}
	return nil
}

// serve takes requests for the ports that have tasks in an engine, unless it does so already. They wait until the
// engine starts.
func (s *servedPorts) serve(e *engine.Worker) error {
	unserved := s.unserved
	s.unserved = nil
	for _, p := range unserved {
		p.Reading = e.Reading(p.Name)
		if p.Reading == nil {
			continue
		}
		if err := s.server.Serve(p); err != nil {
			return fmt.Errorf("serving the port %s: %w", p.Name, err)
		}
	}
	return nil
}

// flush returns once the NATS server knows which ports are served.
func (s *servedPorts) flush(ctx context.Context) error {
	if s.server == nil {
		return nil
	}
	return s.server.Flush(ctx)
}

// suspend takes no requests until it is called with false.
func (s *servedPorts) suspend(suspended bool) error {
	if s.server == nil {
		return nil
	}
	return s.server.Suspend(suspended)
}

func (s *servedPorts) close() {
	if s.server != nil {
		s.server.Close()
	}
}
