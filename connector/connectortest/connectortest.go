// Package connectortest is a conformance test for spouts and sinks. It takes one through restarts,
// outages and bad records, and checks that nothing is lost or repeated.
//
// Describe the connector with a [Source] or a [Destination], and call [TestSpout] or [TestSink] from a
// test. The connector need not be made with package connector.
package connectortest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/topology"
)

// patience is how long a check waits for anything.
const patience = time.Minute

// A check tries one property of the connector that a fixture describes.
type check[F any] struct {
	name string
	run  func(t *testing.T, fixture F) error
}

// inapplicable is the error of a check that needs what the connector does not have.
type inapplicable string

func (reason inapplicable) Error() string { return string(reason) }

func runChecks[F any](t *testing.T, checks []check[F], setUp func(*testing.T) F) {
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			err := c.run(t, setUp(t))
			if reason, ok := errors.AsType[inapplicable](err); ok {
				t.Skip(reason)
			} else if err != nil {
				t.Fatal(err)
			}
		})
	}
}

// span returns the numbers from first up to end.
func span(first, end int) (numbers []int) {
	for n := first; n < end; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

// differences returns the numbers of want that got lacks, and those that it has besides.
func differences(want, got []int) (missing, extra []int) {
	owed := map[int]bool{}
	for _, n := range want {
		owed[n] = true
	}
	for _, n := range got {
		if !owed[n] {
			extra = append(extra, n)
		}
		delete(owed, n)
	}
	return slices.DeleteFunc(slices.Clone(want), func(n int) bool { return !owed[n] }), extra
}

// compare fails unless got holds each number of want once, and nothing else.
func compare(want, got []int) (err error) {
	missing, extra := differences(want, got)
	if len(missing) > 0 {
		err = fmt.Errorf("%d of %d were lost, from number %d", len(missing), len(want), missing[0])
	}
	if len(extra) > 0 {
		err = errors.Join(err, fmt.Errorf("%d were repeated, from number %d", len(extra), extra[0]))
	}
	return err
}

// poll reports whether a condition has come to hold within a time.
func poll(within time.Duration, condition func() bool) bool {
	for end := time.Now().Add(within); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			return false
		}
	}
	return true
}

// list is a slice that goroutines share.
type list[T any] struct {
	mu     sync.Mutex
	values []T
}

func (l *list[T]) add(v T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.values = append(l.values, v)
}

func (l *list[T]) all() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.values)
}

type logLines struct{ list[string] }

func (l *logLines) Write(line []byte) (int, error) {
	l.add(string(line))
	return len(line), nil
}

// run is a topology that is running. report and err are set once done is closed.
type run struct {
	drain    context.CancelFunc
	warnings logLines
	done     chan struct{}
	report   *gale.Report
	err      error
}

// start runs a topology on one worker, with short epochs unless build says otherwise. It drains when the test ends.
func start(t *testing.T, build func(*topology.Builder), options ...gale.Option) (*run, error) {
	built, err := topology.Build("conformance", func(b *topology.Builder) {
		b.Set(topology.Workers(1), topology.EpochLength(50*time.Millisecond))
		build(b)
	})
	if err != nil {
		return nil, err
	}
	ctx, drain := context.WithCancel(t.Context())
	r := &run{drain: drain, done: make(chan struct{})}
	log := slog.New(slog.NewTextHandler(&r.warnings, &slog.HandlerOptions{Level: slog.LevelWarn}))
	go func() {
		defer close(r.done)
		r.report, r.err = gale.Run(ctx, built, append(options, gale.Logger(log))...)
	}()
	t.Cleanup(func() {
		if errors.Is(r.wait(), errStuck) {
			t.Error(errStuck)
		}
		if t.Failed() {
			t.Log(strings.Join(r.warnings.all(), ""))
		}
	})
	return r, nil
}

var errStuck = fmt.Errorf("the topology did not end within %v", patience)

// wait returns the error of the run, once it has ended.
func (r *run) wait() error {
	select {
	case <-r.done:
		return r.err
	case <-time.After(patience):
		return errStuck
	}
}

func (r *run) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}
