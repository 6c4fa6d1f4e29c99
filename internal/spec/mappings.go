package spec

import (
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/gale-stream/gale/internal/spec/keywords"
)

// The limits of priority mappings.
const (
	// MaxMappings is the most mappings on one spout.
	MaxMappings = 16
	// MaxMappingKeys is the most keywords or field values in one mapping. MaxKeyBytes limits the length of each
	// key, and MaxMappingBytes limits their total length.
	MaxMappingKeys  = 10_000
	MaxKeyBytes     = 256
	MaxMappingBytes = 128 << 10
	// MaxMappedBytes limits the total length of the keys of all mappings in a topology.
	MaxMappedBytes = 512 << 10
	// MaxPriority is the highest priority, and the largest value of a key.
	MaxPriority = 1_000_000_000
)

// MappingKind says how a mapping finds its keys in a tuple.
type MappingKind string

// The kinds of mapping. Package priority describes them.
const (
	Keywords   MappingKind = "keywords"
	WholeWords MappingKind = "words"
	Field      MappingKind = "field"
	Function   MappingKind = "function"
)

// Mapping is the part of a priority mapping that is data, and so can change while a topology runs.
type Mapping struct {
	Name string      `json:"name"`
	Kind MappingKind `json:"kind"`
	// Values holds what each keyword or field value adds to a tuple's priority.
	Values map[string]int `json:"values,omitempty"`
}

// Fold returns a form of key that is the same for keys that the mapping cannot tell apart.
func (m *Mapping) Fold(key string) string {
	if m.Kind == Field {
		return key
	}
	return keywords.Fold(key)
}

// Validate returns the first thing that is wrong with m.
func (m *Mapping) Validate() error {
	switch {
	case !ValidName(m.Name):
		return fmt.Errorf("the mapping's name %.80q is not allowed: %s", m.Name, NameRule)
	case !slices.Contains([]MappingKind{Keywords, WholeWords, Field, Function}, m.Kind):
		return fmt.Errorf("the mapping %s is of the unknown kind %.40q", m.Name, m.Kind)
	case m.Kind == Function && len(m.Values) > 0:
		return fmt.Errorf("the mapping %s is a function, and has no values to set", m.Name)
	case len(m.Values) > MaxMappingKeys:
		return fmt.Errorf("the mapping %s has %d keys, and may have %d", m.Name, len(m.Values), MaxMappingKeys)
	}
	seen, size := map[string]string{}, 0
	for _, key := range slices.Sorted(maps.Keys(m.Values)) {
		size += len(key)
		if size > MaxMappingBytes {
			return fmt.Errorf("the keys of the mapping %s take more than %d KiB", m.Name, MaxMappingBytes>>10)
		}
		if err := m.checkKey(key, seen); err != nil {
			return fmt.Errorf("in the mapping %s, %.80q %w", m.Name, key, err)
		}
	}
	return nil
}

// checkKey returns an error whose text completes a sentence about the key. seen holds the earlier keys, by
// folded form.
func (m *Mapping) checkKey(key string, seen map[string]string) error {
	if len(key) > MaxKeyBytes || !utf8.ValidString(key) {
		return fmt.Errorf("is not UTF-8 of at most %d bytes", MaxKeyBytes)
	}
	folded := m.Fold(key)
	switch twin, ok := seen[folded]; {
	case folded == "" && m.Kind != Field:
		return fmt.Errorf("is blank, which %s cannot be", m.Kind)
	case ok:
		return fmt.Errorf("matches the same texts as %q", twin)
	case m.Values[key] < -MaxPriority || m.Values[key] > MaxPriority:
		return fmt.Errorf("has the value %d, outside %d to %d", m.Values[key], -MaxPriority, MaxPriority)
	}
	seen[folded] = key
	return nil
}

// Ranked reports whether any tuples may have a priority.
func (s *Spec) Ranked() bool {
	return slices.ContainsFunc(s.Components, func(c Component) bool { return len(c.Mappings) > 0 })
}

// Mappings returns each spout's priority mappings, by the spout's name. It leaves out spouts that have none.
func (s *Spec) Mappings() (bySpout map[string][]Mapping) {
	for i := range s.Components {
		if c := &s.Components[i]; len(c.Mappings) > 0 {
			if bySpout == nil {
				bySpout = map[string][]Mapping{}
			}
			bySpout[c.Name] = c.Mappings
		}
	}
	return bySpout
}

func (v *validator) priorities() {
	v.require(InvalidValue, v.spec.Ageing >= 0, "the ageing is not positive", "choose a time above 0")
	size := 0
	for i := range v.spec.Components {
		c := &v.spec.Components[i]
		v.about = c.Name
		v.require(InvalidOption, len(c.Mappings) == 0 || c.Kind == Spout, "only a spout can have priority mappings", "remove them")
		if !v.require(InvalidValue, len(c.Mappings) <= MaxMappings, fmt.Sprintf("it has %d mappings", len(c.Mappings)), fmt.Sprintf("use at most %d", MaxMappings)) {
			continue
		}
		for j, m := range c.Mappings {
			if err := m.Validate(); err != nil {
				kind := InvalidValue
				if !ValidName(m.Name) {
					kind = InvalidName
				}
				v.require(kind, false, err.Error(), "change the mapping")
			}
			v.require(DuplicateName, !slices.ContainsFunc(c.Mappings[:j], func(o Mapping) bool { return o.Name == m.Name }),
				fmt.Sprintf("two mappings are named %.80q", m.Name), "rename one")
			for key := range m.Values {
				size += len(key)
			}
		}
	}
	v.about = ""
	v.require(InvalidValue, size <= MaxMappedBytes, fmt.Sprintf("the keys of all mappings take %d KiB", size>>10), fmt.Sprintf("keep them within %d KiB", MaxMappedBytes>>10))
}
