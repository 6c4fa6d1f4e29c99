//go:build unix

package filespout_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/bubble"
)

func (f folder) rename(from, to string) { require.NoError(f.t, os.Rename(f.path(from), f.path(to))) }

func TestARotatedFileIsReadToItsEnd(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		f := folder{t, t.TempDir()}
		f.append("app.log", "first\n")
		reading := f.read(config{Follow: true}, setup{}, "app.log")
		reading.Await(t, 1)
		old := numbered("old", 50_000)
		f.append("app.log", strings.Join(old, "\n")+"\n")
		f.rename("app.log", "app.log.1")
		f.append("app.log", "new\n")
		assert.Equal(t, append(old, "new"), reading.Await(t, len(old)+2)[1:])
		f.append("app.log.1", "late\nunfinished")
		assert.Equal(t, []string{"late", "unfinished"}, reading.Await(t, len(old)+4)[len(old)+2:])
	})
}

func TestARenameWithinThePatternRepeatsNothing(t *testing.T) {
	f := newFolder(t)
	f.append("app.log", "a\n")
	reading := f.read(config{Follow: true}, setup{Spout: tasks(3)}, "app.log*")
	reading.Await(t, 1)
	f.rename("app.log", "app.log.1")
	f.append("app.log", "b\n")
	f.append("app.log.2.zst", "\x28\xb5\x2f\xfd\n")
	reading.Await(t, 2)
	reading.AwaitLog("compressed")
	f.append("app.log.1", "c\n")
	reading.Await(t, 3)
	require.NoError(t, reading.Drain())
	assert.Equal(t, []string{"a", "b", "c"}, reading.Values())
	assert.Len(t, reading.Logged("level=WARN"), 1)
}

func TestAFileThatWasRotatedWhileNothingRanIsFound(t *testing.T) {
	f := newFolder(t)
	saved := setup{State: t.TempDir()}
	f.append("app.log", "name\na\n")
	f.append("unrelated", "name\na\nz\n")
	f.followUntil(saved, "app.log", "a")
	f.append("app.log", "b\n")
	f.rename("app.log", "app.log.1")
	f.append("app.log", "name\nc\n")
	saved.Spout = tasks(2)
	f.followUntil(saved, "app.log", "b", "c")
}

func TestFollowWaitsForFilesAndWholeLinesAndSeesTruncation(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		f := folder{t, t.TempDir()}
		reading := f.read(config{Follow: true}, setup{}, "*.log")
		f.append("a.log", "one\r")
		reading.Await(t, 1)
		f.append("a.log", "\ntw")
		f.append("b.log", "b\n")
		reading.Await(t, 2)
		f.append("a.log", "o\n")
		reading.Await(t, 3)
		f.rewrite("a.log", "one\nand more than before\n")
		assert.Equal(t, []string{"one", "b", "two", "one", "and more than before"}, reading.Await(t, 5))
		reading.AwaitLog("truncated")
	})
}
