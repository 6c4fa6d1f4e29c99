package exchange

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/wire"
)

func TestTheBatchThatACallReadsIsKeptThoughOthersHaveBeenPutAhead(t *testing.T) {
	r, _ := shuffler(t, []int{1}, 1, nil)
	in := NewInbox[int](r.port)
	read, overtaker := newBatch[int](r.edge, wire.Envelope{}), newBatch[int](r.edge, wire.Envelope{})
	read.Headers.Under(&wire.Terms{Hard: true, Deadline: 1})
	read.Headers.Tickets, read.Values = []wire.Ticket{{Token: wire.FullToken}}, []int{7}
	read.Next, read.due, r.port.task.Now = 1, 1, 2
	in.ordered.Push(read)
	in.requeue([]Message{overtaker}, 0)

	in.Expire()
	assert.Equal(t, []int{7}, read.Values, "it has been recycled")
}
