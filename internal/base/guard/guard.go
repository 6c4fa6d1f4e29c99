// Package guard is the one way into user code. It turns a panic into an error that shows the user's
// stack frames.
//
// User code may also be slow, so a caller must hold no mutex that another goroutine may want.
package guard

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
)

// Call runs f, and returns its error or its panic.
func Call(f func() error) (err error) {
	defer Recover(&err)
	return f()
}

// Recover is [Call] for a function that enters user code itself. It must be deferred directly.
func Recover(err *error) {
	cause := recover()
	if cause == nil {
		return
	}
	var stack strings.Builder
	pcs := make([]uintptr, 32)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs)])
	for more := true; more; {
		var f runtime.Frame
		if f, more = frames.Next(); entersUserCode(&f) {
			break
		}
		if !strings.HasPrefix(f.Function, "runtime.") && !slices.ContainsFunc(adapters, func(name string) bool { return strings.HasSuffix(f.File, name) }) {
			fmt.Fprintf(&stack, "\n%s (%s:%d)", f.Function, f.File, f.Line)
		}
	}
	*err = fmt.Errorf("panic: %v%s", cause, stack.String())
}

// adapters are the files that only pass calls on to the user's functions.
var adapters = []string{"/bolt/funcs.go", "/bolt/either.go", "/bolt/timers.go"}

// callers are the packages at which the user's frames end.
var callers = []string{
	"base/guard", "spec/rank", "state/keyhash", "wire/codec",
	"engine", "engine/exchange", "engine/gate", "engine/operator", "engine/source", "engine/typed",
}

func entersUserCode(f *runtime.Frame) bool {
	_, inside, _ := strings.Cut(f.Function, "gale/internal/")
	pkg, _, _ := strings.Cut(inside, ".")
	return slices.Contains(callers, pkg)
}
