// Package private marks the keys and values that an error quotes, so that they can be taken out of its text
// before people who may not see tuples read it. Errors travel as text, so the marks are in the text: ‹"key"›.
//
// A mark never spans lines, and one that is not closed lasts to the end of its line. So a text that has been
// cut short hides what it should.
package private

import (
	"fmt"
	"strings"
)

// Hidden stands for a key or a value that is not shown.
const Hidden = "(hidden)"

const opening, closing = '‹', '›'

var unmark = strings.NewReplacer(string(opening), "", string(closing), "")

// Mark marks all of a text.
func Mark(text string) string {
	lines := strings.Split(Reveal(text), "\n")
	return string(opening) + strings.Join(lines, string(closing)+"\n"+string(opening)) + string(closing)
}

// MarkQuoted marks a text from its first double quote to its last, or to its end if it has only one. Whoever
// wrote the text need not have escaped the quotes in between.
func MarkQuoted(text string) string {
	first, end := strings.IndexByte(text, '"'), strings.LastIndexByte(text, '"')+1
	if first < 0 {
		return text
	}
	if end == first+1 {
		end = len(text)
	}
	before, after := strings.TrimSuffix(text[:first], string(opening)), strings.TrimPrefix(text[end:], string(closing))
	return before + Mark(text[first:end]) + after
}

// Reveal returns a text without its marks. All that is handed to users' code goes through it.
func Reveal(text string) string {
	if !strings.ContainsRune(text, opening) && !strings.ContainsRune(text, closing) {
		return text
	}
	return unmark.Replace(text)
}

// RevealError returns err itself if its text has no marks, and otherwise an error without them that wraps it.
func RevealError(err error) error {
	if text := fmt.Sprint(err); Reveal(text) != text {
		return revealed{err}
	}
	return err
}

type revealed struct{ cause error }

func (e revealed) Error() string { return Reveal(e.cause.Error()) }

func (e revealed) Unwrap() error { return e.cause }

// Hide returns a text with [Hidden] in place of all that is marked.
func Hide(text string) string {
	if !strings.ContainsRune(text, opening) {
		return text
	}
	var shown strings.Builder
	depth := 0
	for _, r := range text {
		switch {
		case r == '\n':
			depth = 0
			shown.WriteRune(r)
		case r == opening:
			if depth == 0 {
				shown.WriteString(Hidden)
			}
			depth++
		case depth == 0:
			shown.WriteRune(r)
		case r == closing:
			depth--
		}
	}
	return shown.String()
}
