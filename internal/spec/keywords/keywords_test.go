package keywords

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

func TestWhatMatches(t *testing.T) {
	for _, c := range []struct {
		keyword, text   string
		anywhere, whole int64
	}{
		{"fire", "FIRE! Fire, fire", 3, 3},
		{"fire", "firefly bonfire fire_door fire's", 4, 1},
		{"aa", "aaaa", 3, 0},
		{"gas leak", "a GAS \r\n\u00a0leak; gasleak", 1, 1},
		{" gas  leak ", "gas leak", 1, 1},
		{"пожар", "ПОЖАР пожарный", 2, 1},
		{"straße", "STRASSE Straße STRAẞE", 3, 3},
		{"σεισμός", "ΣΕΙΣΜΌΣ", 1, 1},
		{"yangın", "YANGIN", 1, 1},
		{"istanbul", "İSTANBUL", 1, 1},
		{"café", "CAFÉ cafe\u0301 cafe", 2, 2},
		{"cafe\u0301", "café", 1, 1},
		{"don't", "DON’T", 1, 1},
		{"火事", "東京で火事です", 1, 1},
		{"c++", "c++, abc++", 2, 1},
		{"🔥", "a🔥🔥b", 2, 2},
		{"fire", "\xff\xc3fire\xe2\x82", 1, 1},
		{" ", "a b", 0, 0},
	} {
		values := map[string]int{c.keyword: 1}
		assert.Equal(t, c.anywhere, Scan(New(values, false), c.text), "%q in %q", c.keyword, c.text)
		assert.Equal(t, c.whole, Scan(New(values, true), []byte(c.text)), "the word %q in %q", c.keyword, c.text)
	}
}

func TestEveryCaseOfALetterFoldsAlike(t *testing.T) {
	for r := range rune(unicode.MaxRune) {
		if other := unicode.SimpleFold(r); other != r && Fold(string(r)) != Fold(string(other)) {
			t.Errorf("%U and %U differ", r, other)
		}
	}
}

// naive looks for each keyword at each place.
func naive(values map[string]int, wholeWords bool, text string) (sum int64) {
	text = folds().all(text)
	joined := func(left, right string) bool {
		before, _ := utf8.DecodeLastRuneInString(left)
		after, _ := utf8.DecodeRuneInString(right)
		return wholeWords && inWord(before) && inWord(after)
	}
	for keyword, value := range values {
		for _, k := range spellings(keyword) {
			for i := range text {
				if k != "" && strings.HasPrefix(text[i:], k) && !joined(text[:i], k) && !joined(k, text[i+len(k):]) {
					sum += int64(value)
				}
			}
		}
	}
	return sum
}

func TestItAgreesWithANaiveSearch(t *testing.T) {
	letters := rapid.SampledFrom([]rune("aAbsSßéÉ火 \t-"))
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.MapOfN(rapid.StringOfN(letters, 1, 4, -1), rapid.IntRange(-5, 100), 0, 12).Draw(t, "values")
		text, whole := rapid.StringOfN(letters, 0, 200, -1).Draw(t, "text"), rapid.Bool().Draw(t, "whole")
		assert.Equal(t, naive(values, whole, text), Scan(New(values, whole), text))
	})
}

func FuzzScan(f *testing.F) {
	f.Add("fire", "ire", "Fire \xff FIRE", true)
	f.Fuzz(func(t *testing.T, one, other, text string, whole bool) {
		values := map[string]int{strings.ToValidUTF8(one, ""): 1, strings.ToValidUTF8(other, ""): 1000}
		if sum := Scan(New(values, whole), text); utf8.ValidString(text) && !whole {
			assert.Equal(t, naive(values, whole, text), sum)
		}
	})
}

func TestAScanAllocatesNothing(t *testing.T) {
	s, text := New(map[string]int{"пожар": 1, "fire": 2}, true), []byte("ПОЖАР is Fire 火")
	assert.Zero(t, testing.AllocsPerRun(10, func() { Scan(s, text) }))
}
