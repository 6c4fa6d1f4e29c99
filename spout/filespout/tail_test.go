package filespout

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	_ "github.com/gale-stream/gale/internal/seeded"
)

const limit = 8

var lineEnding = regexp.MustCompile("\r\n|\r|\n")

// model returns the lines of a text, with a mark on those that are cut.
func model(text string) (lines []string) {
	all := lineEnding.Split(text, -1)
	for i, line := range all {
		if len(line) > limit {
			line = line[:limit] + "…"
		}
		if line != "" || i < len(all)-1 {
			lines = append(lines, line)
		}
	}
	return lines
}

// readGrowing reads content as it is written, some bytes at a time.
func readGrowing(t require.TestingT, b *buffers, content []byte, step func() int) (lines []string) {
	reader := newTail(limit)
	for size, final := 0, false; !final; {
		final, size = size == len(content), min(len(content), size+step())
		for more := true; more; {
			var err error
			more, err = reader.read(bytes.NewReader(content[:size]), b, final, func(text []byte, tooLong bool) {
				lines = append(lines, string(text)+map[bool]string{true: "…"}[tooLong])
			})
			require.NoError(t, err)
		}
	}
	return lines
}

func TestLinesAreTheSameHoweverTheyAreEncodedAndWritten(t *testing.T) {
	b := new(buffers)
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.SampledFrom([]rune("ab \r\n\né語😀"))).Draw(t, "text")
		content, err := rapid.SampledFrom([]encoding.Encoding{
			unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
		}).Draw(t, "encoding").NewEncoder().Bytes([]byte(text))
		require.NoError(t, err)
		require.Equal(t, model(text), readGrowing(t, b, content, func() int { return rapid.IntRange(1, 9).Draw(t, "step") }))
	})
}

func TestUTF16SpansBlocks(t *testing.T) {
	text := strings.Repeat("語😀\r\n", 30_000)
	content, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(text))
	require.NoError(t, err)
	require.Equal(t, model(text), readGrowing(t, new(buffers), content, func() int { return len(content) }))
}

func FuzzAnyBytesAreSplitIntoLines(f *testing.F) {
	f.Add([]byte("one\r\n\xff\x00\rmuch too long\n\nlast"), uint8(3))
	b := new(buffers)
	f.Fuzz(func(t *testing.T, content []byte, step uint8) {
		content = append([]byte("a"), content...) // so that it has no byte order mark
		require.Equal(t, model(string(content)), readGrowing(t, b, content, func() int { return int(step) + 1 }))
	})
}
