// Package connectortest is a conformance test for spouts and sinks. It takes a connector through restarts, outages
// and bad records, and checks that nothing is lost or repeated.
//
// Describe the connector with a [Source] or a [Destination], and call [TestSpout] or [TestSink] from a test. The
// connector need not be written with package connector.
package connectortest

import (
	"errors"
	"fmt"
	"slices"
	"testing"
)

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
