package master

import (
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/nimbus/internal/core"
	"github.com/gale-stream/gale/nimbus/internal/links"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// refusal is an error in a message. Any other error is the node's own.
type refusal struct{ error }

// handle acts on one message. It returns an error only if the node can lead no longer, and then
// gives no answer, so that the sender asks again.
func (l leader) handle(msg *nats.Msg) error {
	answer, err := l.dispatch(msg)
	if refused, ok := errors.AsType[refusal](err); ok {
		_, notFound := errors.AsType[state.NotFound](refused.error)
		answer = control.Answer{Refusal: control.Clip(refused.Error(), control.MaxText), NotFound: notFound}
		level := slog.LevelWarn
		if control.IsRequest(msg.Subject) { // whose sender is told
			level = slog.LevelDebug
		}
		l.cfg.Log.Log(l.ctx, level, "nimbus refused a message", "subject", msg.Subject, "error", answer.Refusal)
	} else if err != nil {
		return err
	}
	if control.IsMonitorInbox(msg.Reply) {
		answer.HideOutput()
	}
	if mayAnswer(msg) {
		if err := control.Publish(l.cfg.Conn, msg.Reply, answer); err != nil {
			l.sent(control.Publish(l.cfg.Conn, msg.Reply, control.Answer{Refusal: "the answer cannot be sent: " + err.Error()}))
		}
	}
	return nil
}

// mayAnswer keeps a sender from having nimbus publish where the sender has no right to.
func mayAnswer(msg *nats.Msg) bool {
	if !control.IsRequest(msg.Subject) {
		return false
	}
	if strings.HasPrefix(msg.Reply, nats.InboxPrefix) {
		return true
	}
	if msg.Subject != control.StatusSubject || control.CheckRequest(msg.Data) != nil {
		return false
	}
	// Anyone may be watching there, so the answer must be about that submission and no other.
	q, err := control.Decode[control.Query](msg.Data)
	return err == nil && q.ID.Validate() == nil && msg.Reply == q.ID.StatusSubject()
}

func (l leader) dispatch(msg *nats.Msg) (control.Answer, error) {
	if err := control.CheckRequest(msg.Data); err != nil && control.IsRequest(msg.Subject) {
		return control.Answer{}, refusal{err}
	}
	switch msg.Subject {
	case control.SubmitSubject:
		return with(msg, l.submit)
	case control.ChangeSubject:
		return with(msg, l.change)
	case control.StatusSubject:
		return with(msg, l.status)
	case control.StorySubject:
		return with(msg, l.story)
	case control.ListSubject:
		return l.list()
	case control.HistorySubject:
		return with(msg, l.history)
	case control.EventsSubject:
		return with(msg, l.events)
	case control.HeartbeatSubject:
		return control.Answer{}, l.heartbeat(msg)
	case control.BeaconSubject:
		l.view.OnBeacon(core.OwnBeacon)
		return control.Answer{}, nil
	case control.NodeBeaconSubject:
		return with(msg, l.nodeBeacon)
	}
	if name, ok := strings.CutPrefix(msg.Subject, control.AbsenceSubject("")); ok {
		l.view.OnAbsence(name)
		return control.Answer{}, nil
	}
	return control.Answer{}, l.report(msg)
}

func (l leader) nodeBeacon(b links.Beacon) (control.Answer, error) {
	l.view.OnBeacon(b.From)
	return control.Answer{}, nil
}

// with calls serve with the request that msg holds.
func with[R any](msg *nats.Msg, serve func(R) (control.Answer, error)) (control.Answer, error) {
	request, err := control.Decode[R](msg.Data)
	if err != nil {
		return control.Answer{}, refusal{err}
	}
	return serve(request)
}

func (l leader) submit(sub control.Submission) (control.Answer, error) {
	if err := l.reconcileAndCommit(func(s *state.Cluster) ([]state.Command, error) { return core.Admit(s, sub, time.Now()) }); err != nil {
		return control.Answer{}, err
	}
	return l.status(control.Query{ID: sub.ID})
}

func (l leader) change(c control.Change) (control.Answer, error) {
	if err := l.reconcileAndCommit(func(s *state.Cluster) ([]state.Command, error) { return core.Decide(s, c, time.Now()) }); err != nil {
		return control.Answer{}, err
	}
	if c.Action == control.ActRollback {
		return l.status(control.Query{ID: c.ID})
	}
	return l.status(control.Query{ID: c.Target})
}

// reconcileAndCommit is decideAndCommit for a state in which all earlier requests have had their effect.
func (l leader) reconcileAndCommit(decide func(*state.Cluster) ([]state.Command, error)) error {
	if err := l.reconcile(); err != nil {
		return err
	}
	return l.decideAndCommit(decide)
}

// decideAndCommit commits the commands that decide returns. If there are none, it checks that the node still
// leads, so that a deposed leader neither answers nor refuses.
func (l leader) decideAndCommit(decide func(*state.Cluster) ([]state.Command, error)) error {
	var commands []state.Command
	var refused error
	l.fsm.read(func(s *state.Cluster) { commands, refused = decide(s) })
	if len(commands) > 0 {
		_, err := l.commit(commands)
		return err
	}
	if err := l.verify(); err != nil || refused == nil {
		return err
	}
	return refusal{refused}
}

func (l leader) status(q control.Query) (answer control.Answer, err error) {
	err = l.decideAndCommit(func(s *state.Cluster) ([]state.Command, error) {
		t, err := s.Find(q)
		if q.Totals {
			return append(l.view.RecordCounts(t), l.view.RecordTotals(s, t)...), err
		}
		return l.view.RecordCounts(t), err
	})
	l.fsm.read(func(s *state.Cluster) {
		if t, _ := s.Find(q); t != nil {
			answer.Status = l.view.Status(s, t, time.Now())
			if q.Totals {
				answer.Status.Totals = new(t.Meter.Totals)
			}
			if q.Survey {
				answer.Survey = l.view.Survey(s, t)
			}
			if q.Name != "" {
				answer.Status.Spec = new(t.Spec)
			}
		}
	})
	return answer, err
}

func (l leader) list() (control.Answer, error) {
	err := l.decideAndCommit(func(s *state.Cluster) ([]state.Command, error) { return l.view.RecordCounts(s.OldestFirst()...), nil })
	var cluster control.Cluster
	l.fsm.read(func(s *state.Cluster) { cluster = l.view.Cluster(s, time.Now()) })
	cluster.Leader = l.cfg.Name
	return control.Answer{Cluster: &cluster}, err
}

func (l leader) heartbeat(msg *nats.Msg) error {
	h, err := control.Decode[control.Heartbeat](msg.Data)
	if err != nil {
		return refusal{err}
	}
	l.fsm.read(func(s *state.Cluster) { l.view.OnHeartbeat(s, h) })
	return nil
}

func (l leader) report(msg *nats.Msg) error {
	r, err := control.Decode[control.Report](msg.Data)
	if err == nil && msg.Subject != r.Worker.ReportSubject() {
		err = errors.New("it is not the report of the worker that the subject belongs to")
	}
	if err != nil {
		return refusal{err}
	}
	r.Stats.Redate(time.Now())
	l.fsm.read(func(s *state.Cluster) { l.view.OnReport(s, r) })
	return nil
}

// Referenced returns the SHA-256 of each binary and file that is still needed. It fails unless the
// node leads.
func (n *Node) Referenced() (blobs map[string]bool, err error) {
	if err := n.raft.Barrier(0).Error(); err != nil {
		return nil, err
	}
	n.fsm.read(func(s *state.Cluster) { blobs = s.Blobs() })
	return blobs, nil
}

// Checkpoints returns the checkpoints that have committed, and the latest epoch of each submission that may
// commit more. It fails unless the node leads.
func (n *Node) Checkpoints() (records []checkpoint.Record, open map[control.ID]uint64, err error) {
	if err := n.raft.Barrier(0).Error(); err != nil {
		return nil, nil, err
	}
	n.fsm.read(func(s *state.Cluster) { records, open = s.Checkpoints() })
	return records, open, nil
}
