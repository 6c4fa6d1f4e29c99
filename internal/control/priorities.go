package control

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gale-stream/gale/internal/spec"
)

// Remap is a change to the values of one priority mapping.
type Remap struct {
	// Spout and Mapping choose the mapping. Either may be empty, if only one mapping with values fits.
	Spout   string `json:"spout,omitempty"`
	Mapping string `json:"mapping,omitempty"`
	// Clear removes all keys. After that the keys in Remove are removed, and then the keys in Set are added.
	Clear  bool           `json:"clear,omitempty"`
	Remove []string       `json:"remove,omitempty"`
	Set    map[string]int `json:"set,omitempty"`
}

// Remap changes a mapping of a topology. Workers follow within moments of its return.
func (c Client) Remap(ctx context.Context, name string, r Remap) (Status, error) {
	return c.change(ctx, name, Change{Action: ActRemap, Remap: r})
}

// Find returns the indexes in s of the spout and the mapping that r chooses.
func (r *Remap) Find(s *spec.Spec) (spout, mapping int, err error) {
	var all, fitting []string
	for i := range s.Components {
		c := &s.Components[i]
		for j, m := range c.Mappings {
			name := fmt.Sprintf("--spout %s --mapping %s", c.Name, m.Name)
			all = append(all, name)
			if (r.Spout == "" || r.Spout == c.Name) && (r.Mapping == m.Name || r.Mapping == "" && m.Kind != spec.Function) {
				spout, mapping, fitting = i, j, append(fitting, name)
			}
		}
	}
	switch {
	case len(all) == 0:
		err = fmt.Errorf("%s has no priority mappings; its program must call topology.Prioritize, if only with no values", s.Name)
	case len(fitting) == 0:
		err = fmt.Errorf("%s has no such mapping with values; it has %s", s.Name, strings.Join(all, ", "))
	case len(fitting) > 1:
		err = fmt.Errorf("%s has several mappings; choose one of %s", s.Name, strings.Join(fitting, ", "))
	}
	return spout, mapping, err
}

// Apply returns a copy of the valid spec s with the change made, or why it cannot be. To remove a
// key that is not there is no error, so a change is safe to repeat.
func (r *Remap) Apply(s spec.Spec) (spec.Spec, error) {
	spout, mapping, err := r.Find(&s)
	if err != nil {
		return s, err
	}
	s.Components = slices.Clone(s.Components)
	c := &s.Components[spout]
	c.Mappings = slices.Clone(c.Mappings)
	m := &c.Mappings[mapping]

	gone := map[string]bool{}
	for _, key := range slices.AppendSeq(slices.Clone(r.Remove), maps.Keys(r.Set)) {
		gone[m.Fold(key)] = true
	}
	values := map[string]int{}
	for key, value := range m.Values {
		if !r.Clear && !gone[m.Fold(key)] {
			values[key] = value
		}
	}
	maps.Copy(values, r.Set)
	m.Values = values
	if len(values) == 0 { // as it is once stored
		m.Values = nil
	}
	if err := m.Validate(); err != nil {
		return s, err
	}
	return s, s.Validate()
}
