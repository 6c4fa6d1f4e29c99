// Package closure tells whether a function has captured variables, in which it could keep data from one call to
// the next. It cannot see package-level variables.
package closure

import (
	"fmt"
	"reflect"
	"runtime"
	"sync"
	"unsafe"
	"weak"
)

// marked holds a weak pointer to each function that [Like] has found to be as good as plain.
var marked sync.Map

// Plain reports whether the function f captures nothing, or has been marked so by [Like].
func Plain[F any](f F) bool { return static(record(f)) || Marked(f) }

// Check returns an error that names the function f, unless it is nil or [Plain].
func Check[F any](name string, f F) error {
	if record(f) == nil || Plain(f) {
		return nil
	}
	return fmt.Errorf("its %s is a function that may hold memory in variables that it captures", name)
}

// Like marks wrapper, which must capture only the function f, as plain if f is. It returns wrapper.
func Like[W, F any](f F, wrapper W) W {
	if r := record(wrapper); Plain(f) && r != nil && !static(r) {
		key := weak.Make(r)
		marked.Store(key, nil)
		runtime.AddCleanup(r, marked.Delete, any(key))
	}
	return wrapper
}

// Marked reports whether [Like] has marked f.
func Marked[F any](f F) bool {
	r := record(f)
	if r == nil || static(r) {
		return false
	}
	_, found := marked.Load(weak.Make(r))
	return found
}

// record returns what a function value points to: its code's address, followed by what it has captured.
func record[F any](f F) *uintptr {
	if reflect.TypeFor[F]().Kind() != reflect.Func {
		panic("closure: not a function")
	}
	return *(**uintptr)(unsafe.Pointer(&f))
}

// static reports whether a record is part of the executable, between its code and its variables. The compiler puts
// it there if there is nothing to capture, and otherwise allocates it. In any other layout no record is static.
func static(r *uintptr) bool {
	at := uintptr(unsafe.Pointer(r))
	return reflect.ValueOf(runtime.GC).Pointer() < at && at < uintptr(unsafe.Pointer(&marked))
}
