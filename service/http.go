package service

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/control/ports"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
)

// TimeoutHeader is the header in which an HTTP caller gives its time limit, as in "80ms".
const TimeoutHeader = connector.TimeoutHeader

// maxBody is the size limit of a request's body.
const maxBody = 1 << 20

// statusGone is what nginx logs for a client that has closed its connection.
const statusGone = 499

// Handler returns a handler that takes a POST of one request in JSON, of up to 1 MiB, and answers in JSON:
//
//	{"value": ..., "outcome": "partial", "level": 0.75}
//
// The deadline is the earlier of the HTTP request's context and its [TimeoutHeader]. A client that disconnects
// cancels the root. A miss has "component", and "fallback" if that gave the value. It never has the reason, which
// may hold a bolt's error or a stack.
//
// The header X-Request-Id gives the root an id, and "Gale-Follow: true" has it followed, unless the context has done
// so with [WithID] or [Follow]. A root whose id is not UTF-8, or too long, runs without one, unless the header asks for
// it to be followed. The root continues the trace in the context, or else that in the header traceparent.
//
// The status is 200 for any answer with a value. Otherwise the body has "error", and the status is 400, 405 or 413 for
// a bad request, 502 if it failed or was rejected, 503 if it was shed or lost or the port is unavailable, and 504
// if it expired.
//
// The handler does not authenticate its callers.
func (p *Port[Req, Resp]) Handler() http.Handler { return http.HandlerFunc(p.serveHTTP) }

// response is the body of every HTTP response.
type response struct {
	Value     json.RawMessage  `json:"value,omitempty"`
	Outcome   *outcome.Outcome `json:"outcome,omitempty"`
	Level     *float64         `json:"level,omitempty"`
	Component string           `json:"component,omitempty"`
	Fallback  bool             `json:"fallback,omitempty"`
	Error     string           `json:"error,omitempty"`
}

func (p *Port[Req, Resp]) serveHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		respond(w, http.StatusMethodNotAllowed, response{Error: "send the request with POST"})
		return
	}
	limit, err := connector.ParseTimeout(r.Header.Get(TimeoutHeader))
	ctx, labelErr := labelled(r)
	if err := errors.Join(err, labelErr); err != nil {
		respond(w, http.StatusBadRequest, response{Error: err.Error()})
		return
	}
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	var request Req
	if status, err := readJSON(w, r, &request); err != nil {
		respond(w, status, response{Error: err.Error()})
		return
	}
	a, err := p.Ask(ctx, request)
	body := response{Outcome: &a.Outcome, Level: &a.Level, Component: a.Component, Fallback: a.Fallback}
	status := http.StatusOK
	if err != nil {
		status = describeError(err, &body)
	} else if guard.Call(func() (err error) { body.Value, err = json.Marshal(&a.Value); return err }) != nil {
		status, body = http.StatusInternalServerError, response{Error: "the answer cannot be written as JSON"}
	}
	respond(w, status, body)
}

// labelled returns a request's context, with the label that its headers give. An id in the context comes first.
func labelled(r *http.Request) (context.Context, error) {
	var t spout.Timing
	own := call.LabelIn(r.Context())
	err := connector.ReadLabels(&t, func(name string) string {
		if name == connector.RequestIDHeader && own.ID != "" {
			return own.ID
		}
		return r.Header.Get(name)
	})
	t.Follow = t.Follow || own.Follow
	return call.WithLabel(r.Context(), (*call.Timing)(&t).Label()), err
}

// readJSON decodes a request's body. It returns the status that goes with its error.
func readJSON(w http.ResponseWriter, r *http.Request, into any) (status int, err error) {
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return http.StatusRequestEntityTooLarge, fmt.Errorf("the body is over the limit of %d bytes", maxBody)
	}
	if err == nil && guard.Call(func() error { err = json.Unmarshal(data, into); return nil }) != nil {
		return http.StatusInternalServerError, errors.New("decoding the request panicked")
	}
	if err != nil {
		return http.StatusBadRequest, fmt.Errorf("the body is not a request in JSON: %w", err)
	}
	return http.StatusOK, nil
}

// describeError puts what a caller may know of an error of Ask into a body, and returns the status.
func describeError(err error, body *response) (status int) {
	miss, missed := errors.AsType[*MissError](err)
	switch {
	case errors.Is(err, ErrUnavailable):
		*body = response{Error: ErrUnavailable.Error()}
		return http.StatusServiceUnavailable
	case errors.Is(err, ports.ErrTooLarge):
		*body = response{Error: err.Error()}
		return http.StatusRequestEntityTooLarge
	case !missed:
		*body = response{Error: "the request could not be asked"}
		return http.StatusInternalServerError
	}
	body.Error = fmt.Sprintf("request %s at %s", miss.Outcome, miss.Component)
	if miss.cancelled {
		return statusGone
	}
	return connector.Status(miss.Outcome)
}

func respond(w http.ResponseWriter, status int, body response) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
}
