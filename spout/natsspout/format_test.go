package natsspout_test

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/natsspout"
)

// The position is never changed: it stands for what is in users' checkpoints.
func TestStoredPositionsResume(t *testing.T) {
	r := newRig(t, jetstream.LimitsPolicy)
	r.publish(1, 10) // so each number is its own sequence
	assert.Equal(t, []int{7, 8, 9}, connectors.ReadFrom(t, natsspout.JetStream(r.config), spout.Positions{"numbers": 7}, 3))
}

// Neither are these: the partitions of shares, and which messages each has.
func TestStoredPositionsOfSeveralTasksResume(t *testing.T) {
	r := newRig(t, jetstream.LimitsPolicy)
	r.publish(1, 10)
	from := spout.Positions{"numbers-gale-1of2-unordered": 7, "numbers-gale-2of2-unordered": 4}
	assert.Equal(t, []int{5, 7, 8, 9}, connectors.ReadFrom(t, natsspout.JetStream(r.config), from, 4))
}
