// Package keywords adds up the values of the keywords in a text, in one pass however many there are.
//
// It is an Aho-Corasick automaton with every transition worked out. It folds letter case as it
// reads and each state holds the sum of all that ends there, so a scan allocates nothing and does
// no work for a match. For whole words, the edges of words are symbols like any other.
package keywords

import (
	"unicode/utf8"
)

// The symbols that every alphabet has. The bytes of the keywords follow.
const (
	foreign = iota // a byte that is in no keyword
	edge           // the start or end of a word
	space
	firstByte
)

// Scanner finds a fixed set of keywords. It is safe for concurrent use.
type Scanner struct {
	wholeWords bool
	folds      *folding
	// symbols is by byte of a folded text, and wordly by ASCII character.
	symbols [256]uint8
	wordly  [utf8.RuneSelf]bool
	// rows has one row for each state: the next state for each symbol, and then the state's value.
	// A state is the index at which its row starts.
	rows    []int32
	valueAt int32
}

// Scan returns the sum of the values of all occurrences, also of those that overlap.
func Scan[S ~string | ~[]byte](s *Scanner, text S) (sum int64) {
	var state int32
	rows, valueAt, within := s.rows, s.valueAt, false
	step := func(symbol uint8) {
		state = rows[state+int32(symbol)]
		sum += int64(rows[state+valueAt])
	}
	for i := 0; i < len(text); {
		if c := text[i]; c < utf8.RuneSelf {
			if s.wholeWords && s.wordly[c] != within {
				within = !within
				step(edge)
			}
			step(s.symbols[c])
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(string(text[i:min(i+utf8.UTFMax, len(text))]))
		if s.wholeWords && inWord(r) != within {
			within = !within
			step(edge)
		}
		folded := s.folds.of(r)
		for j := range len(folded) {
			step(s.symbols[folded[j]])
		}
		for j := 0; j < size && folded == ""; j++ {
			step(s.symbols[text[i+j]])
		}
		i += size
	}
	if within {
		step(edge)
	}
	return sum
}
