package table

import (
	"math"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

func TestFormat(t *testing.T) {
	column := func(title string, i int, left bool) Column[[]string] {
		return Column[[]string]{Title: title, Left: left, Cell: func(row []string) string { return row[i] }}
	}
	columns := []Column[[]string]{column("Name", 0, true), column("Nothing", 1, false), column("Time", 2, false), column("Note", 3, true)}
	assert.Equal(t, ""+
		"Name     Time  Note\n"+
		"parse  120 µs  -\n"+
		`a\nb        -  slow`+"\n",
		Format([][]string{{"parse", "", "120 µs", ""}, {"a\nb", "", "", "slow"}}, columns...))
	assert.Empty(t, Format(nil, columns...))
}

func TestCount(t *testing.T) {
	for n, want := range map[uint64]string{0: "0", 999: "999", 1000: "1,000", 15_000_000: "15,000,000", math.MaxUint64: "18,446,744,073,709,551,615"} {
		assert.Equal(t, want, Count(n))
	}
}

func TestDuration(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0: "0 ns", 87: "87 ns", 1234: "1.23 µs", 999_499: "999 µs", 999_500: "1 ms", 26 * time.Millisecond: "26 ms",
		1500 * time.Millisecond: "1.5 s", 99 * time.Second: "99 s", 3723 * time.Second: "1h2m3s",
	} {
		assert.Equal(t, want, Duration(d))
	}
}

func TestPercent(t *testing.T) {
	for fraction, want := range map[float64]string{
		0: "0%", 1: "100%", 0.95: "95%", 0.29: "29%", 0.9999: "99.99%", 2.0 / 3: "66.66%", 0.949999: "94.99%",
		0.999996: "99.9996%", 1 - 1/15e6: "99.999993%", 1 / 15e6: "0.000006%", math.Nextafter(1, 0): "99.999999999%",
	} {
		assert.Equal(t, want, Percent(fraction))
	}
}

func TestPercentNeverRoundsUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fraction := rapid.Float64Range(0, 1).Draw(t, "fraction")
		if rapid.Bool().Draw(t, "near 1") {
			fraction = 1 - fraction
		}
		shown, err := strconv.ParseFloat(strings.TrimSuffix(Percent(fraction), "%")+"e-2", 64)
		require.NoError(t, err)
		require.LessOrEqual(t, shown, fraction)
		require.InDelta(t, fraction, shown, 1e-4)
	})
}

func TestSafe(t *testing.T) {
	assert.Equal(t, `"città" \x1b[2J\r\u202e\xff\u009b`, Safe("\"città\" \x1b[2J\r\u202e\xff\u009b"))
	assert.Equal(t, "one\n>     two\\a", SafeLines("one\n\ttwo\a\n", "> "))
}

func FuzzSafe(f *testing.F) {
	f.Add("plain \x1b]0;title\a \xc3 \u2028 \ufffd")
	f.Fuzz(func(t *testing.T, text string) {
		safe := Safe(text)
		require.True(t, utf8.ValidString(safe))
		require.False(t, strings.ContainsFunc(safe, func(r rune) bool { return unicode.In(r, unicode.C, unicode.Zl, unicode.Zp) }))
		require.Equal(t, safe, Safe(safe))
	})
}
