package milan

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// separators are the bytes that may part a file's fields.
const separators = "\t;,|"

// maxFields is how many fields a line may have.
const maxFields = 255

var (
	errOpenQuote  = errors.New("a quote is not closed on this line")
	errAfterQuote = errors.New("text follows a closing quote")
	errTooWide    = fmt.Errorf("more than %d fields", maxFields)
)

// split returns a line's fields, less their quotes and the space around them, in the memory of
// fields. A doubled quote stays doubled, since no name or value that matters has one.
func split(fields []string, line string, separator byte) ([]string, error) {
	fields = fields[:0]
	for more := true; more; {
		if len(fields) == maxFields {
			return fields, errTooWide
		}
		var field string
		if quoted, ok := strings.CutPrefix(strings.TrimLeft(line, " "), `"`); ok {
			end := closingQuote(quoted)
			if end < 0 {
				return fields, errOpenQuote
			}
			var after string
			field = quoted[:end]
			if after, line, more = cut(quoted[end+1:], separator); strings.TrimSpace(after) != "" {
				return fields, errAfterQuote
			}
		} else {
			field, line, more = cut(line, separator)
		}
		fields = append(fields, strings.TrimSpace(field))
	}
	return fields, nil
}

// closingQuote returns the index of the first quote that is not doubled, or -1.
func closingQuote(s string) int {
	for i := 0; i < len(s); i++ {
		if s[i] == '"' {
			if i+1 == len(s) || s[i+1] != '"' {
				return i
			}
			i++
		}
	}
	return -1
}

func cut(s string, separator byte) (before, after string, found bool) {
	if i := strings.IndexByte(s, separator); i >= 0 {
		return s[:i], s[i+1:], true
	}
	return s, "", false
}

// isFiller reports whether a line is empty, or is an empty row, a rule, a code fence or a comment.
func isFiller(line string) bool {
	return strings.HasPrefix(line, "```") || strings.HasPrefix(line, "# ") || !strings.ContainsFunc(line, func(r rune) bool {
		return !unicode.IsSpace(r) && !strings.ContainsRune(separators+"\"-=\x1a", r)
	})
}
