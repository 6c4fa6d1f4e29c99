//go:build unix

package filespout_test

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/connectortest"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/filespout"
)

// The positions are never changed: they stand for what is in users' checkpoints.
func TestStoredPositionsResume(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("in.csv", []byte("name\n\na0\na1\na2\na3\n"), 0o600))
	c := config{Paths: []string{"./in.csv"}, Header: 1, Decode: filespout.Text}
	from := spout.Positions{"in.csv#f095e781a7125e70.0": 7, "in.csv#f095e781a7125e70.1": 5}
	assert.Equal(t, []string{"a2", "a3"}, connectortest.ReadFrom(t, filespout.New(c), from, 2))

	info, err := os.Stat("in.csv")
	require.NoError(t, err)
	c.Follow = true
	from = spout.Positions{fmt.Sprintf("inode-%d#f095e781a7125e70.0", info.Sys().(*syscall.Stat_t).Ino): 6}
	assert.Equal(t, []string{"a3"}, connectortest.ReadFrom(t, filespout.New(c), from, 1))
}
