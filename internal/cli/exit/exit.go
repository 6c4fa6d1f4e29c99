// Package exit turns the error of a command into its exit status, for gale and for users' programs alike.
package exit

import (
	"errors"
	"fmt"
)

// The exit statuses.
const (
	Done = iota
	Error
	Usage
	Withheld
)

// statusError is an error with an exit status other than [Error].
type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

// With gives an error an exit status. It returns nil if err is nil.
func With(status int, err error) error {
	if err == nil {
		return nil
	}
	return statusError{err, status}
}

// Usagef is [fmt.Errorf] for an error in how a command was called.
func Usagef(format string, args ...any) error { return With(Usage, fmt.Errorf(format, args...)) }

// Status returns the exit status of a command that has returned err.
func Status(err error) int {
	if err == nil {
		return Done
	}
	if e, ok := errors.AsType[statusError](err); ok {
		return e.status
	}
	return Error
}
