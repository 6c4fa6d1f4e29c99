package nimbus

import (
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/core"
)

// refusal is a fault of a message. Any other error is the node's own.
type refusal struct{ error }

// handle acts on one message. It returns an error only if the node can lead no longer, and then
// gives no answer, so that the sender asks again.
func (l leader) handle(msg *nats.Msg) error {
	status, err := l.dispatch(msg)
	answer := control.Answer{Status: status}
	if refused, ok := errors.AsType[refusal](err); ok {
		answer.Refusal = control.Clip(refused.Error(), control.MaxText)
		l.cfg.Log.Warn("nimbus refused a message", "subject", msg.Subject, "error", answer.Refusal)
	} else if err != nil {
		return err
	}
	// A worker gets no reply, or it could have nimbus publish on subjects that are not its own.
	if msg.Reply != "" && control.IsRequest(msg.Subject) {
		l.sent(control.Publish(l.cfg.Conn, msg.Reply, answer))
	}
	return nil
}

func (l leader) dispatch(msg *nats.Msg) (control.Status, error) {
	if err := control.CheckRequest(msg.Data); err != nil && control.IsRequest(msg.Subject) {
		return control.Status{}, refusal{err}
	}
	switch msg.Subject {
	case control.SubmitSubject:
		return with(msg, l.submit)
	case control.ChangeSubject:
		return with(msg, func(c control.Change) (control.Status, error) { return l.drain(c.Target) })
	case control.StatusSubject:
		return with(msg, func(q control.Query) (control.Status, error) { return l.status(q.ID) })
	case control.HeartbeatSubject:
		return control.Status{}, l.heartbeat(msg)
	default:
		return control.Status{}, l.report(msg)
	}
}

// with calls serve with the request that msg holds.
func with[R any](msg *nats.Msg, serve func(R) (control.Status, error)) (control.Status, error) {
	request, err := control.Decode[R](msg.Data)
	if err != nil {
		return control.Status{}, refusal{err}
	}
	return serve(request)
}

func (l leader) submit(s control.Submission) (control.Status, error) {
	if err := l.commit(core.Submit{Submission: s}); err != nil {
		return control.Status{}, err
	}
	return l.status(s.ID)
}

func (l leader) drain(id control.ID) (control.Status, error) {
	if err := l.commit(core.Drain{ID: id, At: time.Now()}); err != nil {
		return control.Status{}, err
	}
	return l.status(id)
}

func (l leader) status(id control.ID) (status control.Status, err error) {
	if err := l.raft.VerifyLeader().Error(); err != nil {
		return status, err
	}
	l.fsm.read(func(s *core.State) {
		if t := s.Topologies[id]; t != nil {
			status = l.view.Status(t, time.Now())
		} else {
			err = refusal{fmt.Errorf("there is no submission %s", id)}
		}
	})
	return status, err
}

func (l leader) heartbeat(msg *nats.Msg) error {
	h, err := control.Decode[control.Heartbeat](msg.Data)
	if err != nil {
		return refusal{err}
	}
	l.view.Hear(h)
	return nil
}

func (l leader) report(msg *nats.Msg) error {
	r, err := control.Decode[control.Report](msg.Data)
	if err != nil {
		return refusal{err}
	}
	if msg.Subject != r.Worker.ReportSubject() {
		return refusal{errors.New("it is not the report of the worker that the subject belongs to")}
	}
	l.fsm.read(func(s *core.State) { l.view.Note(s, r) })
	return nil
}
