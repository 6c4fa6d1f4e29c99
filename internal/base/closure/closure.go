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
func Plain(f any) bool { return static(record(f)) || Marked(f) }

// Check returns an error that names the function f, unless it is nil or [Plain].
func Check(name string, f any) error {
	if record(f) == nil || Plain(f) {
		return nil
	}
	return fmt.Errorf("its %s is a function that may hold memory in variables that it captures", name)
}

// Like marks wrapper, which must capture only the function f, as plain if f is. It returns wrapper.
func Like[W any](f any, wrapper W) W {
	mark(f, wrapper)
	return wrapper
}

func mark(f, wrapper any) {
	if r := record(wrapper); Plain(f) && r != nil && !static(r) {
		key := weak.Make(r)
		marked.Store(key, nil)
		runtime.AddCleanup(r, marked.Delete, any(key))
	}
}

// Marked reports whether [Like] has marked f.
func Marked(f any) bool {
	r := record(f)
	if r == nil || static(r) {
		return false
	}
	_, found := marked.Load(weak.Make(r))
	return found
}

// record returns what a function value points to: its code's address, followed by what it has captured.
func record(f any) *uintptr {
	if reflect.TypeOf(f).Kind() != reflect.Func {
		panic("closure: not a function")
	}
	return (*[2]*uintptr)(unsafe.Pointer(&f))[1] // an interface holds a function value itself, after its type
}

// static reports whether a record is part of the executable, between its code and its variables. The compiler puts
// it there if there is nothing to capture, and otherwise allocates it. In any other layout no record is static.
func static(r *uintptr) bool {
	at := uintptr(unsafe.Pointer(r))
	return reflect.ValueOf(runtime.GC).Pointer() < at && at < uintptr(unsafe.Pointer(&marked))
}
