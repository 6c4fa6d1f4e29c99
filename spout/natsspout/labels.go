package natsspout

import (
	"strings"

	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/spout"
)

// timing returns a message's arrival, and the labels in its headers. After an error, the timing is still good
// for a root that has no id.
func (m *Message) timing() (t spout.Timing, err error) {
	t.Arrival = m.Time
	if len(m.Header) > 0 {
		err = connector.ReadLabels(&t, m.header)
	}
	return t, err
}

// header ignores case, which NATS does not: a sender that fills its headers as it does for HTTP writes "Traceparent".
func (m *Message) header(name string) string {
	if value := m.Header.Get(name); value != "" {
		return value
	}
	for key, values := range m.Header {
		if len(values) > 0 && strings.EqualFold(key, name) {
			return values[0]
		}
	}
	return ""
}
