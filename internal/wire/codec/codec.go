// Package codec turns tuples into bytes and back, with no code from the user.
//
// A type is compiled once into a plan: a list of steps at known offsets, in which neighbouring
// numbers are one copy. The encoding says nothing about the type and holds numbers as they lie in
// memory, so both ends must have the same [Codec.Shape]. It is for tuples in flight, not for storage.
//
//	number, bool      its bytes
//	string            uvarint length, bytes
//	slice, map        uvarint 0 for nil or else length+1, elements (key, then value)
//	pointer           0 for nil, or 1 and what it points to
//	array, struct     elements or fields in order, without padding
//	time.Time         see [AppendTime]
//	own marshalling   uvarint length, bytes
package codec

import (
	"errors"
	"fmt"
	"reflect"
	"unsafe"
)

// MaxSize is the most bytes that one value may take.
const MaxSize = 4 << 20

const maxStateSize = 1 << 30

// MaxDepth bounds the nesting of pointers, slices and maps, and so stops a cycle.
const MaxDepth = 10_000

var (
	errTooLarge      = fmt.Errorf("the value is over the size limit of %d MiB: send it in parts", MaxSize>>20)
	errStateTooLarge = fmt.Errorf("the value is over the size limit of %d MiB: keep it in maps or lists", maxStateSize>>20)
	// ErrTooDeep is the error of a value that is over [MaxDepth].
	ErrTooDeep = fmt.Errorf("the value is cyclic, or nested more than %d deep", MaxDepth)
)

// Codec encodes and decodes values of type T. It is safe for concurrent use.
//
// Its methods are compiled again for each T, so they leave the work to a codec that knows no type. That is not
// embedded, since each of its methods would then be wrapped for each T.
type Codec[T any] struct{ plain untyped }

// untyped is a codec for values that are given by their addresses.
type untyped struct {
	typ          reflect.Type
	plan         *plan
	name         string
	shape        string
	callsMethods bool
	// limit is the most bytes that one value may take, and tooLarge the error of any more.
	limit    int
	tooLarge error
}

// For compiles T. Its error lists each part of T that would not survive the trip, with the remedy.
//
// A type with the binary marshalling methods of package encoding is sent through them, and a
// protobuf message in its own encoding. A type that would otherwise be refused may bring gob's or
// the text methods instead.
func For[T any]() (*Codec[T], error) {
	c := new(Codec[T])
	if err := c.plain.compile(reflect.TypeFor[T]()); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *untyped) compile(t reflect.Type) error {
	p, structure, err := compile(t)
	if err != nil {
		return fmt.Errorf("%s cannot be sent between workers: %w", shortName(t), err)
	}
	*c = untyped{
		typ: t, plan: p, name: shortName(t), shape: shapeOf(t, structure), callsMethods: p.callsMethods(map[*plan]bool{}),
		limit: MaxSize, tooLarge: errTooLarge,
	}
	return nil
}

// ForState returns a codec whose Append and Decode take values of up to a GiB, since state is not sent in messages.
func (c *Codec[T]) ForState() *Codec[T] {
	return &Codec[T]{c.plain.forState()}
}

func (c *untyped) forState() untyped {
	roomy := *c
	roomy.limit, roomy.tooLarge = maxStateSize, errStateTooLarge
	return roomy
}

// Check returns the list of faults for which [For] would refuse a type, or nil.
func Check(t reflect.Type) error {
	_, _, err := compile(t)
	return err
}

// CallsMethods reports whether encoding and decoding may run user code.
func (c *Codec[T]) CallsMethods() bool { return c.plain.callsMethods }

// Shape returns the type's name and a hash of all that its encoding relies on. Processes with equal
// shapes can read each other's values.
func (c *Codec[T]) Shape() string { return c.plain.shape }

// Append appends the encoding of *v to dst. On error it returns dst as it was.
//
// It allocates only to grow dst, but v escapes: point into a batch rather than at a local variable.
func (c *Codec[T]) Append(dst []byte, v *T) ([]byte, error) {
	return c.plain.appendOne(dst, unsafe.Pointer(v))
}

func (c *untyped) appendOne(dst []byte, v unsafe.Pointer) ([]byte, error) {
	if c.packed() {
		return append(dst, bytesAt(v, c.plan.size)...), nil
	}
	return c.encode(new(encoder), dst, v)
}

func (c *untyped) encode(e *encoder, dst []byte, v unsafe.Pointer) ([]byte, error) {
	if c.plan.least > MaxSize {
		return dst, c.failed("encode", errTooLarge)
	}
	e.budget = budget{bytes: c.limit - c.plan.least}
	out, err := e.value(dst, c.plan, v)
	if err == nil && len(out)-len(dst) <= c.limit {
		return out, nil
	}
	if err == nil || errors.Is(err, errTooLarge) {
		err = c.tooLarge
	}
	return dst, c.failed("encode", err)
}

// Decode sets *v to the one value that src holds, or on error to zero. It writes to nothing that
// the old *v referred to, and keeps no reference to src. The slab may be nil.
func (c *Codec[T]) Decode(src []byte, v *T, slab *Slab) error {
	*v = *new(T)
	return c.plain.decodeOne(src, unsafe.Pointer(v), slab)
}

func (c *untyped) decodeOne(src []byte, v unsafe.Pointer, slab *Slab) error {
	if c.plan.flat && len(src) == c.plan.size {
		copy(bytesAt(v, len(src)), src)
		return nil
	}
	return c.decode(&decoder{slab: slab}, src, v)
}

// decode fills the zero value at v. On error it leaves it zero.
func (c *untyped) decode(d *decoder, src []byte, v unsafe.Pointer) error {
	if len(src) > c.limit {
		return c.failed("decode", c.tooLarge)
	}
	d.budget = budget{bytes: len(src) - c.plan.least}
	rest, err := d.value(src, c.plan, v)
	if err == nil && len(rest) > 0 {
		err = errTrailing
	}
	if err != nil {
		reflect.NewAt(c.typ, v).Elem().SetZero()
		return c.failed("decode", err)
	}
	return nil
}

func (c *untyped) failed(verb string, err error) error {
	return fmt.Errorf("cannot %s %s: %w", verb, c.name, err)
}

// A budget is what one value may still use. Bytes are claimed before the work that they stand for,
// and no byte twice. So the encoder gives up on a huge value at once, and the decoder allocates
// only what its input can fill.
type budget struct {
	bytes int
	depth int
}

// claim takes n times each bytes, and reports whether there were that many.
func (b *budget) claim(n, each int) bool {
	if each > 0 && (n > b.bytes || int64(n)*int64(min(each, MaxSize+1)) > int64(b.bytes)) {
		return false
	}
	b.bytes -= n * each
	return true
}

func bytesAt(p unsafe.Pointer, n int) []byte { return unsafe.Slice((*byte)(p), n) }
