package connectortest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/spout"
)

// A fault is the one thing that a connector of these tests does wrong. The empty one is none.
type fault string

// place is a server in memory.
type place struct {
	localrun.List[int]
	down         atomic.Bool
	epochs       map[string]uint64
	acknowledged atomic.Int64
}

func (p *place) cut()  { p.down.Store(true) }
func (p *place) mend() { p.down.Store(false) }

var errDown = errors.New("the server is down")

// writer is a sink that does not use the kit.
type writer struct {
	*place
	fault
	deadLetter func(int, error) error
	held       []int
}

func (w *writer) Open(context.Context, bolt.Task) error {
	if w.fault == "needs its server to open" && w.down.Load() {
		return errDown
	}
	return nil
}

func (w *writer) Execute(_ *bolt.SinkCall, n int) error {
	switch {
	case n < 0 && w.fault == "drops bad tuples":
	case n < 0 && w.deadLetter != nil:
		return w.deadLetter(n, errors.New("negative"))
	case n < 0:
		return errors.New("negative")
	case w.fault == "writes before the epoch ends":
		w.Add(n)
	case w.fault == "reverses an epoch":
		w.held = slices.Insert(w.held, 0, n)
	default:
		w.held = append(w.held, n)
	}
	return nil
}

func (w *writer) EndEpoch(_ *bolt.SinkCall, e bolt.Epoch) error {
	if w.down.Load() {
		switch w.fault {
		case "forgets in an outage":
			w.held = nil
		case "gives up in an outage":
			return errDown
		}
		return fmt.Errorf("%w: %w", bolt.ErrUnavailable, errDown)
	}
	if w.fault == "ignores the writer" {
		e.Writer = ""
	}
	last := w.epochs[e.Writer]
	if e.Number > last || w.fault == "knows only the last epoch" && e.Number != last {
		w.epochs[e.Writer] = e.Number
		for _, n := range w.held {
			w.Add(n)
		}
	}
	w.held = nil
	return nil
}

func destination(f fault) Destination[int] {
	p := &place{epochs: map[string]uint64{}}
	return Destination[int]{
		New: func(deadLetter func(int, error) error) bolt.Sink[int] {
			return &writer{place: p, fault: f, deadLetter: deadLetter}
		},
		Tuple: func(n int) int { return n }, Read: p.Values, Bad: []int{-1, -2}, Cut: p.cut, Mend: p.mend,
	}
}

// reader is a spout. Only its first task reads.
type reader struct {
	*place
	fault
	ends, idle bool
	format     connector.Format[int, int]
	decoder    *connector.Decoder[int, int]
	outage     connector.Outage
	next       int64
}

func (r *reader) Open(_ context.Context, t spout.Task) error {
	r.decoder, r.outage = r.format.Open(t), connector.Outage{Log: t.Log, Source: "The server"}
	r.idle = t.Index > 0 && r.fault != "reads all in each task"
	return nil
}

func (r *reader) Resume(_ context.Context, from spout.Positions) error {
	switch r.fault {
	case "starts over":
	case "trusts the server's position", "acknowledges at once":
		r.next = r.acknowledged.Load()
	default:
		r.next = from["all"]
	}
	return nil
}

func (r *reader) Commit(_ context.Context, through spout.Positions) error {
	if !r.idle && through["all"] > r.acknowledged.Load() {
		r.acknowledged.Store(through["all"])
	}
	return nil
}

func (r *reader) Next(c *spout.Call[int]) error {
	switch down := r.down.Load(); {
	case r.idle:
		return io.EOF
	case down && r.fault == "gives up in an outage":
		return errDown
	case down:
		r.outage.Wait(c.Context(), errDown)
		return nil
	}
	r.outage.End()
	for records := r.Values(); r.next < int64(len(records)); r.next++ {
		at := spout.Position{Partition: "all", Offset: r.next}
		if records[r.next] < 0 && r.fault == "drops bad records" {
			continue
		}
		if n, ok := r.decoder.Decode(c, records[r.next], at); ok {
			c.EmitAt(n, at, spout.Timing{})
		}
	}
	if r.fault == "acknowledges at once" {
		r.acknowledged.Store(r.next)
	}
	if r.ends {
		return io.EOF
	}
	time.Sleep(5 * time.Millisecond)
	return nil
}

func source(f fault, ends bool) Source[int, int] {
	p := &place{}
	return Source[int, int]{
		New: func(deadLetter func(int, error)) spout.Spout[int] {
			return &reader{place: p, fault: f, ends: ends, format: connector.Format[int, int]{
				DeadLetter: deadLetter, Locate: strconv.Itoa, Decode: func(n int) (int, error) {
					if n < 0 {
						return 0, errors.New("negative")
					}
					return n, nil
				},
			}}
		},
		Append: func(numbers []int) {
			for _, n := range numbers {
				p.Add(n)
			}
		},
		Number: func(n int) int { return n }, AppendBad: func() { p.Add(-1) }, Cut: p.cut, Mend: p.mend, Ends: ends,
	}
}

func TestASoundSinkPasses(t *testing.T) {
	TestSink(t, func(*testing.T) Destination[int] { return destination("") })
}

func TestASoundSpoutPasses(t *testing.T) {
	TestSpout(t, func(*testing.T) Source[int, int] { return source("", false) })
}

// detection says which check finds a fault, and what it reports.
type detection struct {
	fault
	check, report string
}

func detect[F any](t *testing.T, checks []check[F], broken func(detection) F, detections []detection) {
	for _, d := range detections {
		t.Run(string(d.fault), func(t *testing.T) {
			t.Parallel()
			i := slices.IndexFunc(checks, func(c check[F]) bool { return c.name == d.check })
			require.ErrorContains(t, checks[i].run(t, broken(d)), d.report)
		})
	}
}

func TestBrokenSinksFail(t *testing.T) {
	detect(t, sinkChecks[int](), func(d detection) Destination[int] { return destination(d.fault) }, []detection{
		{"reverses an epoch", "in a topology", "out of order"},
		{"knows only the last epoch", "epochs released again", "20 were repeated, from number 0"},
		{"ignores the writer", "a new writer", "20 of 30 were lost, from number 10"},
		{"writes before the epoch ends", "a crash within an epoch", "5 were repeated, from number 10"},
		{"forgets in an outage", "an outage", "10 of 30 were lost, from number 10"},
		{"gives up in an outage", "an outage", "EndEpoch failed: the server is down"},
		{"needs its server to open", "an outage at the start", "did not open"},
		{"drops bad tuples", "bad tuples with a handler", "the dead letters are []"},
		{"drops bad tuples", "bad tuples with no handler", "dropped in silence"},
	})
}

func TestBrokenSpoutsFail(t *testing.T) {
	// An input that ends spares a check the wait for records that will not come.
	detect(t, spoutChecks[int, int](), func(d detection) Source[int, int] { return source(d.fault, d.check != "an outage") }, []detection{
		{"reads all in each task", "several tasks", "50 were repeated"},
		{"starts over", "a restart", "in run 2: of the records, 50 were repeated, from number 0"},
		{"acknowledges at once", "a crash before the commit", "in run 3: of the records, 50 of 100 were lost, from number 50"},
		{"trusts the server's position", "a crash before the acknowledgement", "in run 3: of the records, 50 were repeated, from number 50"},
		{"gives up in an outage", "an outage", "the server is down"},
		{"drops bad records", "a bad record with a handler", "the handler got 0 records"},
		{"drops bad records", "a bad record with no handler", "0 roots have failed"},
	})
}
