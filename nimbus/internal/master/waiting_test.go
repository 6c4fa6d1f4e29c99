package master

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/control"
)

func TestARequestThatWaitsSeveralTimesIsServedOnce(t *testing.T) {
	status := func(reply, data string) *nats.Msg {
		return &nats.Msg{Subject: control.StatusSubject, Reply: reply, Data: []byte(data)}
	}
	first, otherClient, otherQuery := status("a", "p"), status("b", "p"), status("a", "q")
	beacon := &nats.Msg{Subject: control.BeaconSubject}
	messages := make(chan *nats.Msg, 8)
	for _, msg := range []*nats.Msg{first, beacon, status("a", "p"), otherClient, beacon, otherQuery, status("b", "p")} {
		messages <- msg
	}
	assert.Equal(t, []*nats.Msg{first, beacon, otherClient, beacon, otherQuery}, takeWaiting(messages))

	messages <- first
	assert.Len(t, takeWaiting(messages), 1, "its answer may have been lost")
}
