package codec

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"regexp"

	"github.com/cespare/xxhash/v2"
)

// version changes with the encoding.
const version = 2

// maxName is the most characters in a type's short name.
const maxName = 64

// importPath matches what precedes a package's name in the arguments of a generic type.
var importPath = regexp.MustCompile(`[\w.~/-]+/`)

func shapeOf(t reflect.Type, structure []byte) string {
	// The version is in the machine's byte order, so the hash covers that too.
	preamble := binary.NativeEndian.AppendUint16(nil, version)
	return fmt.Sprintf("%s#%016x", shortName(t), xxhash.Sum64(append(preamble, structure...)))
}

func shortName(t reflect.Type) string {
	name := []rune(importPath.ReplaceAllString(t.String(), ""))
	if len(name) > maxName {
		return string(name[:maxName-3]) + "..."
	}
	return string(name)
}

// rootName returns the start of the paths to t's parts.
func rootName(t reflect.Type) string {
	if t.Kind() == reflect.Pointer && t.Name() == "" {
		return rootName(t.Elem())
	}
	if t.Name() == "" {
		return "value"
	}
	return importPath.ReplaceAllString(t.Name(), "")
}
