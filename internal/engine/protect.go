package engine

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
)

var (
	errNilInstance = errors.New("its constructor returned nil")
	errGoexit      = errors.New("it called runtime.Goexit, as t.Fatal does; return an error instead")
)

// protect runs user code, and returns a panic as an error.
func protect(f func() error) (err error) {
	defer recoverInto(&err)
	return f()
}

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

// recoverInto must be deferred directly. The error shows the frames between the panic and the engine.
func recoverInto(err *error) {
	cause := recover()
	if cause == nil {
		return
	}
	var stack strings.Builder
	pcs := make([]uintptr, 32)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs)])
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		if strings.Contains(f.Function, "gale/internal/engine.") {
			break
		}
		if !strings.HasPrefix(f.Function, "runtime.") && !strings.HasSuffix(f.File, "/bolt/funcs.go") {
			fmt.Fprintf(&stack, "\n%s (%s:%d)", f.Function, f.File, f.Line)
		}
	}
	*err = fmt.Errorf("panic: %v%s", cause, stack.String())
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
