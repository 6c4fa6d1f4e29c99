package textfile

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

var (
	lineEnding = regexp.MustCompile("\r\n|\r|\n")
	utf16      = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
)

// readLines adds the whole lines that can be read now.
func readLines(t require.TestingT, r *Reader, lines []string) []string {
	for {
		if line, size := CutLine(r.Window()); size > 0 {
			lines = append(lines, string(line))
			r.Discard(size)
		} else if err := r.Fill(); err != nil {
			require.ErrorIs(t, err, io.EOF)
			return lines
		}
	}
}

func open(t *testing.T, content []byte) (*Reader, string) {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	r, err := Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, r.Close()) })
	return r, path
}

func add(t require.TestingT, path string, content []byte) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	_, err = file.Write(content)
	require.NoError(t, errors.Join(err, file.Close()))
}

func TestLinesAreTheSameHoweverTheyAreEncodedAndWritten(t *testing.T) {
	_, path := open(t, nil)
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.SampledFrom([]rune("ab \r\n\né語😀"))).Draw(t, "text")
		content, err := rapid.SampledFrom([]encoding.Encoding{
			unicode.UTF8, unicode.UTF8BOM, utf16, unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
		}).Draw(t, "encoding").NewEncoder().Bytes([]byte(text))
		require.NoError(t, err)
		require.NoError(t, os.Truncate(path, 0))
		r, err := Open(path)
		require.NoError(t, err)
		defer func() { require.NoError(t, r.Close()) }()
		var lines []string
		for len(content) > 0 {
			n := min(len(content), rapid.IntRange(1, 9).Draw(t, "step"))
			add(t, path, content[:n])
			content, lines = content[n:], readLines(t, r, lines)
		}
		require.Equal(t, lineEnding.Split(text, -1), append(lines, string(r.Window())))
	})
}

func FuzzAnyBytesAreCutIntoLines(f *testing.F) {
	f.Add("one\r\n\xff\x00\r\rtwo\n\nlast")
	f.Fuzz(func(t *testing.T, text string) {
		text = "a" + text // so that it has no byte order mark
		for _, stream := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			r := NewReader(stream)
			lines := readLines(t, r, nil)
			require.Equal(t, lineEnding.Split(text, -1), append(lines, string(r.Window())))
		}
	})
}

func FuzzParseMark(f *testing.F) {
	f.Add(Mark{offset: 7, open: 2, tail: 1, sum: 2, head: [rungs]uint32{3}}.String())
	f.Fuzz(func(t *testing.T, stored string) {
		if m, err := ParseMark(stored); err == nil {
			require.Equal(t, stored, m.String())
			require.Equal(t, m.End() == 0, NewReader(strings.NewReader("")).Resume(m) == nil)
		}
	})
}

// markAtEnd returns the mark after a text, in its stored form and back.
func markAtEnd(t *testing.T, text []byte) Mark {
	r := NewReader(bytes.NewReader(text))
	for r.Fill() == nil && r.end() < int64(len(text)) {
		r.Discard(len(r.Window()))
	}
	m, err := ParseMark(r.Mark(r.Offset(), r.end()).String())
	require.NoError(t, err)
	return m
}

func TestAMarkHoldsInEveryFormOfItsTextAndInNoOther(t *testing.T) {
	text := bytes.Repeat([]byte("語😀 and more\r\n"), 10_000)
	m, longer := markAtEnd(t, text), append(bytes.Clone(text), "next\n"...)

	wide, err := utf16.NewEncoder().Bytes(longer)
	require.NoError(t, err)
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	_, err = z.Write(longer)
	require.NoError(t, errors.Join(err, z.Close()))
	for _, content := range [][]byte{longer, wide, packed.Bytes(), append(make([]byte, 100_000), longer...)} {
		r, _ := open(t, content)
		require.NoError(t, r.Resume(m))
		assert.Equal(t, []string{"next"}, readLines(t, r, nil))
	}

	for _, at := range []int{0, headSize, len(text) / 2, len(text) - 1} {
		other := bytes.Clone(longer)
		other[at] = '!'
		r, _ := open(t, other)
		assert.ErrorIs(t, r.Resume(m), ErrChanged, at)
	}
	r, _ := open(t, text[:len(text)-1])
	assert.ErrorIs(t, r.Resume(m), ErrShorter)
}

func TestResumingPassesOverTheMiddleOfALargeFile(t *testing.T) {
	text := bytes.Repeat([]byte("1234567\n"), sumSize/6)
	m := markAtEnd(t, text)
	text = append(text, "next\n"...)
	for at, want := range map[int]error{sumSize - 1: ErrChanged, sumSize + 2*blockSize: nil, int(m.End()) - tailSize: ErrChanged} {
		other := bytes.Clone(text)
		other[at] = '!'
		r, _ := open(t, other)
		require.Equal(t, want, r.Resume(m), at)
		if want == nil {
			require.Equal(t, []string{"next"}, readLines(t, r, nil))
			assert.Equal(t, markAtEnd(t, text), r.Mark(m.End(), r.Offset()), "the next mark is as if all had been read")
		}
	}
}

func TestReturningChecksOnlyTheEndsAndGivesTheSameMarks(t *testing.T) {
	text := bytes.Repeat([]byte("1234567\n"), blockSize)
	m := markAtEnd(t, text)
	text = append(text, "next\n"...)
	want := markAtEnd(t, text)
	text[2*blockSize] = '!'
	r, _ := open(t, text)
	require.NoError(t, r.Return(m))
	require.Equal(t, []string{"next"}, readLines(t, r, nil))
	assert.Equal(t, want, r.Mark(m.End(), r.Offset()))
}

func TestAFileThatIsRewrittenUnderItsReaderIsNoticed(t *testing.T) {
	r, path := open(t, []byte("one\ntwo\n"))
	readLines(t, r, nil)
	require.NoError(t, os.WriteFile(path, []byte("one\nTWO\nthree\n"), 0o600))
	assert.ErrorIs(t, r.Fill(), ErrChanged)
}

func TestSettleWaitsOnlyWhileAWriterMayBeAtWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, path := open(t, []byte("ha"))
		settle := func(age time.Duration, more string, want Ending) (took time.Duration) {
			readLines(t, r, nil)
			began := time.Now()
			require.NoError(t, os.Chtimes(path, time.Time{}, began.Add(-age)))
			if more != "" {
				time.AfterFunc(Patience/2, func() { add(t, path, []byte(more)) })
			}
			ending, err := r.Settle(t.Context())
			require.NoError(t, err)
			assert.Equal(t, want, ending)
			return time.Since(began)
		}
		assert.Zero(t, settle(time.Hour, "", Whole))
		assert.Equal(t, Patience, settle(0, "", Whole))
		settle(0, "lf\nne", Grown)
		settle(0, "xt", Later)
	})
}
