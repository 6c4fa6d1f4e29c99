package spec

import "slices"

// ShowsTuples reports whether every spout shows its tuples. Only then may a key or a value be shown that a bolt has
// met, since it could derive from any spout's.
func (s *Spec) ShowsTuples() bool {
	return !slices.ContainsFunc(s.Components, func(c Component) bool { return c.Kind == Spout && !c.Source.Shown })
}
