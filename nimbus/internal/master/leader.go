package master

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"
	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/core"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// backlog is how many messages wait for the leader. More are dropped, and their senders repeat them.
const backlog = 4096

// lateTick is how late a tick may be before the later ones are put off too. Permits expire by ticks, so two must not come in quick succession.
const lateTick = control.PermitSlack

// leader is a node for as long as it leads. One goroutine runs it.
type leader struct {
	*Node
	view *core.View
	// term is raft's term, in which the view was made.
	term uint64
	// permitRequests are apart from the other messages, since they are also served while those wait for raft.
	permitRequests chan *nats.Msg
}

// lead serves the cluster until the node stops or raft fails a command. It calls serving once
// requests reach it.
func (n *Node) lead(serving func()) error {
	l := leader{Node: n, term: n.raft.CurrentTerm(), permitRequests: make(chan *nats.Msg, backlog)}
	// After the barrier, the state holds all that earlier leaders committed.
	if err := errors.Join(n.raft.Barrier(0).Error(), context.Cause(n.ctx)); err != nil {
		return err
	}
	n.fsm.read(func(s *state.Cluster) { l.view = core.NewView(s, core.Ticks(max(n.cfg.SupervisorTimeout, 0))) })
	l.view.OnBeacon(core.OwnBeacon)
	if err := l.takeOffice(); err != nil {
		return err
	}

	messages := make(chan *nats.Msg, backlog)
	for subject, to := range map[string]chan *nats.Msg{
		control.NimbusSubjects: messages, control.ReportSubjects: messages, control.NodeBeaconSubject: messages,
		control.AbsenceSubject("*"): messages, control.PermitSubjects: l.permitRequests,
	} {
		sub, err := n.cfg.Conn.ChanSubscribe(subject, to)
		if err != nil {
			return err
		}
		defer control.Unsubscribe(sub)
	}
	// Waiting for the server to know of the subscriptions only spares the first senders a retry.
	_ = n.cfg.Conn.FlushTimeout(time.Second)
	serving()
	return l.serve(messages)
}

func (l leader) serve(messages <-chan *nats.Msg) error {
	ticker := time.NewTicker(control.Period)
	defer ticker.Stop()
	for {
		if err := l.reconcile(); err != nil {
			return err
		}
		if err := l.grantPermits(); err != nil {
			return err
		}
		select {
		case <-l.ctx.Done():
			return context.Cause(l.ctx)
		case due := <-ticker.C:
			if l.raft.State() != raft.Leader || l.raft.CurrentTerm() != l.term {
				return raft.ErrNotLeader
			}
			if time.Since(due) > lateTick {
				ticker.Reset(control.Period)
			}
			if err := l.tick(); err != nil {
				return err
			}
			l.probe()
		case msg := <-l.permitRequests:
			l.takePermitRequest(msg)
		case msg := <-messages:
			if err := l.handle(msg); err != nil {
				return err
			}
		}
		// Nobody is timed out while a message of theirs waits here.
		for range len(l.permitRequests) {
			l.takePermitRequest(<-l.permitRequests)
		}
		for _, msg := range takeWaiting(messages) {
			if err := l.handle(msg); err != nil {
				return err
			}
		}
	}
}

// reconcile commits all that follows from the view, and then tells whoever it concerns.
func (l leader) reconcile() error {
	for l.ctx.Err() == nil {
		var plan core.Plan
		l.fsm.read(func(s *state.Cluster) { plan = core.Next(s, l.view, time.Now()) })
		l.view.Accept(plan)
		if len(plan.Commands) == 0 {
			return l.announce()
		}
		noOps, err := l.commit(plan.Commands)
		if err != nil {
			return err
		}
		for _, c := range noOps {
			key := core.KeyOf(c)
			if l.view.Suppress(key) {
				l.cfg.Log.Error("a command of nimbus changed nothing, and is suppressed until it would have an effect; this is a bug in Gale",
					"command", key.Kind, "subject", key.Subject)
			}
		}
	}
	return context.Cause(l.ctx)
}

// commit returns once the commands are in the log and applied. It returns the commands that changed nothing.
func (l leader) commit(commands []state.Command) (noOps []state.Command, err error) {
	futures := make([]raft.ApplyFuture, len(commands))
	for i, c := range commands {
		data, err := state.EncodeCommand(state.Stamped{Command: c, At: time.Now()})
		if err != nil {
			return nil, err
		}
		futures[i] = l.raft.Apply(data, 0)
	}
	for i, future := range futures {
		if err := l.await(future); err != nil {
			return nil, fmt.Errorf("writing the raft log: %w", err)
		}
		if changed, _ := future.Response().(bool); !changed {
			noOps = append(noOps, commands[i])
			continue
		}
		l.log(commands[i])
		if c, ok := commands[i].(state.Commit); ok && l.cfg.Committed != nil {
			if err := l.cfg.Committed(c.ID, c.Record); err != nil {
				return nil, err
			}
		}
	}
	return noOps, nil
}

func (l leader) log(c state.Command) {
	log := l.cfg.Log
	switch c := c.(type) {
	case state.Join:
		if c.Leaving {
			log.Info("a supervisor is leaving", "supervisor", c.Host.Name)
		} else {
			log.Info("a supervisor has joined", "supervisor", c.Host.Name, "slots", c.Slots)
		}
	case state.Leave:
		log.Warn("a supervisor is gone", "supervisor", c.Host.Name)
	case state.Move:
		log.Info("a topology is moved", "submission", c.ID, "reason", c.Reason)
	case state.MoveTo:
		log.Info("a topology is moved", "submission", c.ID, "reason", c.Reason)
	case state.Blame:
		log.Warn("a worker has failed on a supervisor", "worker", c.Worker, "supervisor", c.Host.Name, "cause", c.Text)
	case state.SetWidth:
		log.Info("a topology's share of the slots changes", "submission", c.ID, "workers", c.Width.Workers, "slots", c.Width.Slots, "reason", c.Reason)
	case state.Vacate:
		log.Warn("a worker is restarted", "worker", c.Cause.Worker, "cause", c.Cause.Text)
	case state.Retire:
		if c.Cause != nil {
			log.Warn("all workers are restarted", "submission", c.ID, "cause", c.Cause.Text)
		}
	}
}

func (l leader) announce() error {
	var out core.Messages
	l.fsm.read(func(s *state.Cluster) { out = l.view.Announce(s, time.Now()) })
	conn := l.cfg.Conn
	for _, orders := range out.Orders {
		l.sent(control.Publish(conn, control.OrdersSubject(orders.Host.Name), orders))
	}
	for _, d := range out.Directives {
		l.sent(control.Publish(conn, d.Worker.GoalSubject(), d.Directive))
	}
	for _, status := range out.Statuses {
		l.cfg.Log.Info("a submission is "+string(status.State), "topology", status.Name, "submission", status.ID)
		l.sent(control.Publish(conn, status.ID.StatusSubject(), control.Answer{Status: status}))
	}
	if len(out.Dismissed) == 0 {
		return nil
	}
	if err := l.verify(); err != nil {
		return err
	}
	for _, w := range out.Dismissed {
		l.sent(control.Publish(conn, w.GoalSubject(), control.Directive{Dismissed: true}))
	}
	return nil
}

// probe has the leader learn whether it hears itself, and whether the supervisors that are silent are still connected.
// It ignores errors, since a missing beacon is how the leader learns of them.
func (l leader) probe() {
	_ = l.cfg.Conn.Publish(control.BeaconSubject, nil)
	for _, name := range l.view.Calls() {
		// A supervisor ignores these orders, which are for no host. NATS replies if nobody takes them.
		_ = l.cfg.Conn.PublishRequest(control.OrdersSubject(name), control.AbsenceSubject(name), []byte("{}"))
	}
}

func (l leader) sent(err error) {
	if err != nil {
		l.cfg.Log.Error("nimbus cannot send a message", "error", err)
	}
}
