package checkpoint_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/state/stored"
)

func TestAStoredListStillHasItsPlace(t *testing.T) {
	piece := pieceIn(t, "format2/unsent")
	var rest []string
	require.NoError(t, stored.Decode(piece.Unsent, &rest))
	assert.Equal(t, []string{"c", "d"}, rest)
	assert.EqualValues(t, 2, piece.Replayed)
}
