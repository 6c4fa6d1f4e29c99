package worker

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/observe/trace"
)

func TestATraceIsRedactedAndClipped(t *testing.T) {
	w := worker{redact: strings.NewReplacer("hunter2", "[secret]").Replace}
	s := stats.Snapshot{Traces: []trace.Trace{{Error: "hunter2 is wrong", Contents: strings.Repeat("hunter2", 1000)}}}
	w.clipErrors(&s)
	assert.Equal(t, "[secret] is wrong", s.Traces[0].Error)
	assert.Equal(t, strings.Repeat("[secret]", 128)+"...", s.Traces[0].Contents)
}
