package study

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/gale-stream/gale/internal/base/yamlfile"
)

// Setting replaces one value of a scenario. Its path is keys joined by dots, in which an item of a
// list goes by its name, or if it has none by its place from 0: components.parse.cost.mean. Its value is YAML.
type Setting struct {
	Path, Value string
}

func (s Setting) String() string { return s.Path + "=" + s.Value }

func (s Setting) apply(to scenario) error {
	if err := set(reflect.ValueOf(to), strings.Split(s.Path, "."), s.Value); err != nil {
		return fmt.Errorf("%.120s: %w", s.String(), err)
	}
	return nil
}

func set(v reflect.Value, path []string, text string) error {
	if len(path) == 0 {
		return decodeInto(v, text)
	}
	var names []string
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		return set(v.Elem(), path, text)
	case reflect.Map:
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		item := reflect.New(v.Type().Elem()).Elem()
		err := decodeInto(item, text)
		v.SetMapIndex(reflect.ValueOf(strings.Join(path, ".")), item)
		return err
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(v.Type()) {
			if key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); key != "" && key == path[0] {
				return set(v.FieldByIndex(field.Index), path[1:], text)
			} else if key != "" {
				names = append(names, key)
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			names = append(names, nameOf(v.Index(i), i))
			if own := strings.Split(names[i], "."); len(own) <= len(path) && slices.Equal(own, path[:len(own)]) {
				return set(v.Index(i), path[len(own):], text)
			}
		}
	}
	if len(names) == 0 {
		return fmt.Errorf("there is no %.40q, nor anything else there", path[0])
	}
	return fmt.Errorf("there is no %.40q; choose from %.400s", path[0], strings.Join(names, ", "))
}

func nameOf(item reflect.Value, index int) string {
	if item.Kind() == reflect.Struct && item.FieldByName("Name").IsValid() {
		return item.FieldByName("Name").String()
	}
	return fmt.Sprint(index)
}

// decodeInto replaces v, by the same rules as hold in a file.
func decodeInto(v reflect.Value, text string) error {
	const name = "value"
	holder := reflect.New(reflect.StructOf([]reflect.StructField{{Name: "Value", Type: v.Type(), Tag: `yaml:"it"`}}))
	f, err := yamlfile.Parse(name, []byte("it: "+text))
	if err == nil {
		err = f.Decode(holder.Interface())
	}
	if err != nil {
		return errors.New(strings.ReplaceAll(err.Error(), name+", line 1: ", ""))
	}
	v.Set(holder.Elem().Field(0))
	return nil
}
