package natsspout

import (
	"cmp"

	"github.com/gale-stream/gale/internal/base/closure"
)

// CheckMove goes by the user's functions, since a subscription has no position.
func (s *coreSpout[T]) CheckMove() error {
	c := &s.config
	return cmp.Or(closure.Check("Decode", c.Decode), closure.Check("DeadLetter", c.DeadLetter), closure.Check("Deadline", c.Deadline))
}

// CheckMove also goes by the functions that make replies.
func (p *port[Req, Resp]) CheckMove() error {
	return cmp.Or(p.coreSpout.CheckMove(), closure.Check("Encode", p.replies.Encode), closure.Check("Fallback", p.replies.Fallback))
}
