package runner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/controltest"
	"github.com/gale-stream/gale/internal/observe/worklog"
)

func open(t *testing.T, dir string) *Folder {
	f, err := OpenFolder(dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, f.Close()) })
	return f
}

func write(t *testing.T, text string, path ...string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(path...)), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(path...), []byte(text), 0o600))
}

func names(t *testing.T, path ...string) (names []string) {
	entries, err := os.ReadDir(filepath.Join(path...))
	require.NoError(t, err)
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

func digestOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func TestAStoredFolderOfFormat1Opens(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	f := open(t, dir)
	assert.True(t, hasDigest(filepath.Join(dir, blobsDir, digestOf("a blob\n")), digestOf("a blob\n")))

	conn := controltest.NewNetwork(t).Conn()
	_, err := (&worklog.Store{Dir: f.logs}).Serve(conn, "a")
	require.NoError(t, err)
	lines, err := (&worklog.Reader{Conn: conn, Submission: "X"}).Read(t.Context(), "a")
	require.NoError(t, err)
	assert.Equal(t, []worklog.Line{{Time: time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC), Worker: 1, Text: "a line"}}, lines)
}

func TestFoldersThatAreRefusedAreLeftAlone(t *testing.T) {
	for want, file := range map[string]struct{ path, text string }{
		"has format 2, and this gale knows only up to 1": {formatFile, `{"format": 2, "more": true}`},
		"is damaged":                   {formatFile, `{"form`},
		"is not a supervisor's folder": {"logs/mine.log", "precious"},
	} {
		dir := t.TempDir()
		write(t, file.text, dir, file.path)
		for range 2 { // the first refusal has let go of the lock
			_, err := OpenFolder(dir)
			assert.ErrorContains(t, err, want)
		}
		text, err := os.ReadFile(filepath.Join(dir, file.path))
		require.NoError(t, err)
		assert.Equal(t, file.text, string(text))
	}
}

func TestAFolderHasOneSupervisor(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	first := open(t, dir)
	_, err := OpenFolder(dir)
	assert.ErrorContains(t, err, "another supervisor is using")
	require.NoError(t, first.Close())
	open(t, dir)
}

func TestABlobIsCheckedOnEveryUse(t *testing.T) {
	f, fetched := open(t, t.TempDir()), 0
	fetch := func(_ context.Context, _ string, w io.Writer) error {
		fetched++
		_, err := io.WriteString(w, "program")
		return err
	}
	get := func() string {
		path, err := f.blob(t.Context(), digestOf("program"), fetch)
		require.NoError(t, err)
		return path
	}
	get()
	write(t, "damaged", get())
	assert.Equal(t, 1, fetched)
	assert.True(t, hasDigest(get(), digestOf("program")))
	assert.Equal(t, 2, fetched)

	cause := errors.New("it is damaged")
	_, err := f.blob(t.Context(), digestOf("other"), func(ctx context.Context, digest string, w io.Writer) error {
		return errors.Join(fetch(ctx, digest, w), cause)
	})
	assert.ErrorIs(t, err, cause)
	assert.Equal(t, []string{digestOf("program") + programSuffix}, names(t, f.path, blobsDir))
}

func TestSweepKeepsWhatIsUsedOrRemembered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &runner{folder: open(t, t.TempDir())}
		for _, name := range []string{"held", "released", "remembered", "stray"} {
			write(t, "", r.folder.path, blobsDir, name+".part1")
			write(t, "", r.folder.path, logsDir, name, "0.log")
		}
		r.uses.hold([]string{"held"})
		r.uses.hold([]string{"held", "released"})()
		sweep := func() [][]string {
			require.NoError(t, r.sweep([]control.Status{{ID: "remembered"}}))
			return [][]string{names(t, r.folder.path, blobsDir), names(t, r.folder.path, logsDir)}
		}
		assert.Equal(t, [][]string{{"held.part1", "released.part1"}, {"held", "released", "remembered"}}, sweep())
		time.Sleep(retention + time.Second)
		assert.Equal(t, [][]string{{"held.part1"}, {"held", "remembered"}}, sweep())
	})
}

func TestWorkingDir(t *testing.T) {
	there := t.TempDir()
	assert.Equal(t, there, workingDir(&control.Program{Dir: there}, "own"))
	assert.Equal(t, "own", workingDir(&control.Program{Dir: there, Files: map[string]string{"a": ""}}, "own"))
	assert.Equal(t, "own", workingDir(&control.Program{Dir: filepath.Join(there, "absent")}, "own"))
	assert.Equal(t, "own", workingDir(&control.Program{Dir: "."}, "own"))
}
