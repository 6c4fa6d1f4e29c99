package source

import "github.com/gale-stream/gale/internal/engine/graph"

// tasksOf returns how many tasks some components have.
func tasksOf(components []*graph.Component) (tasks int) {
	for _, c := range components {
		tasks += c.Parallelism
	}
	return tasks
}
