package exchange

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/base/column"
	"github.com/gale-stream/gale/internal/wire"
)

func TestTheBatchThatACallReadsIsKeptThoughOthersHaveBeenPutAhead(t *testing.T) {
	r, _ := shuffler(t, []int{1}, 1, nil)
	in := NewInbox(r.port)
	read, overtaker := newBatch(r.edge, wire.Envelope{}), newBatch(r.edge, wire.Envelope{})
	read.Headers.Under(&wire.Terms{Hard: true, Deadline: 1})
	values := &column.Of[int]{Values: []int{7}}
	read.Headers.Tickets, read.Values = []wire.Ticket{{Token: wire.FullToken}}, values
	read.Next, read.due, r.port.task.Now = 1, 1, 2
	in.ordered.Push(read)
	in.requeue([]Message{overtaker}, 0)

	in.Expire()
	assert.Equal(t, []int{7}, values.Values, "it has been recycled")
}
