package keywords

import (
	"maps"
	"math"
	"slices"
	"unicode/utf8"
)

// node is a state while the automaton is built.
type node struct {
	children map[uint8]*node
	value    int64
	spaced   bool // it is reached by a space
	// state is its row, and fallback that of the longest proper suffix that is also a state.
	state, fallback int32
}

// New returns a scanner for keywords that are valid UTF-8. Blank ones never match.
func New(values map[string]int, wholeWords bool) *Scanner {
	s := &Scanner{wholeWords: wholeWords, folds: folds(), valueAt: firstByte}
	s.symbols[' '] = space
	root, states := new(node), 1
	for _, keyword := range slices.Sorted(maps.Keys(values)) {
		for _, spelling := range spellings(keyword) {
			n := root
			for _, symbol := range s.spell(spelling) {
				if n.children == nil {
					n.children = map[uint8]*node{}
				}
				if n.children[symbol] == nil {
					n.children[symbol] = &node{spaced: symbol == space}
					states++
				}
				n = n.children[symbol]
			}
			n.value += int64(values[keyword])
		}
	}
	for c := range rune(utf8.RuneSelf) {
		s.wordly[c] = inWord(c)
		if folded := s.folds.of(c); folded != "" {
			s.symbols[c] = s.symbols[folded[0]]
		}
	}
	s.fill(root, states)
	return s
}

// spell returns the symbols of a folded keyword, and adds those that are new to the alphabet.
// UTF-8 has 243 different bytes, so they fit.
func (s *Scanner) spell(keyword string) (symbols []uint8) {
	within := false
	for _, r := range keyword {
		if s.wholeWords && inWord(r) != within {
			within, symbols = !within, append(symbols, edge)
		}
		for _, b := range utf8.AppendRune(nil, r) {
			if s.symbols[b] == foreign {
				s.symbols[b] = uint8(s.valueAt)
				s.valueAt++
			}
			symbols = append(symbols, s.symbols[b])
		}
	}
	if within {
		symbols = append(symbols, edge)
	}
	return symbols
}

// fill makes the rows breadth first. So a state's fallback is done before it, and the shallow
// states, where a scan spends its time, lie together.
func (s *Scanner) fill(root *node, states int) {
	width := s.valueAt + 1
	s.rows = make([]int32, states*int(width))
	queue := []*node{root}
	for i := 0; i < len(queue); i++ {
		n := queue[i]
		row := s.rows[n.state:][:width]
		if n != root {
			copy(row, s.rows[n.fallback:])
			row[s.valueAt] = int32(min(max(n.value+int64(row[s.valueAt]), math.MinInt32), math.MaxInt32))
		}
		if n.spaced { // a run of white space is one
			row[space] = n.state
		}
		for _, symbol := range slices.Sorted(maps.Keys(n.children)) {
			child := n.children[symbol]
			child.state, child.fallback = int32(len(queue))*width, row[symbol]
			row[symbol], queue = child.state, append(queue, child)
		}
	}
}
