package topology_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

func TestNeedsAreChecked(t *testing.T) {
	_, err := topology.Build("t", func(b *topology.Builder) {
		topology.AddSpout(b, "numbers", spout.Values(1), topology.Requires("a b"), topology.Memory(-1), topology.PinTo("x.y"))
	})
	for _, want := range []string{`the tag "a b"`, "the memory is -1 bytes", `pinned to "x.y"`} {
		assert.ErrorContains(t, err, want)
	}
}
