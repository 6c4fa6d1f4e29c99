package master

import (
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/history"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// tick lets a period pass, and logs what the history and the timeline gain by it.
func (l leader) tick() error {
	now := time.Now()
	l.view.TickTakes(now.Sub(l.ticked))
	l.ticked = now
	var commands []state.Command
	l.fsm.read(func(s *state.Cluster) {
		l.view.Tick(s)
		commands = l.view.CutPoints(s, time.Now())
	})
	if l.cfg.Nodes != nil {
		seen := l.cfg.Nodes()
		l.fsm.read(func(s *state.Cluster) { commands = append(commands, l.view.Outages(s, seen)...) })
	}
	_, err := l.commit(commands)
	return err
}

// takeOffice starts the leader's ticks, and puts its election in the timeline.
func (l leader) takeOffice() error {
	l.ticked = time.Now()
	if l.cfg.Nodes == nil {
		return nil
	}
	_, err := l.commit([]state.Command{state.Lead{Node: l.cfg.Name, Term: l.raft.CurrentTerm(), Led: l.raft.LastContact()}})
	return err
}

func (l leader) history(q control.Query) (answer control.Answer, err error) {
	err = l.decideAndCommit(func(s *state.Cluster) (_ []state.Command, refused error) {
		answer.History, refused = l.view.History(s, q, time.Now())
		return nil, refused
	})
	return answer, err
}

func (l leader) events(f history.Filter) (answer control.Answer, err error) {
	err = l.decideAndCommit(func(s *state.Cluster) (_ []state.Command, refused error) {
		answer.Events, refused = s.Events(f)
		return nil, refused
	})
	return answer, err
}
