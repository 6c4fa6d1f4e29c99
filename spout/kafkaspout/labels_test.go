package kafkaspout

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestATracesHeadersCostNoAllocationWhileTracingIsOff(t *testing.T) {
	r := &kgo.Record{Headers: []kgo.RecordHeader{
		{Key: "traceparent", Value: []byte("00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01")},
		{Key: "tracestate", Value: []byte("shop=eu")},
	}}
	assert.Zero(t, testing.AllocsPerRun(1000, func() { timing(r) }))
}
