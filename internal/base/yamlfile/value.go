package yamlfile

import "go.yaml.in/yaml/v3"

// Value is a place in a file. One that is absent has the line of what would hold it.
type Value struct {
	file *File
	node *yaml.Node
	line int
}

// Key returns the value of a mapping's key.
func (v Value) Key(name string) Value {
	for _, e := range v.entries() {
		if e.key == name {
			return e.Value
		}
	}
	return Value{v.file, nil, v.line}
}

// Index returns an item of a list.
func (v Value) Index(i int) Value {
	if !v.is(yaml.SequenceNode) || i >= len(v.node.Content) {
		return Value{v.file, nil, v.line}
	}
	return Value{v.file, resolve(v.node.Content[i]), v.node.Content[i].Line}
}

// Present reports whether the file has the value.
func (v Value) Present() bool { return v.node != nil }

// Text returns a scalar as it was written, and "" for anything else.
func (v Value) Text() string {
	if !v.is(yaml.ScalarNode) {
		return ""
	}
	return v.node.Value
}

// Errorf returns an error that begins with the file's name and the value's line.
func (v Value) Errorf(format string, args ...any) error {
	return v.file.errorf(v.line, format, args...)
}

func (v Value) is(kind yaml.Kind) bool { return v.node != nil && v.node.Kind == kind }

type entry struct {
	key string
	Value
	// merged is set if it comes from a << key.
	merged bool
}

// entries returns a mapping's own entries, and then those that it merges in.
func (v Value) entries() (entries []entry) {
	if !v.is(yaml.MappingNode) {
		return nil
	}
	var merged []entry
	for pair := v.node.Content; len(pair) >= 2; pair = pair[2:] {
		key, value := resolve(pair[0]), Value{v.file, resolve(pair[1]), pair[0].Line}
		if key.ShortTag() != "!!merge" || value.is(yaml.ScalarNode) {
			entries = append(entries, entry{key: key.Value, Value: value})
			continue
		}
		merged = append(merged, value.entries()...)
		for i := 0; value.Index(i).Present(); i++ {
			merged = append(merged, value.Index(i).entries()...)
		}
	}
	for _, e := range merged {
		entries = append(entries, entry{e.key, e.Value, true})
	}
	return entries
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }
