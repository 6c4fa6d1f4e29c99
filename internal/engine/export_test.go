package engine

import "github.com/gale-stream/gale/internal/engine/task"

// Part returns the code of a component.
func (p *Program) Part(component string) task.Part { return p.parts[p.spec.Index(component)] }
