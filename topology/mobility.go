package topology

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/spout"
)

// This file decides whether a component loses anything when new instances take the place of its old ones. It goes
// only by what can be proved from the types. To watch a running bolt would not do: a field that has never changed
// may first change during the drain of a move, when it is too late to turn back.

const remedyForPlace = "declare it topology.Movable, and also give it topology.PinTo unless any supervisor will do"

// judgeSpout records whether a spout can be moved.
func (n *node) judgeSpout(m methods) {
	n.Needs.Replays = !n.Source.Resumes && m.typ.Implements(reflect.TypeFor[spout.Replayer]())
	switch {
	case n.judgedByOthers(m), n.Source.Resumes, n.Needs.Replays:
	case m.typ.Implements(reflect.TypeFor[spout.Listener]()):
		n.pin("listens, perhaps at an address of its supervisor's machine", remedyForPlace)
	default:
		n.pin("cannot resume, and might start its input again",
			"give it a Resume or SkipFirst method, or declare it topology.Movable if it has no position, like a subscription")
	}
}

// judgeBolt records whether a bolt can be moved. plain says that it is from [bolt.Of] or the like, with a function
// that captures nothing.
func (n *node) judgeBolt(m methods, plain bool) {
	if n.judgedByOthers(m) {
		return
	}
	_, ends := m.typ.MethodByName("EndEpoch")
	switch memory := memoryOf(m.typ); {
	case plain:
	case m.typ.Kind() == reflect.Func:
		n.pin("is a function that may hold memory in variables that it captures",
			"keep that in keyed state, or declare it topology.Movable if they are only settings, clients and caches")
	case memory != "":
		n.pin("may hold memory in "+memory,
			"keep that in keyed state, or declare it topology.Movable if its fields are only settings, clients, caches, and sums that it emits at each epoch's end")
	case ends && !n.Calls.Stateful:
		n.pin("has an EndEpoch method but no keyed state, and may take a move for the end of its input", "declare it topology.Movable if it does not")
	default:
		n.Needs.Unaware = ends
	}
}

// judgedByOthers reports whether an option or the component itself settles whether it can be moved. If not,
// it leaves the component movable, for its caller to pin.
func (n *node) judgedByOthers(m methods) bool {
	declared := n.Needs.Movable
	n.Needs.Movable = true
	checker, checks := m.instance.(bolt.MoveChecker)
	if checks && !declared {
		n.checker = checker
	}
	return declared || checks
}

// askChecker lets the component say whether it can be moved. That waits until the topology is complete, since some
// components are given functions after they have been added.
func (n *node) askChecker() {
	if n.checker == nil {
		return
	}
	if err := guard.Call(n.checker.CheckMove); err != nil {
		n.pin("cannot be moved: "+guard.Text(err), "declare it topology.Movable if a new instance would lack nothing, and also give it topology.PinTo if it needs its machine")
	}
}

func (n *node) pin(reason, remedy string) {
	n.Needs.Movable, n.Needs.Reason, n.Needs.Remedy = false, fmt.Sprintf("%.300s", reason), remedy
}

// memoryOf names a part of a bolt's type that could keep data from one call to the next. It returns "" if none can.
func memoryOf(t reflect.Type) string {
	assignable := false
	if t.Kind() == reflect.Pointer {
		assignable = t.NumMethod() > t.Elem().NumMethod() // a method with a value receiver gets a copy
		t = t.Elem()
	}
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if canHold(field.Type, assignable) {
				return "its field " + field.Name
			}
		}
	} else if canHold(t, assignable) {
		return "itself"
	}
	return ""
}

// canHold reports whether data could be put in a field of type t, or in what it refers to.
func canHold(t reflect.Type, assignable bool) bool {
	switch kind := t.Kind(); {
	case t.Size() == 0, isHandle(t):
		return false
	case kind == reflect.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return canHold(f.Type, assignable) })
	case kind == reflect.Array:
		return canHold(t.Elem(), assignable)
	case kind <= reflect.Complex128, kind == reflect.String:
		return assignable
	}
	return true
}

const module = "github.com/gale-stream/gale/"

// handles lists, by package, the types whose contents are checkpointed, or are nothing that a new instance lacks.
var handles = map[string][]string{
	module + "bolt":     {"State", "Maps", "Lists", "Table", "Task", "Metrics", "Counter", "Gauge"},
	module + "topology": {"Outbox"},
	"context":           {"Context"},
	"log":               {"Logger"},
	"log/slog":          {"Logger"},
	"net/http":          {"Client"},
	"regexp":            {"Regexp"},
	"sync":              {"Mutex", "RWMutex", "Pool"},
	"time":              {"Location"},
}

func isHandle(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name, _, _ := strings.Cut(t.Name(), "[")
	return slices.Contains(handles[t.PkgPath()], name)
}
