package topology

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/operator"
	"github.com/gale-stream/gale/internal/engine/source"
	"github.com/gale-stream/gale/internal/spec"
)

// Reply sends each tuple of answers to the caller of the request that it derives from. It adds a sink, whose
// name is the port's with "-answers".
//
// It makes the spout of the requests a live one, which must embed a connector.Port. service.AddPort and
// natsspout.AddPort call it for you.
func Reply[Req, Resp any](requests Stream[Req], answers Stream[Resp]) {
	b, port := requests.b, requests.from
	if port == nil {
		return
	}
	if !takesRequests[Req, Resp](port) {
		b.fault(InvalidWiring, port.Name, fmt.Sprintf("it takes no requests that have answers of type %v", reflect.TypeFor[Resp]()),
			"use service.AddPort, or embed a connector.Port of these types in a spout that has no Resume method")
		return
	}
	port.Source.Port, port.Source.Live = true, true
	if answers.b != b || !b.descends(answers.from, answers.output, port) {
		b.fault(InvalidWiring, port.Name, "its answers do not derive from its requests", "return the stream of a bolt that reads the requests, and is not Detached")
		return
	}
	n := b.add("", spec.Sink)
	n.Name, n.Parallelism, n.Needs.Movable = port.Name+"-answers", answers.Parallelism(), true
	n.Calls.HangAfter, n.Calls.Length = defaultHangAfter, time.Microsecond
	n.Inputs, n.inputs = b.connect(answers.Shuffle().feeds, n.Name)
	n.part = &operator.Answers[Resp]{Port: port.Name, Codec: answers.codec}
}

func takesRequests[Req, Resp any](n *node) (ok bool) {
	if part, isSpout := n.part.(*source.Spout[Req]); isSpout && !n.Source.Resumes {
		_ = guard.Call(func() error {
			_, ok = part.New().(interface{ TakesRequests(Req, Resp) })
			return nil
		}) // after a panic, it takes none
	}
	return ok
}

// descends reports whether the roots of a spout can reach an output of a component.
func (b *Builder) descends(from *node, output string, spout *node) bool {
	reached := map[string]bool{spout.Name: true}
	carries := func(in spec.Input) bool { return reached[in.From] && in.Output != spec.MissedOutput }
	for _, n := range b.nodes { // each comes after its inputs
		reached[n.Name] = reached[n.Name] || !n.Calls.Detached && slices.ContainsFunc(n.Streams(), carries)
	}
	return carries(spec.Input{From: from.Name, Output: output})
}
