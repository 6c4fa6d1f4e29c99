package kafkaspout

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/spout"
)

// timing returns a record's arrival, and the labels in its headers.
func timing(r *kgo.Record) spout.Timing {
	t := spout.Timing{Arrival: r.Timestamp}
	if len(r.Headers) > 0 {
		_ = connector.ReadLabels(&t, func(name string) string { return header(r, name) }) // a record with a bad id runs without it
	}
	return t
}

// header returns the last value of that name, in any case, since a client that forwards a record appends its own.
func header(r *kgo.Record, name string) string {
	for _, h := range slices.Backward(r.Headers) {
		if strings.EqualFold(h.Key, name) {
			return string(h.Value)
		}
	}
	return ""
}
