package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/history"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// sampleEvery is how many ticks pass between two readings of a topology's figures.
const sampleEvery = 4

// recording is what the leader holds of the history of a topology that has started.
type recording struct {
	// Recorder is nil once the topology's last point has been cut.
	*history.Recorder
	// read is the tick of the latest reading, or 0. unread is the time since then, or since the recording began.
	read   uint64
	unread time.Duration
	// inherited lists the workers that ran before this leader's time. Until they have reported, the figures are too low.
	inherited []control.WorkerID
}

// inheritRecordings goes on with the history of the topologies that started under earlier leaders.
func inheritRecordings(s *state.Cluster) map[control.ID]*recording {
	recordings := map[control.ID]*recording{}
	for id, t := range s.Topologies {
		if t.Started.IsZero() {
			continue
		}
		r := &recording{Recorder: history.TakeOver(&t.History, t.Started)}
		for i := 0; t.Flowing() && i < len(t.Workers); i++ {
			if !t.Workers[i].Vacant {
				r.inherited = append(r.inherited, t.WorkerID(i))
			}
		}
		recordings[id] = r
	}
	return recordings
}

// knowsFigures reports whether each inherited worker of t has reported, or is gone.
func (v *View) knowsFigures(s *state.Cluster, t *state.Topology) bool {
	r := v.recordings[t.ID]
	return r == nil || !slices.ContainsFunc(r.inherited, func(w control.WorkerID) bool { return s.Worker(w) != nil && v.report(w) == nil })
}

// figures sums all that is known of t's past and present workers.
func (v *View) figures(t *state.Topology) *stats.Snapshot {
	sum := new(stats.Snapshot)
	sum.Add(&t.PastStats)
	for i := 0; t.Placed() && i < len(t.Workers); i++ {
		if r := v.report(t.WorkerID(i)); r != nil {
			sum.Add(&r.Stats)
		}
	}
	return sum
}

// readFigures lets a tick pass for the recording of each topology.
func (v *View) readFigures(s *state.Cluster) {
	maps.DeleteFunc(v.recordings, func(id control.ID, _ *recording) bool { return s.Topologies[id] == nil })
	for id, t := range s.Topologies {
		if t.Started.IsZero() {
			continue
		}
		if v.recordings[id] == nil {
			v.recordings[id] = &recording{Recorder: history.NewRecorder(t.Started)}
		}
		r := v.recordings[id]
		r.unread += control.Period
		if r.Recorder != nil && (v.ticks%sampleEvery == 0 || !t.Live()) && v.knowsFigures(s, t) {
			r.Read(v.figures(t), r.unread)
			r.read, r.unread, r.inherited = v.ticks, 0, nil
		}
	}
}

// TickTakes tells the view how long it has been since the last tick, before the next. A busy leader drops ticks, and its
// workers count on meanwhile. Only the recent figures go by this: time-outs still count ticks.
func (v *View) TickTakes(d time.Duration) {
	for _, r := range v.recordings {
		r.unread += d - control.Period
	}
}

// CutPoints returns the command, if one is needed, that stores the points that are due. It is to be called after
// each [View.Tick], and the view takes the command to be committed.
func (v *View) CutPoints(s *state.Cluster, now time.Time) []state.Command {
	points := map[control.ID]history.Entry{}
	for id, r := range v.recordings {
		t := s.Topologies[id]
		if r.Recorder == nil || r.read != v.ticks || t.Live() && !r.Due(now) {
			continue
		}
		at := now
		if !t.Live() && t.Ended.After(r.From()) {
			at = t.Ended
		}
		if entry := r.Cut(at, s.Timeline.Latest(string(id), r.From())); !entry.Point.Idle() {
			points[id] = entry
		}
		if !t.Live() {
			r.Recorder = nil
		}
	}
	if len(points) == 0 {
		return nil
	}
	return []state.Command{state.RecordPoints{Points: points}}
}

// recent returns the figures and events of t's last minute.
func (v *View) recent(s *state.Cluster, t *state.Topology, now time.Time) history.Recent {
	if !t.Live() {
		return history.Recent{}
	}
	return cmp.Or(v.recordings[t.ID], &recording{}).Recent(s.Timeline.Latest(string(t.ID), now.Add(-history.Window)))
}

// RecordTotals returns the command, if one is needed, that brings t's totals up to date. They stand still while this
// leader has yet to hear from a worker, since that worker's figures would seem to fall and then to be counted anew.
func (v *View) RecordTotals(s *state.Cluster, t *state.Topology) []state.Command {
	if t == nil || !v.knowsFigures(s, t) {
		return nil
	}
	if reading := history.TotalsOf(v.figures(t)); t.Meter.Differs(&reading) {
		return []state.Command{state.RecordTotals{ID: t.ID, Reading: reading}}
	}
	return nil
}

// maxRuns is the most runs in the history of a name. It keeps the answer within a message.
const maxRuns = 32

// History returns the last hour of the run that the query names, or else of the latest runs with its name. It leaves
// out the points that end at q.Since or before.
func (v *View) History(s *state.Cluster, q control.Query, now time.Time) (history.History, error) {
	asked, err := s.Find(q)
	if err != nil {
		return history.History{}, err
	}
	runs := []*state.Topology{asked}
	if q.ID == "" && q.Run == "" {
		runs = slices.DeleteFunc(s.OldestFirst(), func(t *state.Topology) bool {
			return t != asked && (t.Spec.Name != q.Name || t.Started.IsZero())
		})
	}
	// The hour is the last in which the topology ran.
	from := cmp.Or(asked.Ended, now).Add(-history.Horizon)
	h := history.History{Now: now}
	for _, t := range runs[max(0, len(runs)-maxRuns):] {
		run := v.run(s, t, from, now)
		run.Points = slices.DeleteFunc(run.Points, func(p history.Point) bool { return !p.At.After(q.Since) })
		h.Runs = append(h.Runs, run)
	}
	return h, nil
}

func (v *View) run(s *state.Cluster, t *state.Topology, from, now time.Time) history.Run {
	run := history.Run{ID: string(t.ID), Version: t.Version, Points: []history.Point{}}
	for i := range t.Spec.Components {
		source := &t.Spec.Components[i].Source
		run.Guarantee = max(run.Guarantee, source.Guarantee)
		if source.Deadline > 0 {
			run.Deadline = min(cmp.Or(run.Deadline, source.Deadline), source.Deadline)
		}
	}
	if t.Started.After(from) {
		from = t.Started
	}
	r := v.recordings[t.ID]
	switch {
	case r == nil:
	case r.Recorder == nil:
		run.Points = t.History.Between(from, t.Ended)
	default:
		run.Points = t.History.Between(from, r.From())
		// The open point ends with the latest reading.
		if at := now.Add(-r.unread); r.read > 0 && at.Sub(r.From()) >= time.Second {
			run.Points = append(run.Points, r.Open(at, s.Timeline.Latest(run.ID, r.From())))
		}
	}
	return run
}
