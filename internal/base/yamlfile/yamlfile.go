// Package yamlfile reads the YAML files that users write, and reports each mistake with its line.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits of a file.
const (
	MaxBytes = 4 << 20
	// MaxValues counts what an alias stands for each time that it is used.
	MaxValues = 1 << 20
	maxDepth  = 64
)

// File is one YAML document whose syntax is sound.
type File struct {
	name string
	root Value
}

// Read parses the file at path.
func Read(path string) (*File, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer in.Close() //nolint:errcheck // It was only read.
	data, err := io.ReadAll(io.LimitReader(in, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse parses UTF-8, or UTF-16 with a byte order mark. Errors begin with name.
func Parse(name string, data []byte) (*File, error) {
	f := &File{name: name}
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, MaxBytes>>20)
	}
	text, err := f.text(data)
	if err != nil {
		return nil, err
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, f.syntaxError(err, text)
		}
		if root := document.Content[0]; !isNull(root) {
			if f.root.node != nil {
				return nil, f.errorf(root.Line, "a second document begins here, and a file holds only one")
			}
			f.root = Value{f, root, root.Line}
		}
	}
	if f.root.node == nil {
		return nil, fmt.Errorf("%s is empty", name)
	}
	budget := MaxValues
	if err := f.measure(f.root.node, 0, &budget); err != nil {
		return nil, err
	}
	return f, nil
}

// text returns data as UTF-8 with Unix line ends and ordinary spaces.
func (f *File) text(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(encoding.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.name, err)
	}
	text = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ").Replace(string(text)))
	for i, line := range bytes.Split(text, []byte("\n")) {
		if !utf8.Valid(line) || bytes.ContainsFunc(line, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
			return nil, f.errorf(i+1, "this is not UTF-8 text; save the file as UTF-8")
		}
	}
	return text, nil
}

var (
	syntaxMessage = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)'`)
	codeFence     = regexp.MustCompile("(?m)^```")
	tabIndent     = regexp.MustCompile(`(?m)^ *\t\s*[^#\s]`)
)

// syntaxError rewords the library's error, which lacks a line if that is the first.
func (f *File) syntaxError(err error, text []byte) error {
	lineOf := func(offset int) int { return 1 + bytes.Count(text[:max(offset, 0)], []byte("\n")) }
	parts := syntaxMessage.FindStringSubmatch(err.Error())
	if parts == nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	line, _ := strconv.Atoi(parts[1])
	if anchor := unknownAnchor.FindStringSubmatch(parts[2]); anchor != nil {
		line = lineOf(bytes.Index(text, []byte("*"+anchor[1])))
	}
	if tab := tabIndent.FindIndex(text); tab != nil && (lineOf(tab[0]) == max(line, 1) || strings.Contains(parts[2], "tab character")) {
		return f.errorf(lineOf(tab[0]), "this line is indented with a tab; YAML needs spaces")
	}
	if fence := codeFence.FindIndex(text); fence != nil && lineOf(fence[0]) == max(line, 1) {
		return f.errorf(max(line, 1), "this line is a code fence of Markdown; take it out")
	}
	return f.errorf(max(line, 1), "not valid YAML: %s", parts[2])
}

// measure stops aliases that multiply, or that hold themselves.
func (f *File) measure(n *yaml.Node, depth int, budget *int) error {
	if *budget--; *budget < 0 {
		return f.errorf(n.Line, "with its aliases written out, the file passes the limit of %d values", MaxValues)
	}
	if depth > maxDepth {
		return f.errorf(n.Line, "values are nested deeper than the limit of %d", maxDepth)
	}
	for _, child := range resolve(n).Content {
		if err := f.measure(child, depth+1, budget); err != nil {
			return err
		}
	}
	return nil
}

// Decode fills the struct that into points to, by its fields' yaml tags. A field whose key is
// absent keeps what it held. It reports, each with its line, unknown and repeated keys, keys with no
// value, values of the wrong kind, and numbers that are not finite.
func (f *File) Decode(into any) error {
	var d decoder
	d.decode(f.root, "the file", reflect.ValueOf(into).Elem())
	return d.mistakes.Err()
}

// Key returns the value of a top-level key.
func (f *File) Key(name string) Value { return f.root.Key(name) }

func (f *File) errorf(line int, format string, args ...any) error {
	return fmt.Errorf("%s, line %d: %w", f.name, line, fmt.Errorf(format, args...))
}
