package topology

import (
	"slices"

	"github.com/gale-stream/gale/internal/spec"
)

// FinalsOutput is the name of a side output by which a [Windowed] bolt declares that its main output revises itself:
// a result there may replace an earlier one. The side output has only the final results.
const FinalsOutput = "finals"

// Finals returns the [FinalsOutput] of the stream's bolt if this stream has that bolt's revisions, and else s itself.
func (s Stream[T]) Finals() Stream[T] { return Stream[T]{finals(s.stream), s.codec} }

//go:noinline
func finals(s stream) stream {
	if n := s.from; n != nil && revisedBy(s) == n.Name {
		s.b.checkOutputType(n, FinalsOutput, n.outputTypes[s.output])
		s.output = FinalsOutput
	}
	return s
}

// RevisedBy returns the name of a bolt whose revisions reach the stream, through any bolts but [Windowed] ones. It
// returns "" if there is none. A bolt that adds tuples up should refuse such a stream. See [FinalsOutput].
func (s Stream[T]) RevisedBy() string { return revisedBy(s.stream) }

//go:noinline
func revisedBy(s stream) string {
	if s.from == nil {
		return ""
	}
	return s.b.reviser(s.from.Name, s.output, map[string]bool{})
}

func (b *Builder) reviser(name, output string, visited map[string]bool) string {
	i := slices.IndexFunc(b.nodes, func(n *node) bool { return n.Name == name })
	switch {
	case i < 0 || visited[name]:
		return ""
	case b.nodes[i].Calls.Window == "" || b.nodes[i].Calls.Shaped:
		visited[name] = true
		return b.firstReviser(b.nodes[i].Streams(), visited)
	case output == spec.MainOutput && b.nodes[i].outputTypes[FinalsOutput] != nil:
		return name
	}
	return ""
}

func (b *Builder) firstReviser(inputs []spec.Input, visited map[string]bool) string {
	for _, in := range inputs {
		if name := b.reviser(in.From, in.Output, visited); name != "" {
			return name
		}
	}
	return ""
}
