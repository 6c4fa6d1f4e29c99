package operator

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/column"
	"github.com/gale-stream/gale/internal/engine/typed"
)

// The files in testdata are never rewritten: they stand for what is on users' disks.
func TestStoredResultsOfAShadowedSinkOpen(t *testing.T) {
	for _, format := range []string{"format1", "format2"} {
		data, err := os.ReadFile("testdata/" + format + "/results.cbor")
		require.NoError(t, err)
		values, verdicts, _, err := typed.ResultsOf[string]().Decode(data, nil)
		require.NoError(t, err)
		assert.Equal(t, []string{"a", "b"}, values.(*column.Of[string]).Values)
		assert.Equal(t, []typed.Verdict{{From: 3, Level: 0.75, Met: format == "format2"}, {From: 4, Level: 1}}, verdicts)
	}
}
