package engine

import (
	"errors"
	"fmt"
	"strings"
)

var (
	errNilInstance = errors.New("its constructor returned nil")
	errGoexit      = errors.New("it called runtime.Goexit, as t.Fatal does; return an error instead")
)

// watchExit runs f, and fails the worker if user code ends the goroutine inside it.
func (t *task) watchExit(f func()) {
	returned := false
	defer func() {
		if !returned {
			t.w.fail(fmt.Errorf("%s: %w", t.c.Name, errGoexit))
		}
	}()
	f()
	returned = true
}

// described has a user's error make its text now, so that its Error method does not run under a lock.
func described(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w", err)
}

// maxErrorText bounds the text that travels with a failed root.
const maxErrorText = 2 << 10

func errorText(err error) string {
	text := fmt.Sprint(err) // unlike err.Error, this survives a nil pointer in the interface
	if len(text) > maxErrorText {
		return strings.ToValidUTF8(text[:maxErrorText], "") + "..."
	}
	return text
}
