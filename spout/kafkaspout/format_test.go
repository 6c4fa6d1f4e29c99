package kafkaspout_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/connectortest"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/kafkaspout"
)

// The positions are never changed: they stand for what is in users' checkpoints.
func TestStoredPositionsResume(t *testing.T) {
	r := newRig(t, 2)
	r.produce(0, 10)
	got := connectortest.ReadFrom(t, kafkaspout.New(r.config), spout.Positions{"numbers/0": 4, "numbers/1": 2}, 4)
	assert.Equal(t, []int{5, 7, 8, 9}, sorted(got))
}
