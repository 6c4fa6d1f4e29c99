package roster

import (
	"context"
	"encoding/json"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control/controltest"
	"github.com/gale-stream/gale/internal/testing/bubble"
)

func answer(t *testing.T, conn *nats.Conn, views ...View) {
	_, err := conn.Subscribe(ViewSubject, func(msg *nats.Msg) {
		for _, m := range views {
			data, err := json.Marshal(m)
			assert.NoError(t, err)
			_ = msg.Respond(data) // the test may be over
		}
	})
	require.NoError(t, err)
}

var minority = View{From: "a", Nodes: []Node{
	{Name: "a", Address: "a:1", Voter: true, Up: true},
	{Name: "b", Address: "b:1", Voter: true},
	{Name: "c", Address: "c:1", Voter: true},
	{Name: "d", Address: "d:1"},
}}

func TestErrNamesTheVotersThatAreMissing(t *testing.T) {
	require.ErrorIs(t, minority.Err(), ErrNoQuorum)
	assert.ErrorContains(t, minority.Err(), "it needs 2 of its 3 nodes, and a cannot reach b at b:1 or c at c:1;")
	assert.ErrorContains(t, View{From: "a"}.Err(), "a knows of no leader")
	assert.NoError(t, View{From: "a", Leader: "b"}.Err())
}

func TestErrBlamesNoMissingNodeWhileEnoughAreUp(t *testing.T) {
	majority := View{From: "a", Nodes: slices.Clone(minority.Nodes)}
	majority.Nodes[1].Up = true
	require.ErrorIs(t, majority.Err(), ErrNoQuorum)
	assert.ErrorContains(t, majority.Err(), "a reaches enough nodes, but they have elected no leader")
}

func TestAskPrefersTheLeader(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		conn := controltest.NewNetwork(t).Conn()
		_, err := Ask(t.Context(), conn)
		require.ErrorContains(t, err, "no nimbus node answers")

		leader := View{From: "c", Leader: "c"}
		answer(t, conn, minority, View{From: "b", Leader: "c"}, leader)
		v, err := Ask(t.Context(), conn)
		require.NoError(t, err)
		assert.Equal(t, leader, v)
	})
}

func TestRemoveAsksUntilItIsAnswered(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		conn := controltest.NewNetwork(t).Conn()
		answer(t, conn, View{From: "a", Leader: "a", Nodes: minority.Nodes})
		var tries atomic.Int32
		_, err := conn.Subscribe(RemoveSubject, func(msg *nats.Msg) {
			assert.Equal(t, "b", string(msg.Data))
			if tries.Add(1) == 1 {
				assert.NoError(t, msg.Respond([]byte("garbled")))
			} else {
				assert.NoError(t, msg.Respond([]byte(`{"refusal": "not now"}`)))
			}
		})
		require.NoError(t, err)
		assert.EqualError(t, Remove(t.Context(), conn, "b"), "not now")
		assert.ErrorContains(t, Remove(t.Context(), conn, "x"), `there is no node "x"`)
	})
}

func TestGuardEndsWithTheReason(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		conn := controltest.NewNetwork(t).Conn()
		answer(t, conn, minority)
		ctx, stop := Guard(t.Context(), conn)
		defer stop()
		<-ctx.Done()
		assert.EqualError(t, context.Cause(ctx), minority.Err().Error())
	})
}
