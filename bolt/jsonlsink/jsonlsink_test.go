package jsonlsink_test

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt/jsonlsink"
	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func write(t *testing.T, path, text string) {
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

func TestEachTaskAppendsToItsOwnFile(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "0.jsonl"), "unfinished")
	sink := jsonlsink.New(jsonlsink.Config[string]{Path: filepath.Join(dir, "{task}.jsonl"), WithLevel: true})
	require.NoError(t, connectors.Write(t, sink, topology.Parallelism(2)).End("<a>\n", "<a>\n"))
	const line = `{"level":1,"value":"<a>\n"}` + "\n"
	assert.Equal(t, []string{"unfinished\n" + line, line}, []string{read(t, filepath.Join(dir, "0.jsonl")), read(t, filepath.Join(dir, "1.jsonl"))})
}

func TestAnEpochThatIsReleasedAgainIsSkipped(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	sink := jsonlsink.New(jsonlsink.Config[int]{Path: path})
	for _, epoch := range []int{1, 2, 1, 2, 3} {
		require.NoError(t, connectors.Release(t, sink, "w", uint64(epoch), epoch))
	}
	require.NoError(t, os.Rename(path, path+".1"))
	require.NoError(t, connectors.Release(t, sink, "w", 3, 3))
	require.NoError(t, connectors.Release(t, sink, "next", 1, 4))
	assert.Equal(t, []string{"1\n2\n3\n", "4\n"}, []string{read(t, path+".1"), read(t, path)})
}

func TestACheckpointMayHoldTheEpochsOfSeveralWriters(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	sink := jsonlsink.New(jsonlsink.Config[int]{Path: path})
	for range 2 {
		for i, writer := range []string{"first", "second", "first", "third"} {
			require.NoError(t, connectors.Release(t, sink, writer, uint64(i+1), i))
		}
	}
	assert.Equal(t, "0\n1\n2\n3\n", read(t, path))
}

func TestACrashAtAnyByteOfAnEpochLeavesItThereOnce(t *testing.T) {
	const whole = "1\n22\n3\n"
	for size := 2; size <= len(whole); size++ {
		path := filepath.Join(t.TempDir(), "out")
		write(t, path, whole[:size])
		write(t, path+".epoch", `{"version":1,"writer":"w","epoch":2,"done":false,"start":2,"end":7}`)
		require.NoError(t, connectors.Release(t, jsonlsink.New(jsonlsink.Config[int]{Path: path}), "w", 2, 22, 3))
		assert.Equal(t, whole, read(t, path), size)
	}
}

func TestAStoredMarkOfVersion1SkipsTheEpochsOfAllItsWriters(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	write(t, path, "") // as after a rotation, so that only "done" vouches for the last epoch
	write(t, path+".epoch", `{"version":1,"writer":"w","epoch":2,"done":true,"start":2,"end":7,"earlier":[{"writer":"v","epoch":5}]}`)
	sink := jsonlsink.New(jsonlsink.Config[int]{Path: path})
	require.NoError(t, connectors.Release(t, sink, "w", 2, 2))
	require.NoError(t, connectors.Release(t, sink, "v", 5, 5))
	require.NoError(t, connectors.Release(t, sink, "v", 6, 6))
	assert.Equal(t, "6\n", read(t, path))
}

func TestAFolderThatIsGoneForAWhileCostsNoData(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "mount")
	require.NoError(t, os.Mkdir(dir, 0o700))
	path := filepath.Join(dir, "out")
	w := connectors.Write(t, jsonlsink.New(jsonlsink.Config[int]{Path: path}))
	w.Send(1)
	localrun.Eventually(t, "the sink was open", func() bool { return w.Connector().Released > 0 })
	require.NoError(t, os.Rename(dir, dir+".away"))
	w.Send(2)
	w.AwaitLog(connectors.OutageBegins)
	require.NoError(t, os.Rename(dir+".away", dir))
	require.NoError(t, w.End(3))
	assert.Equal(t, "1\n2\n3\n", read(t, path))
}

// choking takes three bytes at a time.
type choking struct{ taken strings.Builder }

func (w *choking) Write(p []byte) (int, error) {
	n, _ := w.taken.Write(p[:min(3, len(p))])
	if n < len(p) {
		return n, errors.New("no room")
	}
	return n, nil
}

func TestAWriterGetsEachByteOnceAndNoNaN(t *testing.T) {
	var w choking
	var dead localrun.List[float64]
	sink := jsonlsink.New(jsonlsink.Config[float64]{Writer: &w, DeadLetter: dead.DeadLetter})
	require.NoError(t, connectors.Write(t, sink).End(0.25, math.Inf(1), 7))
	assert.Equal(t, "0.25\n7\n", w.taken.String())
	assert.Equal(t, []float64{math.Inf(1)}, dead.Values())
}

func TestTextThatIsNotUTF8IsADeadLetter(t *testing.T) {
	for withLevel, want := range map[bool]string{false: `"tea"`, true: `{"level":1,"value":"tea"}`} {
		var w strings.Builder
		var dead localrun.List[string]
		sink := jsonlsink.New(jsonlsink.Config[string]{Writer: &w, WithLevel: withLevel, DeadLetter: dead.DeadLetter})
		require.NoError(t, connectors.Write(t, sink).End("caf\xe9", "tea"))
		assert.Equal(t, want+"\n", w.String())
		assert.Equal(t, []string{"caf\xe9"}, dead.Values())
	}
}

func TestBadConfigsAreRefused(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "later.epoch"), `{"version":2,"epoch":"of another type"}`)
	write(t, filepath.Join(dir, "damaged.epoch"), `{"version":1`)
	for path, want := range map[string]string{
		"":                              "either a Path or a Writer",
		dir:                             "not a regular file",
		filepath.Join(dir, "no", "out"): filepath.Join("no", "out"),
		filepath.Join(dir, "later"):     "has version 2, and this program reads up to 1; upgrade",
		filepath.Join(dir, "damaged"):   "is damaged; remove it",
	} {
		assert.ErrorContains(t, connectors.Write(t, jsonlsink.New(jsonlsink.Config[int]{Path: path})).End(), want)
	}
	sink := jsonlsink.New(jsonlsink.Config[int]{Path: filepath.Join(dir, "out")})
	_, err := topology.Build("test", func(b *topology.Builder) {
		topology.AddSink(b, "it", topology.AddSpout(b, "in", spout.Values(1)).Global(), sink, topology.Parallelism(2))
	})
	assert.ErrorContains(t, err, "{task}")
}
