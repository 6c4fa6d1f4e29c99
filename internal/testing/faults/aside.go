package faults

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// This file holds the work that a live root must not wait for: patient roots that hold epochs open, and a slow log.

// Log is a detached sink that writes every event, and takes longer for it than most roots have.
type Log string

// The logs. A pipeline may also have none.
const (
	PlainLog    Log = "plain"
	ShadowedLog Log = "shadowed"
)

const (
	logName = "log"
	// A patient event has patientDeadline, and takes patientCall more in the first stage. That spans an epoch, and is no hang.
	patientDeadline, patientCall = 5 * time.Second, 1200 * ms
	logCall                      = 600 * ms
)

// drawAside gives some of a scenario's pipelines patient or stale events, or a log.
func drawAside(s *Scenario) {
	d := dice{rand.New(rand.NewPCG(s.Seed, 7))}
	for i := range s.Job.Pipelines {
		p := &s.Job.Pipelines[i]
		p.Log, p.Source.Patient = pick(d, "", "", "", PlainLog, ShadowedLog), !d.oneIn(3) && p.Source.Live
	}
	for i := range s.Job.Pipelines {
		source := &s.Job.Pipelines[i].Source
		source.Stale = d.oneIn(2) && source.Live
	}
}

func (s Source) patient(id ID) bool { return s.Patient && id.Offset%16 == 5 }

func (s Source) timing(id ID) (t spout.Timing) {
	if s.patient(id) {
		t.Deadline = patientDeadline
	}
	if s.Stale && id.Offset%16 >= 13 {
		t.Arrival = time.Now().Add(-time.Hour)
	}
	return t
}

func (c code) log(b *topology.Builder, events stream) {
	if c.Log == "" {
		return
	}
	slow := topology.AddBolt(b, logName+"-format", events.Shuffle(), bolt.Map(func(id ID) (ID, error) {
		time.Sleep(logCall)
		return id, nil
	}), topology.Detached(), topology.WaitsOnIO(1024))
	var opts []topology.BoltOption
	if c.Log == ShadowedLog {
		opts = append(opts, topology.Shadowed())
	}
	topology.AddSink(b, logName, slow.Global(), func() *logSink { return &logSink{code: c} }, opts...)
}

// logSink writes at the end of each epoch.
type logSink struct {
	code
	unwritten []ID
}

func (s *logSink) Execute(_ *bolt.SinkCall, id ID) error {
	s.unwritten = append(s.unwritten, id)
	return nil
}

func (s *logSink) EndEpoch(_ *bolt.SinkCall, e bolt.Epoch) error {
	if err := s.process.Proceed(); err != nil {
		return err
	}
	s.with(func(r *Record) {
		if e.Writer == "" || e.Number > s.written[e.Writer] {
			r.Logged, s.written[e.Writer] = append(r.Logged, s.unwritten...), e.Number
		}
	})
	s.unwritten = nil
	return nil
}

// logOnce checks that a shadowed log holds no event twice.
func (o *oracle) logOnce() string {
	for id, n := range timesIn([]Written{{Row: Row{Events: o.Logged}}}) {
		if n > 1 && o.Log == ShadowedLog {
			return fmt.Sprintf("%v is in the log %d times", id, n)
		}
	}
	return ""
}

// logWhole checks that the log holds every event that is in a result, whatever became of the others of its epoch.
func (o *oracle) logWhole() string {
	if o.Log == "" || !o.exact {
		return ""
	}
	for id := range o.times {
		// A live root that was read again after a rewind may have been shed the second time.
		if !slices.Contains(o.Logged, id) && (!o.Source.Live || !o.Deaths) {
			return fmt.Sprintf("%v is in a result, and not in the log", id)
		}
	}
	return ""
}
