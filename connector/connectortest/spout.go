package connectortest

import (
	"fmt"
	"io"
	"log/slog"
	"testing"
	"time"

	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/spout"
)

// Source describes a spout and what it reads, such as a file or a topic. The spout converts each record of type R
// to a tuple of type T. New, Number and Append are required. A check that needs another field is skipped if that
// field is not set. The restart checks are skipped unless the spout is a [spout.Resumer].
type Source[R, T any] struct {
	// New returns an unopened instance of the spout, which starts at the oldest record. deadLetter is its
	// dead-letter handler, and may be nil.
	New func(deadLetter func(R, error)) spout.Spout[T]
	// Append adds a record for each number, which is 0 or more. Number returns the number that a tuple carries.
	Append func(numbers []int)
	Number func(T) int

	// AppendBad adds one record that cannot be decoded.
	AppendBad func()
	// Cut makes the source unreachable for the spout, and Mend makes it reachable again. No record is appended in
	// between.
	Cut, Mend func()
	// AwaitReaders is for a source that keeps nothing for an absent reader. It returns once that many tasks are
	// subscribed, and records are appended only then.
	AwaitReaders func(tasks int)

	// Set Ends if the input ends once the spout has caught up. Set NeededToOpen if the spout fails when the source
	// is absent at the start, as it does for a missing folder.
	Ends, NeededToOpen bool
}

// TestSpout runs the conformance test on a spout. The checks are parallel subtests. Each calls setUp, which must
// return an empty source that no other check uses.
func TestSpout[R, T any](t *testing.T, setUp func(t *testing.T) Source[R, T]) {
	runChecks(t, spoutChecks[R, T](), setUp)
}

func spoutChecks[R, T any]() []check[Source[R, T]] {
	return []check[Source[R, T]]{
		{"in a topology", readsInATopology[R, T]},
		{"several tasks", sharesTheReading[R, T]},
		{"a version that stands by", standsBy[R, T]},
		{"a restart", restarts(func(*reading[R, T]) {}, 100)},
		{"a crash before the commit", restarts(func(r *reading[R, T]) { r.crashes = true }, 50)},
		{"a crash before the acknowledgement", restarts(func(r *reading[R, T]) { r.acknowledgesNothing = true }, 100)},
		{"an outage", readsAfterAnOutage[R, T]},
		{"an outage at the start", startsInAnOutage[R, T]},
		{"a bad record with a handler", handsOverABadRecord[R, T]},
		{"a bad record with no handler", failsABadRecord[R, T]},
	}
}

func (s Source[R, T]) resumes() bool {
	_, ok := s.New(nil).(spout.Resumer)
	return ok
}

func readsInATopology[R, T any](t *testing.T, s Source[R, T]) error {
	r := &reading[R, T]{Source: s, tasks: 1}
	return r.read(t, localrun.Count(0, 300), func() { s.Append(localrun.Count(0, 300)) })
}

// The number of tasks may change from one run to the next.
func sharesTheReading[R, T any](t *testing.T, s Source[R, T]) error {
	state := ""
	if s.resumes() {
		state = t.TempDir()
	}
	for i, tasks := range []int{2, 3} {
		numbers := localrun.Count(50*i, 50*i+50)
		r := &reading[R, T]{Source: s, tasks: tasks, state: state}
		if err := r.read(t, numbers, func() { s.Append(numbers) }); err != nil {
			return fmt.Errorf("with %d tasks: %w", tasks, err)
		}
	}
	return nil
}

// A new version is opened while the old one runs, and may never start.
func standsBy[R, T any](t *testing.T, s Source[R, T]) error {
	idle := s.New(nil)
	opener, ok := idle.(spout.Opener)
	if _, listens := idle.(spout.Listener); !ok || !listens && !s.resumes() {
		return inapplicable("the spout is not opened ahead of its version's start")
	}
	task := spout.Task{Topology: "test", Component: "spout", Count: 1, Log: slog.New(slog.DiscardHandler)}
	if err := opener.Open(t.Context(), task); err != nil {
		return fmt.Errorf("opening a second instance: %w", err)
	}
	if closer, ok := idle.(io.Closer); ok {
		defer closer.Close() //nolint:errcheck // The other checks see to Close.
	}
	if err := readsInATopology(t, s); err != nil {
		return fmt.Errorf("beside an instance that is only open, and must leave subscribing and binding to Listen: %w", err)
	}
	return nil
}

// restarts returns a check of three runs, each with 50 new records. The second is varied, and the third must
// go on from the given number.
func restarts[R, T any](vary func(*reading[R, T]), from int) func(*testing.T, Source[R, T]) error {
	return func(t *testing.T, s Source[R, T]) error {
		if !s.resumes() {
			return inapplicable("the spout cannot resume")
		}
		state := t.TempDir()
		for i, first := range []int{0, 50, from} {
			r := &reading[R, T]{Source: s, tasks: 1, state: state}
			if i == 1 {
				vary(r)
			}
			if err := r.read(t, localrun.Count(first, 50*i+50), func() { s.Append(localrun.Count(50*i, 50*i+50)) }); err != nil {
				return fmt.Errorf("in run %d: %w", i+1, err)
			}
		}
		return nil
	}
}

// noticing is how long an outage lasts for a spout that logs no warning of it.
const noticing = 2 * time.Second

func readsAfterAnOutage[R, T any](t *testing.T, s Source[R, T]) error {
	if s.Cut == nil || s.Ends {
		return inapplicable("there is no Cut, or the input ends")
	}
	r := &reading[R, T]{Source: s, tasks: 1}
	if err := r.start(t, func() { s.Append(localrun.Count(0, 50)) }); err != nil {
		return err
	}
	r.await(localrun.Count(0, 50))
	warned := r.Warnings()
	s.Cut()
	localrun.Poll(noticing, func() bool { return r.Ended() || r.Warnings() > warned })
	s.Mend()
	r.whenRead(func() { s.Append(localrun.Count(50, 100)) })
	return r.finish(localrun.Count(0, 100))
}

func startsInAnOutage[R, T any](t *testing.T, s Source[R, T]) error {
	if s.Cut == nil || s.NeededToOpen {
		return inapplicable("there is no Cut, or the place is needed to open")
	}
	fill := func() { s.Append(localrun.Count(0, 50)) }
	r := &reading[R, T]{Source: s, tasks: 1}
	if s.AwaitReaders == nil {
		fill()
	}
	s.Cut()
	err := r.launch(t)
	if err == nil {
		localrun.Poll(noticing, func() bool { return r.Ended() || r.Warnings() > 0 })
	}
	s.Mend()
	if err != nil {
		return err
	}
	if s.AwaitReaders != nil {
		r.whenRead(fill)
	}
	return r.finish(localrun.Count(0, 50))
}

func handsOverABadRecord[R, T any](t *testing.T, s Source[R, T]) error {
	var dead localrun.List[error]
	r := &reading[R, T]{Source: s, tasks: 1, deadLetter: func(_ R, cause error) { dead.Add(cause) }}
	if err := readPastABadRecord(t, r); err != nil {
		return err
	}
	if len(dead.Values()) != 1 || r.Report().Level != 1 {
		return fmt.Errorf("the handler got %d records and the level is %v; both should be 1", len(dead.Values()), r.Report().Level)
	}
	return nil
}

func failsABadRecord[R, T any](t *testing.T, s Source[R, T]) error {
	r := &reading[R, T]{Source: s, tasks: 1}
	if err := readPastABadRecord(t, r); err != nil {
		return err
	}
	if failed := r.Report().Outcomes.Failed; failed != 1 {
		return fmt.Errorf("%d roots have failed, and the level is %v; with no handler, a bad record must go to Call.Fail once", failed, r.Report().Level)
	}
	return nil
}

func readPastABadRecord[R, T any](t *testing.T, r *reading[R, T]) error {
	if r.AppendBad == nil {
		return inapplicable("there is no AppendBad")
	}
	return r.read(t, localrun.Count(0, 100), func() {
		r.Append(localrun.Count(0, 50))
		r.AppendBad()
		r.Append(localrun.Count(50, 100))
	})
}
