package atomicfile_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/atomicfile"
)

func TestAFailedWriteLeavesTheOldFileAndNoOther(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "record")
	temp := func() *os.File {
		f, err := os.CreateTemp(dir, "")
		require.NoError(t, err)
		return f
	}
	require.NoError(t, atomicfile.Save(temp(), path, []byte("first")))
	require.NoError(t, atomicfile.Save(temp(), path, []byte("second")))
	require.ErrorIs(t, atomicfile.Finish(temp(), path, assert.AnError), assert.AnError)

	text, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "second", string(text))
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}
