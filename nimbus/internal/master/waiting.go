package master

import (
	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control"
)

// takeWaiting returns the messages that wait now, in order, without the repeats of a request. A client repeats its request
// until it is answered, so a leader that served each repeat would fall further behind the slower it was.
func takeWaiting(messages <-chan *nats.Msg) (taken []*nats.Msg) {
	type request struct{ subject, reply, data string }
	seen := map[request]bool{}
	for range len(messages) {
		msg := <-messages
		if control.IsRequest(msg.Subject) {
			r := request{msg.Subject, msg.Reply, string(msg.Data)}
			if seen[r] {
				continue
			}
			seen[r] = true
		}
		taken = append(taken, msg)
	}
	return taken
}
