// Package anyvalue draws values of generated types, for the property that encoding changes nothing.
package anyvalue

import (
	"fmt"
	"math"
	"math/big"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"pgregory.net/rapid"

	_ "github.com/gale-stream/gale/internal/testing/seeded" // so that a failure can be repeated
)

// Types says what the generated types are made of.
type Types struct {
	Leaves []reflect.Type
	Tags   []reflect.StructTag
}

type (
	// Tree is recursive.
	Tree struct {
		Label    int8
		Children []Tree
	}
	// Stamp has only promoted methods.
	Stamp struct{ time.Time }
	// Hiding has an unexported embedded struct, with a field that its own hides.
	Hiding struct {
		hidden
		N int8
	}
	hidden struct{ N, M int8 }
)

// keys are the leaves that maps are keyed by.
var keys = typesOf("", int16(0), false, 0.0, [2]uint8{}, struct{ A, B int8 }{}, netip.Addr{})

// Released has what format 1 took.
var Released = Types{
	Leaves: append(typesOf(0, int8(0), int64(0), uint8(0), uint64(0), float32(0), struct{}{}, time.Time{}, net.IP{}, Tree{}, Stamp{}, Hiding{}), keys...),
	Tags: []reflect.StructTag{
		"", "", "", `json:",omitempty"`, `json:",omitzero"`, `json:"A"`, `cbor:"B,omitempty"`, `cbor:"x" json:"y"`, `cbor:"7,keyasint"`,
	},
}

// All has what a tuple may.
var All = Types{
	Leaves: append(typesOf(complex64(0), complex128(0), big.Int{}), Released.Leaves...),
	Tags:   append([]reflect.StructTag{`json:"-"`}, Released.Tags...),
}

func typesOf(values ...any) (types []reflect.Type) {
	for _, v := range values {
		types = append(types, reflect.TypeOf(v))
	}
	return types
}

// Draw returns an addressable value of a new type.
func (g Types) Draw(t *rapid.T) reflect.Value {
	v := reflect.New(g.drawStruct(t, 3)).Elem()
	fill(t, v, 6)
	return v
}

func (g Types) drawType(t *rapid.T, depth int) reflect.Type {
	switch choice := rapid.IntRange(0, 7).Draw(t, "kind"); {
	case depth == 0 || choice < 2:
		return rapid.SampledFrom(g.Leaves).Draw(t, "leaf")
	case choice < 4:
		return reflect.PointerTo(g.drawType(t, depth-1))
	case choice == 4:
		return reflect.SliceOf(g.drawType(t, depth-1))
	case choice == 5:
		return reflect.ArrayOf(rapid.IntRange(1, 2).Draw(t, "length"), g.drawType(t, depth-1))
	case choice == 6:
		return reflect.MapOf(rapid.SampledFrom(keys).Draw(t, "key"), g.drawType(t, depth-1))
	}
	return g.drawStruct(t, depth-1)
}

// drawStruct has few names to choose from, so that fields hide each other.
func (g Types) drawStruct(t *rapid.T, depth int) reflect.Type {
	var fields []reflect.StructField
	for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"A", "B", "C", "D"}), 1, 4, rapid.ID).Draw(t, "names") {
		f := reflect.StructField{Name: name, Tag: rapid.SampledFrom(g.Tags).Draw(t, "tag")}
		switch choice := rapid.IntRange(0, 5).Draw(t, "embedding"); {
		case depth == 0 || choice < 4:
			f.Type = g.drawType(t, depth)
		case choice == 4:
			f.Type, f.Anonymous = g.drawStruct(t, depth-1), true
		default:
			f.Type, f.Anonymous = reflect.PointerTo(g.drawStruct(t, depth-1)), true
		}
		fields = append(fields, f)
	}
	return reflect.StructOf(fields)
}

var floats = rapid.OneOf(rapid.SampledFrom([]float64{0, math.Copysign(0, -1), math.NaN(), math.Inf(1), math.Inf(-1)}), rapid.Float64())

var locations = sync.OnceValue(func() []*time.Location {
	all := []*time.Location{time.UTC, time.Local, time.FixedZone("", 19800), time.FixedZone("CET", 3600), time.FixedZone("odd", -61)}
	for _, name := range []string{"Europe/Rome", "CET", "Etc/GMT+5", "Australia/Lord_Howe"} {
		location, err := time.LoadLocation(name)
		if err != nil {
			panic(err)
		}
		all = append(all, location)
	}
	return all
})

// Times draws any instant in any kind of location.
var Times = rapid.Custom(func(t *rapid.T) time.Time {
	seconds := rapid.OneOf(rapid.Int64Range(-1e9, 4e9), rapid.Just(time.Time{}.Unix()), rapid.Int64()).Draw(t, "seconds")
	location := locations()[rapid.IntRange(0, len(locations())-1).Draw(t, "location")]
	return time.Unix(seconds, rapid.Int64Range(0, 1e9-1).Draw(t, "nanoseconds")).In(location)
})

func fill(t *rapid.T, v reflect.Value, depth int) {
	switch p := v.Addr().Interface().(type) {
	case *time.Time:
		*p = Times.Draw(t, "time")
	case *netip.Addr:
		*p = netip.AddrFrom4([4]byte{rapid.Byte().Draw(t, "address")})
	case *big.Int:
		p.Lsh(big.NewInt(rapid.Int64().Draw(t, "big")), 70)
	case *Hiding:
		*p = Hiding{hidden{rapid.Int8().Draw(t, "n"), 2}, 3}
	default:
		fillByKind(t, v, depth)
	}
}

func fillByKind(t *rapid.T, v reflect.Value, depth int) {
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		v.SetBool(rapid.Bool().Draw(t, "bool"))
	case kind == reflect.String:
		v.SetString(string(rapid.SliceOfN(rapid.Byte(), 0, 3).Draw(t, "string")))
	case v.CanInt():
		v.SetInt(rapid.Int64().Draw(t, "int"))
	case v.CanUint():
		v.SetUint(rapid.Uint64().Draw(t, "uint"))
	case v.CanFloat():
		v.SetFloat(floats.Draw(t, "float"))
	case v.CanComplex():
		v.SetComplex(complex(floats.Draw(t, "real"), floats.Draw(t, "imaginary")))
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			fill(t, field, depth)
		}
	case kind == reflect.Array:
		for i := range v.Len() {
			fill(t, v.Index(i), depth)
		}
	case depth > 0:
		fillReferent(t, v, rapid.IntRange(-1, 2).Draw(t, "elements"), depth-1)
	}
}

// fillReferent leaves a pointer, slice or map nil if n is negative.
func fillReferent(t *rapid.T, v reflect.Value, n, depth int) {
	switch {
	case n < 0:
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, v.Elem(), depth)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			fill(t, v.Index(i), depth)
		}
	default:
		v.Set(reflect.MakeMap(v.Type()))
		for range n {
			key, elem := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fill(t, key, depth)
			fill(t, elem, depth)
			v.SetMapIndex(key, elem)
		}
	}
}

// Describe returns all that a program can tell of a value, but for its addresses.
func Describe(v reflect.Value) string {
	if v.CanInterface() {
		switch value := v.Interface().(type) {
		case time.Time:
			return fmt.Sprint(value.Unix(), value, value.Location(), value.Location() == time.Local, value.AddDate(0, 6, 0))
		case netip.Addr:
			return value.String()
		case big.Int:
			return value.String()
		}
	}
	var parts []string
	switch kind := v.Kind(); {
	case (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) && v.IsNil():
		return "nil"
	case kind == reflect.Pointer:
		return "&" + Describe(v.Elem())
	case kind == reflect.Struct:
		for f, field := range v.Fields() {
			parts = append(parts, f.Name+":"+Describe(field))
		}
	case kind == reflect.Slice || kind == reflect.Array:
		for i := range v.Len() {
			parts = append(parts, Describe(v.Index(i)))
		}
	case kind == reflect.Map:
		for key, elem := range v.Seq2() {
			parts = append(parts, Describe(key)+":"+Describe(elem))
		}
		slices.Sort(parts)
	default:
		return fmt.Sprintf("%#v", v)
	}
	return "{" + strings.Join(parts, " ") + "}"
}
