package natsspout

import (
	"cmp"

	"github.com/gale-stream/gale/connector"
)

// CheckMove goes by the user's functions, since a subscription has no position.
func (s *coreSpout[T]) CheckMove() error {
	c := &s.config
	return cmp.Or(connector.CheckFunc("Decode", c.Decode), connector.CheckFunc("DeadLetter", c.DeadLetter), connector.CheckFunc("Deadline", c.Deadline))
}

// CheckMove also goes by the functions that make replies.
func (p *port[Req, Resp]) CheckMove() error {
	return cmp.Or(p.coreSpout.CheckMove(), connector.CheckFunc("Encode", p.replies.Encode), connector.CheckFunc("Fallback", p.replies.Fallback))
}
