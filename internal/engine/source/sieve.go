package source

import (
	"sync"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/ingest"
	"github.com/gale-stream/gale/internal/engine/ingest/partition"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/outcome"
)

// A sieve reads the clock again after lookEvery records that it sheds, of which one that passes counts as passWeight.
// It also does so for a record that arrived lookAfter later than its reading.
const (
	lookEvery, passWeight = 1024, 16
	lookAfter             = 500 * time.Microsecond
)

// A spout is current if its latest record is younger than currentAge. While all that it emits is shed, it then pauses for
// gatherFor. If no records gather meanwhile, it does not pause again for gatherRetry.
const (
	currentAge  = 100 * time.Microsecond
	gatherFor   = time.Millisecond
	gatherRetry = time.Second
)

// sieve runs an [ingest.Sieve] on the spout's goroutine, by the outlook that the task last gave it.
type sieve struct {
	task *task.Task
	// queue puts a notice in the intake.
	queue func(ingest.Arrival)

	// Only the spout's goroutine uses these. wall and now are one reading of the clock, which is good for left records.
	rules ingest.Sieve
	wall  time.Time
	now   deadline.Instant
	left  int
	// current is set if the latest call of Next has brought a record that makes the spout so. paused is set from a pause
	// until the next record, and there is none before pauseFrom.
	current, paused bool
	pauseFrom       deadline.Instant

	mu      sync.Mutex // only the task writes outlook, so it reads it without the lock
	outlook ingest.Outlook
}

// sift gives a live spout a sieve, unless someone is to be given the value of each root that is shed.
func (s *source[T]) sift() {
	options := &s.Component.Source
	if options.Live && s.observer == nil && !s.missed.HasReaders() && !options.Shown && !options.Port {
		s.intake.sieve = &sieve{task: s.Task, queue: s.intake.notify, rules: ingest.NewSieve(options)}
		s.intake.call.SiftWith(s.intake.sieve)
	}
}

// advise gives the sieve the feed's outlook. A record that is shed there has no priority and no event time, so a spout
// that has those keeps the zero outlook, and sheds only to catch up from a whole deadline behind.
func (s *source[T]) advise() {
	v := s.intake.sieve
	if v == nil || len(s.Component.Mappings) > 0 || s.part.eventTime != nil {
		return
	}
	if o := s.feed.Outlook(); o != v.outlook {
		v.mu.Lock()
		v.outlook = o
		v.mu.Unlock()
	}
}

func (v *sieve) Sheds(arrival time.Time, own time.Duration, emits bool) bool {
	age := v.wall.Sub(arrival)
	if v.left <= 0 || age < -lookAfter {
		v.look()
		age = v.wall.Sub(arrival)
	}
	if v.paused && age < gatherFor/2 { // the spout is slow, or dates its records as it emits them, and would hide its lag
		v.pauseFrom = v.now.Add(gatherRetry)
	}
	v.current, v.paused = age < currentAge, false
	sheds := v.rules.Sheds(v.now.Add(-min(max(age, 0), maxAge)), v.within(own))
	switch {
	case sheds:
		v.left--
	case emits:
		v.left -= passWeight
		v.rules.Passed()
	case v.rules.Lags(): // it may grow too old while it is decoded
		v.left = 0
	}
	return sheds
}

func (v *sieve) look() {
	v.mu.Lock()
	outlook := v.outlook
	v.mu.Unlock()
	v.wall, v.now = v.task.Env.Clock.Read()
	v.rules.Look(outlook, v.now)
	v.left = lookEvery
}

// rest follows each call of Next, which may wait for its next record. A nil sieve ignores it.
//
// A spout with a quick source always has a record or two more, and so would take a whole core only to shed them.
func (v *sieve) rest() {
	if v == nil {
		return
	}
	if v.current && v.rules.Shut() && v.now >= v.pauseFrom && v.task.Component.Source.Deadline >= 20*gatherFor {
		v.paused = true
		time.Sleep(gatherFor)
	}
	v.left, v.current = 0, false
}

func (v *sieve) within(own time.Duration) time.Duration {
	if own > 0 {
		return own
	}
	return v.task.Component.Source.Deadline
}

func (v *sieve) Skip(run *call.Skipped) {
	age, within := min(max(v.wall.Sub(run.Arrival), 0), maxAge), v.within(run.Deadline)
	v.queue(ingest.Arrival{
		At: v.now.Add(-age), Within: within, Stale: age >= within, Old: age > within/2,
		Notice: &partition.Notice{
			Outcome: outcome.Shed, Sifted: true, Records: int64(run.Records), Labels: run.Labels,
			Placed: run.Placed, Partition: run.Partition, Offset: run.Offset,
		},
	})
}
