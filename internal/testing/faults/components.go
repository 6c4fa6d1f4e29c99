package faults

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/testing/world"
	"github.com/gale-stream/gale/spout"
)

// hangAfter is when a call is given up, and slowCall how much longer a slow one takes.
const hangAfter, slowCall = 2 * time.Second, 150 * ms

// code is a pipeline's user code in one worker.
type code struct {
	*outside
	process *world.Process
}

// subscriber is a spout that cannot resume. Each instance has a partition of its own, as it would have a socket.
type subscriber struct {
	code
	partition, next int
}

func (s *subscriber) Open(context.Context, spout.Task) error {
	s.partition = s.newPartition()
	return nil
}

func (s *subscriber) Next(c *spout.Call[ID]) error {
	return s.emit(c, func(ID) spout.Position { return spout.Position{} })
}

func (s *subscriber) emit(c *spout.Call[ID], position func(ID) spout.Position) error {
	if err := s.process.Proceed(); err != nil {
		return err
	}
	end, closed := s.read(s.partition)
	if s.next >= end && closed {
		return io.EOF
	} else if s.next >= end {
		wait.For(c.Context(), s.nextBurst())
	}
	for ; s.next < end; s.next++ {
		id := ID{s.partition, s.next}
		switch at := position(id); {
		case s.Source.Flawed && id.Undecodable():
			s.excuse(id)
			c.Fail(at, errors.New("undecodable"))
		case s.Source.Flawed && id.Removed():
			s.excuse(id)
			c.Lose(at, 1, errors.New("removed"))
		case id.Offset%2 == 0 && c.Shed(at, s.Source.timing(id)): // the others are shed as they are emitted
		case s.Source.Resumes:
			c.EmitAt(id, at, s.Source.timing(id))
		default:
			c.EmitTimed(id, s.Source.timing(id))
		}
	}
	return nil
}

// reader is a spout that resumes. Each task reads the partition with its index.
type reader struct {
	subscriber
	// note is the latest that it has given, or been given back.
	note string
}

// noteEvery is how many events share a note.
const noteEvery = 10

func (r *reader) Prepare(how spout.Resumption) { r.note = how.Notes[strconv.Itoa(r.partition)] }

func (r *reader) Open(_ context.Context, t spout.Task) error {
	r.partition = t.Index
	return nil
}

func (r *reader) Resume(_ context.Context, from spout.Positions) error {
	if r.next = int(from[strconv.Itoa(r.partition)]); r.next > 0 {
		if want := strconv.Itoa((r.next - 1) / noteEvery); r.note != want {
			r.wrong("partition %d resumes at %d with the note %q, not %q", r.partition, r.next, r.note, want)
		}
		r.note = ""
		r.next += map[Bug]int{ResumesLate: 1, ResumesEarly: -1, NeverResumes: math.MaxInt32}[r.Bug]
	}
	return nil
}

func (r *reader) Next(c *spout.Call[ID]) error {
	return r.emit(c, func(id ID) spout.Position {
		at := spout.Position{Partition: strconv.Itoa(id.Partition), Offset: int64(id.Offset)}
		if note := strconv.Itoa(id.Offset / noteEvery); note != r.note {
			r.note = note
			c.Annotate(at.Partition, note)
		}
		return at
	})
}

// observer gives a spout an Observe method.
type observer struct{ of *outside }

func (o observer) Observe(r spout.Root[ID]) {
	if strings.Contains(r.Component, logName) {
		o.of.wrong("%+v is charged to a detached bolt", r)
	}
	if o.of.suffers(SlowObserve, "") {
		time.Sleep(slowCall)
	}
	if r.Value.Offset%3 == 0 && o.of.suffers(PanicObserve, "") {
		panic("sabotage")
	}
}

type (
	watchedSubscriber struct {
		*subscriber
		observer
	}
	watchedReader struct {
		*reader
		observer
	}
)

// key is the key function of stages and aggregates.
func (o *outside) key(id ID) int {
	o.sabotage(PanicInKeys, "", id)
	return id.Key()
}

// time is the spout's function for event times.
func (o *outside) time(id ID) time.Time {
	o.sabotage(PanicInTimes, "", id)
	if id.Offset%7 == 1 && o.suffers(WrongTime, "") { // never two in a row, which would bear each other out
		return id.Time().AddDate(0, 0, 1)
	}
	return id.Time()
}

// work is the part of a call that takes time, and shows the faults of a component.
func (o *outside) work(component string, cost time.Duration, id ID) {
	if component == stageName(0) {
		o.with(func(*Record) { o.entered[id] = time.Now() })
		if o.Source.patient(id) {
			cost += patientCall
		}
	}
	if o.suffers(SlowCalls, component) {
		cost += slowCall
	}
	if o.suffers(HungCall, component) {
		o.excuse(id)
		cost += 2 * hangAfter
	}
	time.Sleep(cost)
	o.sabotage(PanicInCalls, component, id)
}

// relay is a bolt of a stage.
type relay[E event] struct {
	*outside
	Stage
	component string
	task      bolt.Task
}

func (r *relay[E]) Open(_ context.Context, t bolt.Task) error {
	r.task = t
	return nil
}

func (r *relay[E]) Execute(c *bolt.Call[E], e E) error {
	id := e.id()
	if r.Source.Ranked && c.Priority() != id.Priority() {
		r.wrong("%s got %v with the priority %d", r.task.Component, id, c.Priority())
	}
	if r.Grouping == All && id.Offset%r.task.Count != r.task.Index || r.Bug == DropsUnseen && id.Offset == 9 {
		return nil
	}
	c.Emit(e) // first, so that a call that fails has something to take back
	if r.Heeds != "" {
		r.refine(c, r.Heeds)
	}
	r.work(r.component, r.Cost, id)
	if r.Partial && r.Bug != HidesLevel {
		c.Achieved(id.Achieved())
	}
	return nil
}

// counter emits a running count for each event.
type counter struct {
	*outside
	counts *bolt.State[int, int]
}

func (b counter) Execute(c *bolt.Call[Row], id ID) error {
	n := b.counts.Get(id.Key()) + 1
	b.counts.Set(id.Key(), n)
	c.Emit(Row{Key: id.Key(), Events: []ID{id}, Count: n})
	b.work(aggregateName, 0, id)
	return nil
}

// totaller keeps each key's events, and emits them all at the end of each epoch.
type totaller struct {
	*outside
	events *bolt.State[int, []ID]
	// epochs holds the epoch of each event that it has been given. A live one may have overtaken the epoch that ends.
	// No level speaks for it until its own has ended, so until then it is left out.
	epochs map[ID]uint64
}

func (b totaller) Execute(c *bolt.Call[Row], id ID) error {
	b.epochs[id] = c.Epoch()
	key := id.Key()
	if b.Bug == MixesKeys {
		key = (key + 1) % keys
	}
	before, _ := b.events.Peek(key)
	b.events.Set(key, append(before, id))
	b.work(aggregateName, 0, id)
	return nil
}

func (b totaller) EndEpoch(c *bolt.Call[Row], e bolt.Epoch) error {
	c.Cumulative()
	for key := range keys {
		events := slices.DeleteFunc(b.events.Get(key), func(id ID) bool { return b.epochs[id] > e.Number })
		if len(events) > 0 {
			c.Emit(Row{Key: key, Events: events, Final: e.Last && !e.Resumes})
		}
	}
	return nil
}

// plainSink writes each row at once, and waits out an outage.
type plainSink struct{ post }

func (s *plainSink) Execute(_ *bolt.SinkCall, r Row) error {
	s.begin()
	for s.suffers(SinkOutage, "") {
		time.Sleep(100 * ms)
	}
	err := s.process.Proceed()
	if err == nil {
		s.write("", 0, Written{Row: r})
	}
	return err
}

// shadowedSink writes each epoch under its key, with the rows that were withheld.
type shadowedSink struct {
	code
	rows []Written
}

func (s *shadowedSink) Execute(c *bolt.SinkCall, r Row) error {
	if c.Level() < s.Source.Guarantee-1e-9 {
		s.wrong("%+v was released at level %v", r, c.Level())
	}
	return s.Withheld(c, r)
}

func (s *shadowedSink) Withheld(c *bolt.SinkCall, r Row) error {
	s.rows = append(s.rows, Written{Row: r, Level: c.Level()})
	return nil
}

func (s *shadowedSink) EndEpoch(_ *bolt.SinkCall, e bolt.Epoch) error {
	if s.suffers(SinkOutage, "") {
		return bolt.ErrUnavailable
	}
	err := s.process.Proceed()
	if err == nil {
		s.write(e.Writer, e.Number, s.rows...)
		s.rows = nil
	}
	return err
}
