package appcmd

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/forking"
	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/spec"
)

// graph is a topology's fork graph, with the times that follow from its declared lengths.
type graph struct {
	Name  string      `json:"name"`
	Nodes []graphNode `json:"nodes"`

	spec *spec.Spec
}

type graphNode struct {
	Name string `json:"name"`
	// Kind is that of a component, or "merge" for where a gate's branches end.
	Kind  string       `json:"kind"`
	Tasks int          `json:"tasks"`
	Fork  forking.Fork `json:"fork"`
	Next  []graphEdge  `json:"next"`
	// Length and Delay are 0 where no declared length bears on them.
	Length time.Duration `json:"length_ns"`
	Delay  time.Duration `json:"delay_ns"`
	Budget time.Duration `json:"budget_ns"`
	// Assumed marks a bolt that declares no length.
	Assumed bool `json:"assumed"`
}

type graphEdge struct {
	To       string        `json:"to"`
	Output   string        `json:"output,omitempty"`
	Grouping spec.Grouping `json:"grouping"`
	// Detached tuples inherit no deadline.
	Detached bool `json:"detached,omitempty"`
}

func newGraph(s *spec.Spec) graph {
	forks, leases := s.Forks(), s.NewDeadlineBolt().Leases()
	declared := slices.ContainsFunc(forks.Nodes, func(n forking.Node) bool { return n.Length > 0 })
	g := graph{Name: s.Name, spec: s}
	for i, n := range forks.Nodes {
		node := graphNode{Name: n.Name, Kind: "merge", Fork: n.Fork, Next: []graphEdge{}}
		if i < len(s.Components) {
			node.Kind, node.Tasks = string(s.Components[i].Kind), s.Components[i].Parallelism
		}
		if declared {
			node.Length, node.Delay = leases[i].Length, leases[i].Delay
		}
		if !n.Passive {
			node.Budget, node.Assumed = leases[i].Usual, n.Length == 0
		}
		g.Nodes = append(g.Nodes, node)
	}
	for i, e := range s.Edges() {
		edge := forks.Edges[i]
		from := &g.Nodes[edge.From]
		from.Next = append(from.Next, graphEdge{To: forks.Nodes[edge.To].Name, Output: e.Output, Grouping: e.Grouping, Detached: edge.Detached})
	}
	return g
}

// graphFormats holds the ways to print a graph, by name.
var graphFormats = map[string]func(graph, io.Writer) error{
	"text": graph.writeText,
	"dot":  graph.writeDot,
	"json": func(g graph, w io.Writer) error { return table.WriteJSON(w, g) },
}

func (g graph) writeText(w io.Writer) error {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s, %s budgets, %s timing\n", g.Name, table.Counted(uint64(g.spec.Workers), "worker"), g.spec.Budgets, g.spec.Timing)
	for i := range g.spec.Components {
		if c := &g.spec.Components[i]; c.Kind == spec.Spout {
			fmt.Fprintf(&b, "%s: %s\n", c.Name, describeSource(c.Source))
		}
	}
	type row = graphNode
	b.WriteString("\n" + table.Format(g.Nodes,
		table.Column[row]{Title: "Component", Left: true, Cell: func(n row) string { return n.Name }},
		table.Column[row]{Title: "Kind", Left: true, Cell: func(n row) string { return n.Kind }},
		table.CountColumn("Tasks", func(n row) uint64 { return uint64(n.Tasks) }),
		table.DurationColumn("Length", func(n row) time.Duration { return n.Length }),
		table.DurationColumn("Delay", func(n row) time.Duration { return n.Delay }),
		table.DurationColumn("Budget", func(n row) time.Duration { return n.Budget }),
		table.Column[row]{Title: "Fork", Left: true, Cell: row.fork},
		table.Column[row]{Title: "Next", Left: true, Cell: row.next},
	))
	var assumed []string
	for _, n := range g.Nodes {
		if n.Assumed && n.Length+n.Budget > 0 {
			assumed = append(assumed, n.Name)
		}
	}
	if len(assumed) > 0 {
		fmt.Fprintf(&b, "\nNo length is declared for %s. Until a run measures them, they count as average.\n", strings.Join(assumed, ", "))
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func describeSource(s spec.Source) string {
	text := "waiting source, "
	if s.Live {
		text = "live source, "
	}
	if s.Deadline > 0 {
		text += "deadline " + table.Duration(s.Deadline)
	} else {
		text += "no deadline"
	}
	if s.Margin > 0 {
		text += ", margin " + table.Duration(s.Margin)
	}
	if s.Guarantee > 0 {
		text += ", guarantee " + table.Percent(s.Guarantee)
	}
	return text
}

func (n graphNode) fork() string {
	if len(n.Next) == 0 {
		return ""
	}
	return string(n.Fork)
}

func (n graphNode) next() string {
	var names []string
	for _, e := range n.Next {
		if e.Detached {
			e.To += " " + e.Output
		}
		names = append(names, e.To)
	}
	return strings.Join(names, ", ")
}

func (g graph) writeDot(w io.Writer) error {
	var b strings.Builder
	fmt.Fprintf(&b, "digraph %s {\n\trankdir=LR\n\tnode [shape=box]\n", dotText(g.Name))
	for _, n := range g.Nodes {
		label := []string{n.Name}
		for _, figure := range []struct {
			name  string
			value time.Duration
		}{{"length", n.Length}, {"delay", n.Delay}, {"budget", n.Budget}} {
			if figure.value > 0 {
				label = append(label, figure.name+" "+table.Duration(figure.value))
			}
		}
		if n.Fork != forking.Serial {
			label = append(label, string(n.Fork)+" fork")
		}
		shape := ""
		if n.Kind != string(spec.Bolt) && n.Kind != string(spec.Sink) {
			shape = ", shape=ellipse"
		}
		fmt.Fprintf(&b, "\t%s [label=%s%s]\n", dotText(n.Name), dotText(label...), shape)
		for _, e := range n.Next {
			style := ""
			if e.Detached {
				style = ", style=dotted"
			} else if n.Fork == forking.Conditional || n.Fork == forking.Quorum {
				style = ", style=dashed"
			}
			label := strings.TrimSpace(e.Output + " " + string(e.Grouping))
			fmt.Fprintf(&b, "\t%s -> %s [label=%s%s]\n", dotText(n.Name), dotText(e.To), dotText(label), style)
		}
	}
	_, err := io.WriteString(w, b.String()+"}\n")
	return err
}

var dotEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// dotText quotes lines of text for Graphviz.
func dotText(lines ...string) string {
	escaped := make([]string, len(lines))
	for i, line := range lines {
		escaped[i] = dotEscaper.Replace(table.Safe(line))
	}
	return `"` + strings.Join(escaped, `\n`) + `"`
}
