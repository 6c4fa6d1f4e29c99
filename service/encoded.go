package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/wire/codec"
)

// codecs encodes a port's requests and answers for another process. The encoding does not describe itself, so a
// request starts with the shapes of both types. Its methods may run the types' own, under the guard.
type codecs[Req, Resp any] struct {
	request *codec.Codec[Req]
	answer  *codec.Codec[Resp]
	shapes  string
}

const (
	afterShapes = "\x00"
	hashLength  = 16
)

func newCodecs[Req, Resp any]() (c codecs[Req, Resp], err error) {
	var requestErr, answerErr error
	c.request, requestErr = codec.For[Req]()
	c.answer, answerErr = codec.For[Resp]()
	if err := errors.Join(requestErr, answerErr); err != nil {
		return c, err
	}
	request, answer := c.request.Shape(), c.answer.Shape()
	c.shapes = request[len(request)-hashLength:] + answer[len(answer)-hashLength:] + request + " -> " + answer
	return c, nil
}

// Types returns the hashes that end the two shapes, and then the shapes for people to read.
func (c *codecs[Req, Resp]) Types() string { return c.shapes }

// matchTypes compares only the hashes, so that a caller may have its own copy of a type, under any name.
func matchTypes(callers, ports string) error {
	const hashes = 2 * hashLength
	switch {
	case len(callers) < hashes || len(ports) < hashes:
		return errors.New("the caller or the port does not say what its types are; use service.Dial and service.AddPort")
	case callers[:hashes] != ports[:hashes]:
		return fmt.Errorf("the caller's types are %.300q, and the port's are %.300q; their fields must have the same names, types and order",
			callers[hashes:], ports[hashes:])
	}
	return nil
}

func (c *codecs[Req, Resp]) encodeRequest(request Req) (data []byte, err error) {
	defer guard.Recover(&err)
	return c.request.Append([]byte(c.shapes+afterShapes), &request)
}

func (c *codecs[Req, Resp]) decodeRequest(data []byte) (request Req, err error) {
	defer guard.Recover(&err)
	shapes, data, _ := bytes.Cut(data, []byte(afterShapes))
	if err := matchTypes(string(shapes), c.shapes); err != nil {
		return request, err
	}
	err = c.request.Decode(data, &request, nil)
	return request, err
}

// endpoint serves a port to callers in other processes.
type endpoint[Req, Resp any] struct {
	codecs[Req, Resp]
	port *Port[Req, Resp]
}

// newEndpoint returns nil if a type cannot be encoded, which Build reports.
func newEndpoint[Req, Resp any](p *Port[Req, Resp]) call.Endpoint {
	c, err := newCodecs[Req, Resp]()
	if err != nil {
		return nil
	}
	return &endpoint[Req, Resp]{codecs: c, port: p}
}

func (e *endpoint[Req, Resp]) Ask(ctx context.Context, data []byte) (call.Reply, error) {
	request, err := e.decodeRequest(data)
	if err != nil {
		return call.Reply{}, err
	}
	a, err := e.port.askMarked(ctx, request) // for the worker to hide from the caller
	reply := call.Reply{
		Result:   call.Result{Outcome: a.Outcome, Level: a.Level, Component: a.Component, Reason: a.Reason, Cancelled: a.cancelled},
		Fallback: a.Fallback,
	}
	if _, missed := errors.AsType[*MissError](err); missed {
		return reply, nil
	}
	if err == nil {
		err = guard.Call(func() (err error) { reply.Value, err = e.answer.Append(nil, &a.Value); return err })
	}
	return reply, err
}

// remote is the transport to an endpoint, which stands for one in another process.
type remote[Req, Resp any] struct {
	codecs[Req, Resp]
	endpoint call.Endpoint
}

// portAt returns a port whose requests go to an endpoint.
func portAt[Req, Resp any](e call.Endpoint) (*Port[Req, Resp], error) {
	c, err := newCodecs[Req, Resp]()
	if err == nil {
		err = matchTypes(c.shapes, e.Types())
	}
	if err != nil {
		return nil, err
	}
	return &Port[Req, Resp]{transport: &remote[Req, Resp]{codecs: c, endpoint: e}}, nil
}

func (r *remote[Req, Resp]) ask(ctx context.Context, request Req) (Answer[Resp], error) {
	data, err := r.encodeRequest(request)
	if err != nil {
		return Answer[Resp]{}, err
	}
	reply, err := r.endpoint.Ask(ctx, data)
	if err != nil {
		return Answer[Resp]{}, err
	}
	a := answerOf[Resp](reply.Result)
	a.Fallback = reply.Fallback
	if a.Outcome.Finished() || a.Fallback {
		err = guard.Call(func() error { return r.answer.Decode(reply.Value, &a.Value, nil) })
	}
	return a, err
}
