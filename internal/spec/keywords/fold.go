package keywords

import (
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// folding holds, in pages of 256 runes, what each is compared as. Nothing means itself.
type folding [unicode.MaxRune>>8 + 1]*[256]string

// folds is Unicode's full case folding, so that ß is ss. Beyond that, all white space is a space,
// Turkish's two i's are one, and so are the two apostrophes.
var folds = sync.OnceValue(func() *folding {
	f, caser := new(folding), cases.Fold()
	for r := range rune(0x20000) { // no later plane has letters with a case
		switch {
		case unicode.IsSpace(r):
			f.set(r, " ")
		case unicode.IsLower(r) || unicode.SimpleFold(r) != r:
			f.set(r, caser.String(string(unicode.ToLower(unicode.ToUpper(r)))))
		}
	}
	f.set('İ', "i")
	f.set('’', "'")
	return f
})

func (f *folding) set(r rune, to string) {
	if f[r>>8] == nil {
		f[r>>8] = new([256]string)
	}
	f[r>>8][r&0xff] = to
}

func (f *folding) of(r rune) string {
	if page := f[r>>8]; page != nil {
		return page[r&0xff]
	}
	return ""
}

func (f *folding) all(text string) string {
	var b strings.Builder
	for _, r := range text {
		if folded := f.of(r); folded != "" {
			b.WriteString(folded)
		} else {
			b.WriteRune(r)
		}
	}
	return strings.Join(strings.Fields(b.String()), " ")
}

// Fold returns a form that is the same for keywords that match the same texts. It is empty for one
// that is only white space.
func Fold(keyword string) string { return norm.NFC.String(folds().all(norm.NFC.String(keyword))) }

// spellings returns the ways in which a keyword may appear in a folded text: with its accents
// composed, and apart.
func spellings(keyword string) []string {
	composed := Fold(keyword)
	apart := folds().all(norm.NFD.String(composed))
	if composed = folds().all(composed); composed == apart {
		return []string{composed}
	}
	return []string{composed, apart}
}

// unspaced are the scripts that put no spaces between words, so that a word may end anywhere.
var unspaced = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar}

// inWord reports whether r continues a word.
func inWord(r rune) bool {
	if r < utf8.RuneSelf {
		return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r)
	}
	const firstUnspaced = 0x0e00
	return unicode.In(r, unicode.L, unicode.M, unicode.Nd) && (r < firstUnspaced || !unicode.In(r, unspaced...))
}
