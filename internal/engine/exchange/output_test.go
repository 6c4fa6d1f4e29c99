package exchange

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/column"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/wire"
)

func TestABatchTakesOverAStridesValuesUnlessItIsStillRunning(t *testing.T) {
	const calls = 2 * worthTaking
	for _, running := range []bool{false, true} {
		r, _ := shuffler(t, []int{1}, 1, nil)
		values := &column.Of[int]{Values: make([]int, 0, calls)}
		emits := &call.Emits{Values: values, Calls: make([]int32, 0, calls)}
		out := Outlet{routers: []*router{r}}.NewOutput(emits)
		out.BeginStride(calls)
		for i := range calls {
			values.Values, emits.Calls = append(values.Values, i+1), append(emits.Calls, int32(i))
			require.True(t, out.Pin(i))
		}
		first := &values.Values[0]

		var sent Buffer = &out
		if running {
			sent = out.Salvage(calls)
		}
		r.port.BeginSplit(new(wire.Terms), 1, make([]wire.Ticket, calls))
		sent.AssignTokens(0, calls)
		sent.Send()
		out.Reset()

		batched := r.open[0].Values.(*column.Of[int]).Values
		require.Len(t, batched, calls)
		assert.Equal(t, []int{1, calls}, []int{batched[0], batched[calls-1]})
		assert.Equal(t, !running, first == &batched[0], "whether the array has changed hands")
	}
}
