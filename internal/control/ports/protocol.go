// Package ports carries requests from callers in other processes to a topology's ports, and the answers back. Nimbus
// has no part in it, so requests are answered while there is no leader.
//
//	gale.ask.TOPOLOGY.PORT.CALLER           a request, to one of the workers that serve the port
//	gale.ask.TOPOLOGY.PORT.CALLER.cancel    to all of them: the caller has given up a request
//	gale.answer.CALLER.TOPOLOGY.NUMBER      the answer, and the reply subject of both messages above
//
// The NATS servers see to it that CALLER is the sender's own id, and TOPOLOGY the worker's own topology. A request may
// have effects, so it is sent again only if a worker has refused it. It and its answer are each a line of JSON, followed by
// an encoded value.
package ports

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
)

// The most bytes in an encoded request, and in its header.
const (
	maxRequest = 1 << 20
	maxHeader  = 1<<10 + 6*(trace.MaxID+2*trace.MaxHeader) // JSON may take six bytes for one
)

// ErrTooLarge is the error of a request that is over the size limit.
var ErrTooLarge = fmt.Errorf("the request is over the limit of %d MiB, once it is encoded", maxRequest>>20)

// Address names a port in a cluster. In a pool, the port's name starts with its application's.
type Address struct{ Topology, Port string }

func (a Address) String() string { return fmt.Sprintf("port %q of topology %q", a.Port, a.Topology) }

// Validate checks that the address is safe in a subject.
func (a Address) Validate() error {
	if !spec.ValidName(a.Topology) {
		return fmt.Errorf("the topology's name %.80q is not allowed; %s", a.Topology, spec.NameRule)
	}
	for _, name := range strings.SplitN(a.Port, ".", 2) {
		if !spec.ValidName(name) {
			return fmt.Errorf("the port's name %.80q is not allowed; %s", a.Port, spec.NameRule)
		}
	}
	return nil
}

// askSubject keeps the port's name in one token, also in a pool, since the rights of a role go by position.
func (a Address) askSubject(caller string) string {
	return "gale.ask." + a.Topology + "." + strings.Replace(a.Port, ".", "/", 1) + "." + caller
}

func (a Address) cancelSubject(caller string) string { return a.askSubject(caller) + ".cancel" }

// answerPrefix is followed by a request's number.
func (a Address) answerPrefix(caller string) string {
	return "gale.answer." + caller + "." + a.Topology + "."
}

// number returns the number in a subject of the caller's answers, and false for any other subject.
func (a Address) number(caller, subject string) (uint64, bool) {
	digits, own := strings.CutPrefix(subject, a.answerPrefix(caller))
	n, err := strconv.ParseUint(digits, 10, 64)
	return n, own && err == nil
}

// request is the header of a request.
type request struct {
	// Describe asks only for the port's types and deadline.
	Describe bool `json:"describe,omitempty"`
	// Within is the time that the request has from its arrival, so the two machines' clocks need not agree.
	Within time.Duration `json:"within_ns,omitempty"`
	// Sent is a reading of the caller's own clock.
	Sent time.Duration `json:"sent_ns"`
	trace.Label
}

// answer is the header of an answer.
type answer struct {
	// Sent is the request's, plus as much of Within as the worker has used. The time since then was spent in transit.
	Sent time.Duration `json:"sent_ns"`
	// Deadline is the port's, or 0. Types is set only if the request was to describe the port.
	Deadline time.Duration `json:"deadline_ns,omitempty"`
	Types    string        `json:"types,omitempty"`

	// Error is set in place of all below. Unavailable says that the port was not taking requests.
	Error       string `json:"error,omitempty"`
	Unavailable bool   `json:"unavailable,omitempty"`

	Outcome   outcome.Outcome `json:"outcome"`
	Level     float64         `json:"level,omitempty"`
	Component string          `json:"component,omitempty"`
	Reason    string          `json:"reason,omitempty"`
	Fallback  bool            `json:"fallback,omitempty"`
}

func encode[H request | answer](header H, value []byte) ([]byte, error) {
	data, err := json.Marshal(header)
	return append(append(data, '\n'), value...), err
}

func decode[H request | answer](data []byte) (header H, value []byte, err error) {
	line, value, _ := bytes.Cut(data, []byte("\n"))
	if err := json.Unmarshal(line, &header); err != nil {
		return header, nil, fmt.Errorf("the message does not start with a line of JSON: %w", err)
	}
	return header, value, nil
}
