package nimbus

import (
	"context"
	"errors"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/remote"
	"github.com/gale-stream/gale/internal/control/roster"
	"github.com/gale-stream/gale/nimbus/internal/node"
)

// The kinds of error. An error of this package matches its kind with [errors.Is], and has a text of its
// own, which says what to do. If a call is cut short by its context, its error matches the context's.
var (
	// ErrInvalid means that a configuration, a submission or an argument is wrong in itself. Nothing was changed.
	ErrInvalid = errors.New("invalid argument")
	// ErrNotFound means that the cluster has no topology, component or node of that name, or no root with that id.
	ErrNotFound = errors.New("not found")
	// ErrRefused means that the cluster cannot do this as it is now, for example because the name is in
	// use or there are too few slots. Nothing was changed.
	ErrRefused = errors.New("refused by the cluster")
	// ErrCredential means that the cluster does not accept the credential in the cluster file.
	ErrCredential = errors.New("credential not accepted")
	// ErrReadOnly means that the credential in the cluster file may not change anything, nor read state.
	ErrReadOnly = errors.New("read-only credential")
	// ErrUnavailable means that nimbus cannot be reached, or has no leader, or that a worker does not answer
	// a [Lookup]. A change that was asked for may have been made all the same.
	ErrUnavailable = errors.New("nimbus is unavailable")
	// ErrRemoved is why a node stops when it has been removed from its cluster.
	ErrRemoved = errors.New("node removed")
)

// Failure is the error of a topology that could not start, or could not go on.
type Failure struct {
	// Reason is the error of the task or the worker that failed.
	Reason string
	// Output is the last that the worker printed.
	Output string
	// Halted is set if a restart would only repeat the failure.
	Halted bool
}

func (f *Failure) Error() string { return (&control.Failure{Text: f.Reason, Output: f.Output}).Error() }

func newFailure(f *control.Failure) *Failure {
	return &Failure{Reason: f.Text, Output: f.Output, Halted: f.Halted}
}

// marked is an error that also matches its kind.
type marked struct{ err, kind error }

func (m marked) Error() string { return m.err.Error() }

func (m marked) Unwrap() []error { return []error{m.err, m.kind} }

// mark returns nil if err is nil.
func mark(err, kind error) error {
	if err == nil {
		return nil
	}
	return marked{err, kind}
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// classify marks an error from inside Gale with its kind, if it has one.
func classify(ctx context.Context, err error) error {
	refusal, refused := errors.AsType[*control.Refusal](err)
	failure, failed := errors.AsType[*control.Failure](err)
	switch {
	case refused && refusal.NotFound, is[roster.UnknownNode](err):
		return mark(err, ErrNotFound)
	case refused, is[remote.WrongPlatform](err), is[roster.Refused](err):
		return mark(err, ErrRefused)
	case is[remote.Invalid](err), errors.Is(err, access.ErrNoCluster):
		return mark(err, ErrInvalid)
	case errors.Is(err, access.ErrRefused):
		return mark(err, ErrCredential)
	case errors.Is(err, node.ErrRemoved):
		return mark(err, ErrRemoved)
	case ctx.Err() != nil:
		return mark(err, ctx.Err())
	case failed:
		return mark(err, newFailure(failure))
	case errors.Is(err, control.ErrUnavailable), is[remote.Leaderless](err), is[access.Unreachable](err):
		return mark(err, ErrUnavailable)
	}
	return err
}
