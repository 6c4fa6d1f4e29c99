package master

import (
	"github.com/hashicorp/raft"
	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/core"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// await returns the error of one of raft's futures. It goes on granting permits meanwhile, so that a slow disk suspends no worker.
func (l leader) await(future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	for {
		select {
		case err := <-done:
			return err
		case msg := <-l.permitRequests:
			l.takePermitRequest(msg)
			if l.surelyLeads() {
				l.send(l.grants())
			}
		}
	}
}

// verify makes sure that the node leads.
func (l leader) verify() error {
	return l.await(l.raft.VerifyLeader())
}

// surelyLeads is like verify, but goes by what is known already.
func (l leader) surelyLeads() bool {
	return l.raft.State() == raft.Leader && l.raft.CurrentTerm() == l.term &&
		l.followers.quorum(l.cfg.ID, l.term, l.raft.GetConfiguration().Configuration().Servers)
}

func (l leader) takePermitRequest(msg *nats.Msg) {
	r, err := control.DecodePermitRequest(msg)
	if err != nil {
		l.cfg.Log.Warn("nimbus refused a message", "subject", msg.Subject, "error", control.Clip(err.Error(), control.MaxText))
		return
	}
	l.fsm.read(func(s *state.Cluster) { l.view.OnPermitRequest(s, r) })
}

// grantPermits answers the requests that can be granted. A new leader waits for the permits that were granted before its time.
func (l leader) grantPermits() error {
	granted := l.grants()
	if len(granted) > 0 && !l.surelyLeads() {
		if err := l.verify(); err != nil {
			return err
		}
	}
	l.send(granted)
	return nil
}

func (l leader) grants() (granted []core.Grant) {
	l.fsm.read(func(s *state.Cluster) { granted = l.view.Grants(s) })
	return granted
}

func (l leader) send(granted []core.Grant) {
	for _, g := range granted {
		l.sent(control.Publish(l.cfg.Conn, g.Worker.GrantSubject(), g.PermitGrant))
	}
}
