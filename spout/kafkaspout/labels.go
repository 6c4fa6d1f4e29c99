package kafkaspout

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/tracing"
)

// timing returns a record's arrival, and the labels in its headers.
func timing(r *kgo.Record) spout.Timing {
	t := spout.Timing{Arrival: r.Timestamp}
	if len(r.Headers) == 0 {
		return t
	}
	untraced := tracing.Current() == nil
	_ = connector.ReadLabels(&t, func(name string) string { // a record with a bad id runs without it
		if untraced && (name == "traceparent" || name == "tracestate") {
			return "" // which spares their copies
		}
		return header(r, name)
	})
	return t
}

// header returns the last value of that name, in any case, since a client that forwards a record appends its own.
func header(r *kgo.Record, name string) string {
	var last []byte
	for _, h := range r.Headers {
		if strings.EqualFold(h.Key, name) {
			last = h.Value
		}
	}
	return string(last)
}
