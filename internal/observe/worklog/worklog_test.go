package worklog

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/controltest"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

func newStore(t *testing.T) *Store {
	dir := t.TempDir()
	return &Store{Dir: func(id control.ID) string { return filepath.Join(dir, string(id)) }}
}

// serve returns a reader of the submission "x", whose log the supervisor "a" has.
func serve(t *testing.T, s *Store) *Reader {
	conn := controltest.NewNetwork(t).Conn()
	_, err := s.Serve(conn, "a")
	require.NoError(t, err)
	return &Reader{Conn: conn, Submission: "x"}
}

func texts(t require.TestingT, lines []Line, err error) (texts []string) {
	require.NoError(t, err)
	for _, l := range lines {
		texts = append(texts, l.Text)
	}
	return texts
}

func read(t *testing.T, r *Reader) []string {
	lines, err := r.Read(t.Context(), "a")
	return texts(t, lines, err)
}

var workerOfX = control.WorkerID{Submission: "x", Index: 3}

func TestLinesComeBackHoweverTheyWereWritten(t *testing.T) {
	s := newStore(t)
	r := serve(t, s)
	rapid.Check(t, func(rt *rapid.T) {
		line := rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return strings.ReplaceAll(string(b), "\n", " ") })
		want := append(rapid.SliceOf(line).Draw(rt, "lines"), "unfinished")
		w := s.Writer(workerOfX, Redactor(nil))
		for rest := strings.Join(want, "\n"); rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(rt, "write")
			fmt.Fprint(w, rest[:n])
			rest = rest[n:]
		}
		require.NoError(rt, w.Flush())
		lines, err := r.Read(t.Context(), "a")
		require.Equal(rt, want, texts(rt, lines, err))
		require.Equal(rt, 3, lines[0].Worker)
	})
}

func TestOldSegmentsAreRemoved(t *testing.T) {
	s := newStore(t)
	r := serve(t, s)
	w := s.Writer(workerOfX, Redactor(nil))
	const width = 16000
	const written = (keptSegments + 2) * segmentSize / width
	for i := range written {
		fmt.Fprintf(w, "%-*d\n", width, i)
	}
	require.NoError(t, w.Flush())
	starts, err := segments(s.Dir("x"))
	require.NoError(t, err)
	assert.Len(t, starts, keptSegments)

	got := read(t, r)
	require.Greater(t, len(got), (keptSegments-1)*segmentSize/width)
	for i, text := range got {
		require.Equal(t, fmt.Sprint(written-len(got)+i), strings.TrimSpace(text))
	}
	assert.Empty(t, read(t, r))

	for n, want := range map[int]int{2: 2, 100: tailSize / width} {
		lines, err := r.Tail(t.Context(), n, "a")
		assert.Equal(t, got[len(got)-want:], texts(t, lines, err))
	}
}

func TestSecretsAreRedactedEverywhere(t *testing.T) {
	s := newStore(t)
	w := s.Writer(workerOfX, Redactor([]string{"hunter", `hunter"2`, "first line\nsecond line\n}"}))
	fmt.Fprint(w, "a hun")
	fmt.Fprintf(w, "ter\"2 %q\nsecond line }\n", `hunter"2`)
	fmt.Fprintln(w, strings.Repeat(".", maxLine-3)+"hunter"+strings.Repeat(".", 2*heldLine))
	w.Note("hunter")
	assert.Equal(t, []string{
		`a [secret] "[secret]"`, "[secret] }", strings.Repeat(".", maxLine-3) + "[se...", "supervisor: [secret]",
	}, read(t, serve(t, s)))
	assert.NotContains(t, w.Tail(), "hun")
}

func TestTailHoldsTheCauseOfACrash(t *testing.T) {
	w := newStore(t).Writer(workerOfX, Redactor(nil))
	fmt.Fprint(w, strings.Repeat("chatter\n", 100), "last words\n")
	assert.Equal(t, strings.Repeat("chatter\n", tailLines-1)+"last words", w.Tail())
	fmt.Fprint(w, "panic: boom\n", strings.Repeat("goroutine\n", 1000))
	assert.Contains(t, w.Tail(), "last words\npanic: boom\ngoroutine")
	assert.Equal(t, tailLines-1, strings.Count(w.Tail(), "\n"))
}

func TestUnwritableLogDoesNotStopTheWorker(t *testing.T) {
	s := newStore(t)
	require.NoError(t, os.WriteFile(s.Dir("x"), nil, 0o600))
	w := s.Writer(workerOfX, Redactor(nil))
	_, err := w.Write([]byte("text\n"))
	require.NoError(t, err)
	assert.Error(t, w.Flush())
	assert.Equal(t, "text", w.Tail())
}

func TestBadRequests(t *testing.T) {
	r := serve(t, newStore(t))
	r.Submission = "../x"
	_, err := r.Read(t.Context(), "a")
	assert.ErrorContains(t, err, "is not allowed")
	_, err = r.Read(t.Context(), "gone")
	assert.ErrorContains(t, err, "gone: it does not answer")
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("2026-01-02T03:04:05.000006Z 1 a b\ntorn\n"))
	f.Fuzz(func(t *testing.T, page []byte) {
		for _, l := range parse(page) {
			again := parse(l.appendTo(nil))
			require.Len(t, again, 1)
			require.Equal(t, l, again[0])
		}
	})
}
