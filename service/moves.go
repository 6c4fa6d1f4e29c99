package service

import "github.com/gale-stream/gale/internal/base/closure"

// CheckMove allows a move unless the fallback may hold memory. Callers find a port wherever it is.
func (s *portSpout[Req, Resp]) CheckMove() error {
	if f := s.port.fallback.Load(); f != nil {
		return closure.Check("Fallback", *f)
	}
	return nil
}
