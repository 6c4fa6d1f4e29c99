package master

import (
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/core"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// verify makes sure that the node leads.
func (l leader) verify() error {
	began := time.Now()
	err := l.raft.VerifyLeader().Error()
	if err == nil {
		*l.verified = began
	}
	return err
}

func (l leader) permitRequest(msg *nats.Msg) error {
	r, err := control.Decode[control.PermitRequest](msg.Data)
	if err == nil && msg.Subject != r.Worker.PermitSubject() {
		err = errors.New("it is not the request of the worker that the subject belongs to")
	}
	if err != nil {
		return refusal{err}
	}
	l.fsm.read(func(s *state.Cluster) { l.view.OnPermitRequest(s, r) })
	return nil
}

// grantPermits answers the requests that can be granted. No other node can be elected within electionTimeout of a quorum's
// having followed this one, and a new leader waits for the permits that were granted before its time.
func (l leader) grantPermits() error {
	var granted []core.Grant
	l.fsm.read(func(s *state.Cluster) { granted = l.view.Grants(s) })
	if len(granted) > 0 && time.Since(*l.verified) >= electionTimeout {
		if err := l.verify(); err != nil {
			return err
		}
	}
	for _, g := range granted {
		l.sent(control.Publish(l.cfg.Conn, g.Worker.GrantSubject(), g.PermitGrant))
	}
	return nil
}
