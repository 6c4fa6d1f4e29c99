//go:build unix

package filespout_test

import (
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/filespout"
)

// The positions are never changed: they stand for what is in users' checkpoints.
func TestStoredPositionsResume(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("in.csv", []byte("name\n\na0\na1\na2\na3\n"), 0o600))
	c := config{Paths: []string{"./in.csv"}, Header: 1, Decode: filespout.Text}
	from := spout.Positions{"in.csv#f095e781a7125e70.0": 7, "in.csv#f095e781a7125e70.1": 5}
	assert.Equal(t, []string{"a2", "a3"}, connectors.ReadFrom(t, filespout.New(c), from, 2))

	info, err := os.Stat("in.csv")
	require.NoError(t, err)
	c.Follow = true
	from = spout.Positions{fmt.Sprintf("inode-%d#f095e781a7125e70.0", info.Sys().(*syscall.Stat_t).Ino): 6}
	assert.Equal(t, []string{"a3"}, connectors.ReadFrom(t, filespout.New(c), from, 1))
}

// Format 1 kept the positions of files that were gone, and never read archives. Now those are read, from there on.
func TestPositionsOfFormat1AreMigrated(t *testing.T) {
	rigged(t, true, "app.log*", func(t *testing.T, f folder, r *rig) {
		f.append("app.log.2.gz", zipped(t, "a0\nold\nolder\n"))
		f.append("app.log.1.gz", zipped(t, "a0\nread\nunread\n"))
		f.append("app.log", "a0\nb\nc\n")
		info, err := os.Stat(f.path("app.log"))
		require.NoError(t, err)
		stem := fmt.Sprintf("inode-%d#f095e781a7125e70.", info.Sys().(*syscall.Stat_t).Ino)
		r.positions = spout.Positions{stem + "0": 4, stem + "1": 3, "inode-1#f095e781a7125e70.0": 3, "inode-2#0123456789abcdef.0": 9}
		f.date("app.log.2.gz", -time.Hour)
		assert.ElementsMatch(t, []string{"unread", "c"}, r.run())
		assert.Len(t, r.positions, 3)

		f.rewrite("app.log", "a0\nx\ny\nz\n")
		assert.Equal(t, []string{"a0", "x", "y", "z"}, r.run(), "the position has been given a check")
		assert.Empty(t, r.missed)
	})
}

// The note is never changed either.
func TestAStoredNoteResumes(t *testing.T) {
	rigged(t, false, "in", func(t *testing.T, f folder, r *rig) {
		const partition = "61102461c061fc1f#f095e781a7125e70.0"
		r.positions[partition] = 4
		r.notes[partition] = "2 mark=19+0/a4a2d6ee3f83e5fd/00000000/40b13031000000000000000000000000000000000000000000000000" +
			` line=2 unread=-1 modified=1798739326021977000 since=0 inode=1 origin="in"`
		f.append("in", "a0\nthe second line\na2\na3\n")
		assert.Equal(t, []string{"a3"}, r.run())
		assert.Empty(t, r.missed)
	})
}
