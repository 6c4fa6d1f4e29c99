package broker

import (
	"errors"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

// StoreFault returns why JetStream has stopped storing until [Server.Restart], or nil. That happens after any
// failed write. A lack of peers or of a leader passes by itself, and is no fault.
func (s *Server) StoreFault() error {
	ns := s.nats.Load()
	if !ns.Running() || !ns.JetStreamEnabled() {
		return errors.New("JetStream has turned itself off")
	}
	// The server tells of a stream's failed write in no other way than by this text.
	for _, problem := range ns.Healthz(&server.HealthzOptions{Details: true}).Errors {
		if strings.Contains(problem.Error, "write error") {
			return errors.New(problem.Error)
		}
	}
	return nil
}
