package trace

import (
	"errors"
	"fmt"
	"unicode/utf8"
)

// The most bytes in a root's id, and in either header of a W3C trace context.
const (
	MaxID     = 256
	MaxHeader = 512
)

// Label is what a spout or a caller says about a root, so that it can be found again. It is plain data.
type Label struct {
	ID     string `json:"id,omitempty"`
	Follow bool   `json:"follow,omitempty"`
	// TraceParent and TraceState name the caller's span. Only a tracer reads them.
	TraceParent string `json:"traceparent,omitempty"`
	TraceState  string `json:"tracestate,omitempty"`
}

// CheckID returns why some text cannot be a root's id, or nil. Empty text stands for no id.
func CheckID(id string) error {
	switch {
	case len(id) > MaxID:
		return fmt.Errorf("the id has %d bytes; the limit is %d", len(id), MaxID)
	case !utf8.ValidString(id):
		return errors.New("the id is not text in UTF-8")
	}
	return nil
}

// Header returns the value of a W3C header, or nothing if that is over the limit.
func Header(value string) string {
	if len(value) > MaxHeader {
		return ""
	}
	return value
}

// SpanContext is tracing.SpanContext, which a pure package cannot import.
type SpanContext struct {
	TraceID [16]byte
	SpanID  [8]byte
	Flags   byte
	State   string
}
