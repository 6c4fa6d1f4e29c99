package codec

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// maxFaults is how many faults an error lists.
const maxFaults = 32

const orMarshal = ", or give the type that holds it MarshalBinary and UnmarshalBinary"

type compiler struct {
	// referents has the plans of what pointers, slices and maps refer to.
	referents map[reflect.Type]referent
	// structure describes, in the order met, all that the encoding depends on.
	structure []byte
	faults    []string
}

type referent struct {
	plan *plan
	// at is where the structure describes it.
	at int
}

// A place is where a part lies in the value that a plan is for.
type place struct {
	plan   *plan
	offset int
	path   string
}

func newCompiler() *compiler { return &compiler{referents: map[reflect.Type]referent{}} }

func compile(t reflect.Type) (p *plan, structure []byte, err error) {
	c := newCompiler()
	p = c.referent(t, rootName(t))
	if len(c.faults) > maxFaults {
		c.faults = append(c.faults[:maxFaults], "and more")
	}
	if len(c.faults) > 0 {
		return nil, nil, errors.New(strings.Join(c.faults, "; "))
	}
	return p, c.structure, nil
}

func (c *compiler) describe(format string, args ...any) {
	c.structure = fmt.Appendf(c.structure, format, args...)
}

func (c *compiler) refuse(path, cause, remedy string) {
	c.faults = append(c.faults, fmt.Sprintf("%s %s (%s)", path, cause, remedy))
}

// inline returns a finished plan for t.
func (c *compiler) inline(t reflect.Type, path string) *plan {
	p := new(plan)
	c.part(t, place{plan: p, path: path})
	p.finish(t)
	return p
}

// referent returns the shared plan for t, which may be unfinished until the compiler is.
func (c *compiler) referent(t reflect.Type, path string) *plan {
	if known, ok := c.referents[t]; ok {
		c.describe("@%d;", known.at)
		return known.plan
	}
	p, faults := new(plan), len(c.faults)
	c.referents[t] = referent{p, len(c.structure)}
	c.part(t, place{plan: p, path: path})
	p.finish(t)
	if p.least == 0 && p.size > 0 && len(c.faults) == faults {
		// No input would bound the memory that a slice of these takes.
		c.refuse(path, "has only blank fields", "use struct{}")
	}
	if len(c.faults) > faults && len(c.faults) <= maxFaults {
		delete(c.referents, t) // so that its faults are listed under each path to it
	}
	return p
}

// part plans a part of type t, by its own methods or by its kind.
func (c *compiler) part(t reflect.Type, at place) {
	switch methods, lender := trustedMethods(t); {
	case t == timeType:
		c.describe("time;")
		at.plan.add(step{op: opTime, offset: at.offset})
	case len(methods) == 0:
		faults := len(c.faults)
		if c.byKind(t, at); len(c.faults) > faults && lender != nil {
			c.refuse(at.path, fmt.Sprintf("embeds %s, whose marshalling methods would drop the other fields", lender),
				"to have methods of its own used, give that field a name")
		}
	case methods[0].Scheme.preferred() || !c.tryByKind(t, at):
		c.describe("%s %s;", methods[0].Scheme, t)
		at.plan.add(step{op: opMethods, offset: at.offset, methods: methods[0]})
	}
}

// tryByKind is byKind, but leaves no trace and returns false if that finds a fault.
func (c *compiler) tryByKind(t reflect.Type, at place) bool {
	trial := compiler{referents: maps.Clone(c.referents), structure: c.structure}
	var p plan
	if trial.byKind(t, place{plan: &p, offset: at.offset}); len(trial.faults) > 0 {
		return false
	}
	c.referents, c.structure = trial.referents, trial.structure
	for _, s := range p.steps {
		at.plan.add(s)
	}
	return true
}

func (c *compiler) byKind(t reflect.Type, at place) {
	c.describe("%s ", t.Kind())
	s := step{offset: at.offset, typ: t}
	switch t.Kind() {
	case reflect.Struct:
		c.fields(t, at)
		return
	case reflect.Array:
		c.array(t, at)
		return
	case reflect.Bool:
		s.op, s.n = opBools, 1
	case reflect.String:
		s.op = opString
	case reflect.Slice:
		s.op, s.elem = opSlice, c.referent(t.Elem(), at.path+"[]")
	case reflect.Pointer:
		s.op, s.elem = opPointer, c.referent(t.Elem(), at.path)
	case reflect.Map:
		s.op, s.entries = opMap, entriesOf(t)
		s.key, s.elem = c.inline(t.Key(), at.path+"[key]"), c.referent(t.Elem(), at.path+"[]")
		if hasPointer(s.key) {
			c.refuse(at.path, "has a pointer in its keys", "key the map by value")
		}
	case reflect.Chan:
		c.refuse(at.path, "is a channel", "remove it"+orMarshal)
	case reflect.Func:
		c.refuse(at.path, "is a function", "remove it"+orMarshal)
	case reflect.Interface:
		c.refuse(at.path, "is an interface", "use a concrete type"+orMarshal)
	case reflect.Uintptr, reflect.UnsafePointer:
		c.refuse(at.path, "is an address in one process's memory", "send the value itself, or use uint64 for a number")
	default: // a number
		c.describe("%d;", t.Size())
		s.op, s.n = opCopy, int(t.Size())
	}
	at.plan.add(s)
}

func (c *compiler) array(t reflect.Type, at place) {
	c.describe("%d ", t.Len())
	switch elem := c.inline(t.Elem(), at.path+"[]"); {
	case t.Len() == 0 || elem.least == 0:
	case elem.flat:
		at.plan.add(step{op: opCopy, offset: at.offset, n: int(t.Size())})
	default:
		at.plan.add(step{op: opArray, offset: at.offset, n: t.Len(), elem: elem})
	}
}

func (c *compiler) fields(t reflect.Type, at place) {
	for f := range t.Fields() {
		if f.Name == "_" {
			continue
		}
		c.describe("%s:", f.Name)
		field := place{at.plan, at.offset + int(f.Offset), at.path + "." + f.Name}
		if f.IsExported() || embedsStruct(f) {
			c.part(f.Type, field)
		} else {
			c.unexported(f, field)
		}
	}
	c.describe("end;")
}

// embedsStruct reports whether f lends its fields to its parent, where the exported ones are as
// visible as the parent's own.
func embedsStruct(f reflect.StructField) bool {
	t := f.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return f.Anonymous && t.Kind() == reflect.Struct
}

// unexported refuses a field, and lists what would still be wrong if it were exported. It leaves
// out the insides of other packages' types, which the field's owner cannot change.
func (c *compiler) unexported(f reflect.StructField, at place) {
	c.refuse(at.path, "is unexported", "export it"+orMarshal)
	t := f.Type
	for t.Name() == "" && (t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice) {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || t.PkgPath() == "" || t.PkgPath() == f.PkgPath {
		c.part(f.Type, at)
	}
}

// hasPointer reports whether the plan of a map's key follows a pointer. Pointers are compared by
// address, so nothing could be looked up in a copy of the map.
func hasPointer(p *plan) bool {
	return slices.ContainsFunc(p.steps, func(s step) bool {
		return s.op == opPointer || s.op == opArray && hasPointer(s.elem)
	})
}
