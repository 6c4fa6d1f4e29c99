package engine

import "github.com/gale-stream/gale/internal/spec"

// Resized returns the same code under the spec s, which must be valid, and may differ from the
// program's only in its name, its workers and its components' parallelism.
func (p *Program) Resized(s spec.Spec) *Program {
	resized := *p
	resized.spec = s
	return &resized
}
