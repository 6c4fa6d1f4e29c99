package yamlfile

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// MaxMistakes is how many mistakes of one file are reported.
const MaxMistakes = 10

// Mistakes gathers the first few mistakes of a file, each with its line.
type Mistakes []error

// Add notes a mistake at a place in the file.
func (m *Mistakes) Add(at Value, format string, args ...any) {
	if len(*m) < MaxMistakes {
		*m = append(*m, at.Errorf(format, args...))
	}
}

// Err returns the mistakes as one error, or nil if there are none.
func (m *Mistakes) Err() error { return errors.Join(*m...) }

// decoder fills Go values from nodes. The library's own reads 1.5 as the integer 1 and 010 as 8,
// skips empty values, and words its errors in Go's types.
type decoder struct {
	mistakes Mistakes
}

func (d *decoder) mismatch(v Value, name, want string) {
	got := fmt.Sprintf("%.40q", v.Text())
	if v.is(yaml.MappingNode) {
		got = "keys with values"
	} else if v.is(yaml.SequenceNode) {
		got = "a list"
	}
	d.mistakes.Add(v, "%s must be %s, not %s", name, want, got)
}

func (d *decoder) decode(v Value, name string, out reflect.Value) {
	if isNull(v.node) {
		d.mistakes.Add(v, "%s has no value", name)
		return
	}
	switch custom := out.Addr().Interface().(type) {
	case yaml.Unmarshaler:
		if err := custom.UnmarshalYAML(v.node); err != nil {
			d.mistakes.Add(v, "%s: %w", name, err)
		}
		return
	case encoding.TextUnmarshaler:
		if !v.is(yaml.ScalarNode) {
			d.mismatch(v, name, "a single value")
		} else if err := custom.UnmarshalText([]byte(v.Text())); err != nil {
			d.mistakes.Add(v, "%s: %w", name, err)
		}
		return
	}
	switch out.Kind() {
	case reflect.Pointer:
		out.Set(reflect.New(out.Type().Elem()))
		d.decode(v, name, out.Elem())
	case reflect.Slice:
		d.list(v, name, out)
	case reflect.Map, reflect.Struct:
		d.mapping(v, name, out)
	default:
		if want, ok := scalar(v, out); !ok {
			d.mismatch(v, name, want)
		}
	}
}

func (d *decoder) list(v Value, name string, out reflect.Value) {
	if !v.is(yaml.SequenceNode) {
		d.mismatch(v, name, "a list")
		return
	}
	out.Set(reflect.MakeSlice(out.Type(), len(v.node.Content), len(v.node.Content)))
	for i := range out.Len() {
		d.decode(v.Index(i), "an item of "+name, out.Index(i))
	}
}

func (d *decoder) mapping(v Value, name string, out reflect.Value) {
	if !v.is(yaml.MappingNode) {
		d.mismatch(v, name, "keys with values")
		return
	}
	if out.Kind() == reflect.Map {
		out.Set(reflect.MakeMap(out.Type()))
	}
	lines := map[string]int{}
	for _, e := range v.entries() {
		if first, repeated := lines[e.key]; repeated {
			if !e.merged {
				d.mistakes.Add(e.Value, "%.40q is given twice, first on line %d", e.key, first)
			}
			continue
		}
		lines[e.key] = e.line
		if out.Kind() == reflect.Map {
			item := reflect.New(out.Type().Elem()).Elem()
			d.decode(e.Value, fmt.Sprintf("%.40q in %s", e.key, name), item)
			out.SetMapIndex(reflect.ValueOf(e.key).Convert(out.Type().Key()), item)
		} else if field, keys := find(out, e.key); field.IsValid() {
			d.decode(e.Value, e.key, field)
		} else {
			d.mistakes.Add(e.Value, "unknown key %.40q; the keys here are %s", e.key, strings.Join(keys, ", "))
		}
	}
}

// find returns the field that has the given key, or else the keys that there are.
func find(s reflect.Value, key string) (_ reflect.Value, keys []string) {
	for _, field := range reflect.VisibleFields(s.Type()) {
		name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if name == "" || name == "-" {
			continue
		}
		if name == key {
			return s.FieldByIndex(field.Index), nil
		}
		keys = append(keys, name)
	}
	return reflect.Value{}, keys
}

// scalar sets out, and says what kind of value that takes.
func scalar(v Value, out reflect.Value) (want string, ok bool) {
	digits := strings.ReplaceAll(v.Text(), "_", "")
	number, err := strconv.ParseFloat(digits, 64)
	finite := err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
	switch {
	case out.Type() == reflect.TypeFor[time.Duration]():
		span, err := time.ParseDuration(strings.ReplaceAll(v.Text(), " ", ""))
		out.SetInt(int64(span))
		return "a duration with its unit, such as 50ms or 2s", err == nil
	case out.Kind() == reflect.String:
		out.SetString(v.Text())
		return "text", v.is(yaml.ScalarNode)
	case out.Kind() == reflect.Bool:
		return "true or false", v.node.Decode(out.Addr().Interface()) == nil
	case out.CanFloat():
		out.SetFloat(number)
		return "a number, such as 1500 or 0.5", finite
	case !out.CanInt() && !out.CanUint():
		panic("yamlfile: cannot decode into " + out.Type().String())
	}
	if finite && number == math.Trunc(number) && math.Abs(number) < 1<<53 {
		digits = strconv.FormatFloat(number, 'f', 0, 64)
	}
	if out.CanUint() {
		n, err := strconv.ParseUint(digits, 10, out.Type().Bits())
		out.SetUint(n)
		return "a whole number, 0 or more", err == nil
	}
	n, err := strconv.ParseInt(digits, 10, out.Type().Bits())
	out.SetInt(n)
	return "a whole number", err == nil
}
