package filespout_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/bubble"
	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/spout/filespout"
	"github.com/gale-stream/gale/topology"
)

type (
	setup  = connectors.Setup
	config = filespout.Config[string]
)

type folder struct {
	t   *testing.T
	dir string
}

func newFolder(t *testing.T) folder {
	t.Parallel()
	return folder{t, t.TempDir()}
}

func (f folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f folder) put(name, text string, flag int) {
	file, err := os.OpenFile(f.path(name), os.O_WRONLY|os.O_CREATE|flag, 0o600)
	require.NoError(f.t, err)
	_, err = file.WriteString(text)
	require.NoError(f.t, err)
	require.NoError(f.t, file.Close())
}

func (f folder) append(name, text string)  { f.put(name, text, os.O_APPEND) }
func (f folder) rewrite(name, text string) { f.put(name, text, os.O_TRUNC) }

func (f folder) read(c config, s setup, names ...string) *connectors.Reading[string] {
	for _, name := range names {
		c.Paths = append(c.Paths, f.path(name))
	}
	c.Decode = filespout.Text
	return connectors.Read(f.t, filespout.New(c), s)
}

func (f folder) readToEnd(c config, s setup, names ...string) []string {
	f.t.Helper()
	reading := f.read(c, s, names...)
	require.NoError(f.t, reading.Wait())
	return reading.Values()
}

func numbered(prefix string, n int) (lines []string) {
	for i := range n {
		lines = append(lines, fmt.Sprint(prefix, i))
	}
	return lines
}

func zipped(t require.TestingT, text string) string {
	var b strings.Builder
	z, err := gzip.NewWriterLevel(&b, gzip.BestSpeed)
	require.NoError(t, err)
	_, err = io.WriteString(z, text)
	require.NoError(t, errors.Join(err, z.Close()))
	return b.String()
}

func tasks(n int) []topology.SpoutOption { return []topology.SpoutOption{topology.Parallelism(n)} }

func TestFilesAreReadInTurnAndOnce(t *testing.T) {
	f := newFolder(t)
	long := numbered("b", 20_000)
	f.append("a.csv", "\ufeffname\r\na0\r\n\r\n  \r\na1")
	f.append("b.csv", "name\n"+strings.Join(long, "\n")+"\n")
	f.append("empty.csv", "")
	f.append("[c].txt", "name\nc0\n")
	require.NoError(t, os.Mkdir(f.path("folder.csv"), 0o700))
	want := append([]string{"c0", "a0", "a1"}, long...)
	assert.Equal(t, want, f.readToEnd(config{Header: 1}, setup{}, "[c].txt", "*.csv", "a.csv"))
	shared := f.readToEnd(config{Header: 1}, setup{Spout: tasks(3)}, "[c].txt", "*.csv", "a.csv")
	assert.Len(t, shared, len(want))
	assert.Subset(t, shared, []string{"a0", "b0", "c0"})
}

func TestBadLinesGoToDeadLettersWithTheirPlace(t *testing.T) {
	f := newFolder(t)
	f.append("in", "1\n\n{\n"+strings.Repeat("2", 200_000)+"\n3\n")
	var dead localrun.List[string]
	reading := connectors.Read(t, filespout.New(filespout.Config[int]{
		Paths: []string{f.path("in")}, MaxLine: 4,
		DeadLetter: func(l filespout.Line, cause error) {
			dead.Add(fmt.Sprintf("%s:%d: %s: %v", filepath.Base(l.Path), l.Number, l.Text, cause))
		},
	}), setup{})
	require.NoError(t, reading.Wait())
	assert.Equal(t, []int{1, 3}, reading.Values())
	assert.Equal(t, []string{"in:3: {: unexpected end of JSON input", "in:4: 2222: the line is longer than MaxLine, 4 bytes"}, dead.Values())
	assert.EqualValues(t, 2, reading.Connector().Counters["dead_letters"])
}

func TestWhatCannotBeReadIsRefused(t *testing.T) {
	f := newFolder(t)
	f.append("in.gz", "\x1f\x8b\x08")
	for name, want := range map[string]string{"missing": "no file matches", "": "not a regular file", "in.gz": "in.gz: the gzip data is cut off", "[": "syntax error in pattern"} {
		assert.ErrorContains(t, f.read(config{}, setup{}, name).Wait(), want)
	}
	assert.ErrorContains(t, f.read(config{}, setup{}).Wait(), "set Paths")
}

// followUntil runs the spout until it has emitted some lines, and checks that they are all.
func (f folder) followUntil(s setup, pattern string, want ...string) {
	f.t.Helper()
	reading := f.read(config{Follow: true, Header: 1}, s, pattern)
	reading.Await(f.t, len(want))
	require.NoError(f.t, reading.Drain())
	assert.ElementsMatch(f.t, want, reading.Values())
}

func TestAPositionIsOnlyAppliedToItsOwnText(t *testing.T) { bubble.Test(t, testRewrites) }

func testRewrites(t *testing.T) {
	f := folder{t, t.TempDir()}
	saved := setup{State: t.TempDir()}
	f.append("in", "name\na\nb\nhalf")
	f.followUntil(saved, "in", "a", "b")
	f.append("in", " a line\nc\n")
	f.followUntil(saved, "in", "half a line", "c")
	f.rewrite("in", "name\na\n") // shorter, with the same start
	f.followUntil(saved, "in", "a")
	f.append("in", "d\n")
	f.followUntil(saved, "in", "d")
	f.rewrite("in", "name\nw\nx\ny\nz\n") // longer, with another
	f.followUntil(saved, "in", "w", "x", "y", "z")
}

func TestADrainedRunResumesWithAnyNumberOfTasks(t *testing.T) {
	f := newFolder(t)
	want := append(numbered("a", 150_000), numbered("b", 50_000)...)
	f.append("a", strings.Join(want[:150_000], "\n"))
	f.append("b", strings.Join(want[150_000:], "\n"))
	state := t.TempDir()
	reached, hold := make(chan struct{}), make(chan struct{})
	first := connectors.Read(t, filespout.New(config{Paths: []string{f.path("*")}, Decode: func(l filespout.Line) (string, error) {
		if string(l.Text) == "a1000" {
			close(reached)
			<-hold
		}
		return string(l.Text), nil
	}}), setup{State: state})
	<-reached
	close(hold)
	require.NoError(t, first.Drain())
	seen := map[string]int{}
	for _, line := range append(first.Values(), f.readToEnd(config{}, setup{State: state, Spout: tasks(2)}, "*")...) {
		seen[line]++
		require.Equal(t, 1, seen[line], line)
	}
	assert.Equal(t, len(want), len(seen)) //nolint:testifylint // Len would print them all.
}

func TestARunThatEndedGoesOnWithWhatWasAdded(t *testing.T) {
	f := newFolder(t)
	saved := setup{State: t.TempDir()}
	f.append("1", "a\n")
	assert.Equal(t, []string{"a"}, f.readToEnd(config{}, saved, "*"))
	f.append("1", "b\n")
	f.append("2", "a\n")
	assert.Equal(t, []string{"b", "a"}, f.readToEnd(config{}, saved, "*"))
	assert.Empty(t, f.readToEnd(config{}, saved, "*"))
}
