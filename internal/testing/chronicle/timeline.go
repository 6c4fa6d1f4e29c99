package chronicle

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/history"
)

// Acts is what the simulation has done to a cluster.
type Acts struct {
	// Workers and Supervisors hold those that were killed.
	Workers, Supervisors []Kill
	// Pauses counts the requests to pause. Paused holds when nimbus answered one with a paused topology.
	Pauses int
	Paused []time.Time
}

// Kill is the end of a process. Of is a supervisor's name, or the id of a worker's run.
type Kill struct {
	Of string
	At time.Time
}

// Pause notes a request to pause, with the state in the answer.
func (a *Acts) Pause(answer control.State, now time.Time) {
	a.Pauses++
	if answer == control.Paused {
		a.Paused = append(a.Paused, now)
	}
}

// KillWorker notes the end of a process, if a recent list has it as a running worker.
func (a *Acts) KillWorker(pid int, seen *control.Cluster, now time.Time) {
	for i := range seen.Topologies {
		if s := &seen.Topologies[i]; slices.ContainsFunc(s.Workers, func(w control.WorkerStatus) bool { return w.PID == pid && w.State == control.WorkerRunning }) {
			a.Workers = append(a.Workers, Kill{string(s.ID), now})
		}
	}
}

// timeline is the events that a cluster has at the end, with what is wrong with them.
type timeline struct {
	events []history.Event
	wrong  []string
}

func (t *timeline) violate(format string, args ...any) {
	t.wrong = append(t.wrong, "the timeline "+fmt.Sprintf(format, args...))
}

// of returns the events of some kinds that concern a run or a host. With "" it returns all of those kinds.
func (t *timeline) of(subject string, kinds ...history.Kind) []history.Event {
	return slices.DeleteFunc(slices.Clone(t.events), func(e history.Event) bool {
		return subject != "" && e.Run != subject && e.Host != subject || !slices.Contains(kinds, e.Kind)
	})
}

// CheckTimeline returns what is wrong with the final events of a cluster, given those that a follower was told,
// what was done, and the cluster's last list.
func CheckTimeline(final, followed []history.Event, acts *Acts, cluster *control.Cluster) []string {
	t := &timeline{events: final}
	t.checkFollowed(followed)
	for i := range cluster.Topologies {
		t.checkRun(&cluster.Topologies[i])
	}
	t.checkHosts(cluster)
	for _, k := range acts.Workers {
		t.checkWorkerKill(k)
	}
	for _, k := range acts.Supervisors {
		events := t.of(k.Of, history.SupervisorJoined, history.SupervisorDown, history.SupervisorLeft)
		// It may have been given up before it was killed.
		i := slices.IndexFunc(events, func(e history.Event) bool { return e.At.After(k.At) })
		if i < 0 {
			i = len(events)
		}
		if !slices.ContainsFunc(events[max(0, i-1):], func(e history.Event) bool { return e.Kind != history.SupervisorJoined }) {
			t.violate("lacks the death of the supervisor %s at %v", k.Of, k.At)
		}
	}
	paused := t.of("", history.Paused)
	if len(paused) > acts.Pauses || len(acts.Paused) > 0 && (len(paused) == 0 || paused[0].At.After(acts.Paused[0])) {
		t.violate("has %d pauses, of %d that were asked for and %d that were seen", len(paused), acts.Pauses, len(acts.Paused))
	}
	return t.wrong
}

// checkFollowed checks that a follower was told each event once, and that none has changed or gone. It then completes
// the events with those that the bound has pushed out.
func (t *timeline) checkFollowed(followed []history.Event) {
	if n := len(followed); n > 0 && len(t.events) >= history.MaxEventsPerName {
		t.events = append(slices.Clone(followed), history.Timeline(t.events).Select(history.Filter{After: followed[n-1].Seq})...)
	}
	for i, e := range t.events {
		if i > 0 && e.Seq <= t.events[i-1].Seq {
			t.violate("repeats the seq %d", e.Seq)
		}
	}
	if len(followed) > len(t.events) || len(followed) > 0 && !reflect.DeepEqual(followed, t.events[:len(followed)]) {
		t.violate("does not begin with the %d events that a follower was told", len(followed))
	}
}

// checkRun checks that a run begins once and ends once, and has an event for each restart.
func (t *timeline) checkRun(s *control.Status) {
	id := string(s.ID)
	began, ended := t.of(id, history.Submitted, history.Replacing, history.RolledBack), t.of(id, history.Finished, history.Failed)
	if len(began) != 1 || s.State.Ended() && len(ended) != 1 {
		t.violate("has %d submissions and %d ends of version %d", len(began), len(ended), s.Version)
	}
	// A death may also end a run, and a drain that is cut short may restart it.
	died, others := len(t.of(id, history.WorkerDied)), len(t.of(id, history.Abandoned, history.Failed))
	for _, e := range t.of(id, history.Restarted) {
		if e.Worker == nil {
			others++
		}
	}
	if last := s.Cut || s.Failure != nil; died > s.Restarts && !last || died > s.Restarts+1 || died+others < s.Restarts {
		t.violate("has %d deaths in version %d, which has had %d restarts", died, s.Version, s.Restarts)
	}
	t.checkTurns(t.of(id, history.Paused, history.Resumed))
}

// checkTurns checks that no event is of the same kind as the one before.
func (t *timeline) checkTurns(events []history.Event) {
	for i := 1; i < len(events); i++ {
		if events[i].Kind == events[i-1].Kind {
			t.violate("says twice that %s", events[i].Text)
		}
	}
}

// checkHosts checks that supervisors and nodes come and go in turn, and are listed as their last events say.
func (t *timeline) checkHosts(cluster *control.Cluster) {
	for _, s := range slices.Concat(cluster.Supervisors, cluster.Down) {
		events := t.of(s.Name, history.SupervisorJoined, history.SupervisorDown, history.SupervisorLeft)
		t.checkTurns(events)
		was := func(e history.Event) bool { return e.Kind == history.SupervisorDown && e.At.Equal(s.DownSince) }
		if len(events) == 0 || !s.DownSince.IsZero() && !slices.ContainsFunc(events, was) {
			t.violate("does not agree with the list on the supervisor %s", s.Name)
		}
	}
	for _, e := range t.of("", history.NodeDown) {
		t.checkTurns(t.of(e.Host, history.NodeDown, history.NodeUp))
	}
	if len(t.of(cluster.Leader, history.LeaderElected)) == 0 {
		t.violate("lacks the election of %s", cluster.Leader)
	}
}

// checkWorkerKill checks that a killed worker's run has a death since its start, unless the worker was to go anyway.
func (t *timeline) checkWorkerKill(k Kill) {
	const stale = 5 * time.Second // the list may have been as old, and the worker given up already
	leaving := false
	for _, e := range t.events {
		switch early := e.At.Before(k.At.Add(-stale)); {
		case e.Kind == history.Started && early:
			leaving = false
		case e.Kind == history.WorkerDied && e.Run == k.Of && !early:
			return
		case e.Kind == history.Started && e.At.After(k.At), e.Kind == history.Finished && e.Run == k.Of:
			if !leaving {
				t.violate("lacks the death of a worker at %v", k.At)
			}
			return
		case slices.Contains(handOvers, e.Kind):
			leaving = true
		}
	}
}

// handOvers are the kinds of event after which workers may go without dying.
var handOvers = []history.Kind{
	history.Replacing, history.Moved, history.Rebalanced, history.Scaled, history.Killed, history.Restarted,
}
