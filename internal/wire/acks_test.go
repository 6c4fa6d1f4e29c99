package wire_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
)

func TestRepliesArriveAheadOfAcks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := wire.Acks{Misses: []wire.Miss{{Cause: wire.Cause{Outcome: outcome.Expired, Withdrawn: true}}}}
		for seq, size := range rapid.SliceOf(rapid.SampledFrom([]int{0, 5, wire.Full})).Draw(t, "sizes") {
			sent.Replies = append(sent.Replies, wire.Reply{Seq: uint64(seq), Data: bytes.Repeat([]byte{byte(seq)}, size)})
		}
		add(&sent.Done, headers.Draw(t, "done"))
		var got wire.Acks
		sent.Encode(nil, func(msg []byte) {
			var part wire.Acks
			require.NoError(t, part.Decode(msg))
			got.Replies, got.Misses = append(got.Replies, part.Replies...), append(got.Misses, part.Misses...)
			if part.Done.Len() > 0 {
				require.Len(t, got.Replies, len(sent.Replies))
			}
		})
		require.Equal(t, sent.Replies, got.Replies)
		require.Equal(t, sent.Misses, got.Misses)
	})
}
