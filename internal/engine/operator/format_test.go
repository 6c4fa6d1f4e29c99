package operator

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/state/stored"
)

// The files in testdata are never rewritten: they stand for what is on users' disks.
func TestStoredResultsOfAShadowedSinkOpen(t *testing.T) {
	for _, format := range []string{"format1", "format2"} {
		data, err := os.ReadFile("testdata/" + format + "/results.cbor")
		require.NoError(t, err)
		var got []storedResult[string]
		require.NoError(t, stored.Decode(data, &got))
		assert.Equal(t, []storedResult[string]{{Value: "a", From: 3, Level: 0.75, Met: format == "format2"}, {Value: "b", From: 4, Level: 1}}, got)
	}
}
