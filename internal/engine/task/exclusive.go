package task

import (
	"io"
	"reflect"
	"strings"

	"github.com/gale-stream/gale/bolt"
)

// builtIn is the start of the paths of Gale's own bolts and sinks, none of which disturbs another instance in Open.
const builtIn = "github.com/gale-stream/gale/bolt/"

// NoteCode records the type of the task's spout or bolt, before the worker is open. Any goroutine may call it.
func (t *Task) NoteCode(code reflect.Type) {
	opens := code.Implements(reflect.TypeFor[bolt.Opener]()) || code.Implements(reflect.TypeFor[io.Closer]())
	if code.Kind() == reflect.Pointer {
		code = code.Elem()
	}
	t.exclusive.Store(opens && t.Component.IsPinned() && !strings.HasPrefix(code.PkgPath(), builtIn))
}

// Exclusive reports whether the task may rely on being closed before the next in its place is opened: it is pinned,
// and the user's code has Open or Close.
func (t *Task) Exclusive() bool { return t.exclusive.Load() }
