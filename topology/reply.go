package topology

import (
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/operator"
	"github.com/gale-stream/gale/internal/engine/source"
	"github.com/gale-stream/gale/internal/spec"
)

// Reply sends each tuple of answers to the caller of the request that it derives from. It adds a sink, whose
// name is the port's with "-answers".
//
// It is for the functions that add a port on your behalf, service.AddPort and natsspout.AddPort. The spouts of
// those are the only ones that take requests.
func Reply[Req, Resp any](requests Stream[Req], answers Stream[Resp]) {
	b, port := requests.b, requests.from
	if port == nil {
		return
	}
	if !takesRequests[Req](port) {
		b.fault(InvalidWiring, port.Name, "it takes no requests, or is answered already", "use service.AddPort")
		return
	}
	port.Source.Port, port.Source.Live = true, true
	if port.Source.Margin > 0 && port.Source.Deadline == 0 {
		port.Source.Deadline = spec.LongestRequest
	}
	if answers.b != b || !b.descends(answers.from, answers.output, port) {
		b.fault(InvalidWiring, port.Name, "its answers do not derive from its requests", "return the stream of a bolt that reads the requests, and is not Detached")
		return
	}
	n := b.add("", spec.Sink)
	n.Name, n.Parallelism, n.Needs.Movable = port.Name+"-answers", answers.Parallelism(), true
	n.Calls.HangAfter, n.Calls.Length = defaultHangAfter, time.Microsecond
	n.Inputs, n.inputs = answers.Shuffle().connect(b, n.Name)
	n.part = &operator.Answers[Resp]{Port: port.Name, Codec: answers.codec}
}

func takesRequests[Req any](n *node) (ok bool) {
	if part, isSpout := n.part.(*source.Spout[Req]); isSpout && !n.Source.Port {
		_ = guard.Call(func() error { _, ok = part.New().(call.Port); return nil }) // no port's constructor panics
	}
	return ok
}

// descends reports whether the roots of a spout can reach an output of a component.
func (b *Builder) descends(from *node, output string, spout *node) bool {
	reached := map[string]bool{spout.Name: true}
	carries := func(in spec.Input) bool { return reached[in.From] && in.Output != spec.MissedOutput }
	for _, n := range b.nodes { // each comes after its inputs
		reached[n.Name] = reached[n.Name] || !n.Calls.Detached && slices.ContainsFunc(n.Inputs, carries)
	}
	return carries(spec.Input{From: from.Name, Output: output})
}
