package spec

import "slices"

// LiveFirst reports whether live tuples go ahead of others in every queue. They do where a backlog could be in
// their way: that of a waiting spout, or of a detached bolt. Between the applications of a pool, its policy decides.
func (s *Spec) LiveFirst() bool {
	live := map[string]bool{}
	for i := range s.Components {
		if c := &s.Components[i]; c.Source.Live {
			live[c.Application] = true
		}
	}
	return slices.ContainsFunc(s.Components, func(c Component) bool {
		return live[c.Application] && (c.Kind == Spout && !c.Source.Live || c.Calls.Detached)
	})
}

// Express reports whether some tuples may overtake others, so that each channel has an express lane.
func (s *Spec) Express() bool { return s.Ranked() || s.LiveFirst() }
