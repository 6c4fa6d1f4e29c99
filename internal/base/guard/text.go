package guard

import (
	"fmt"
	"strings"
)

// Describe returns an error whose text has been made already, so that a user's Error method does not
// run later, under a lock. It returns nil for nil.
func Describe(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w", err)
}

// maxText bounds the text that travels with a failed root.
const maxText = 2 << 10

// Text returns the text of an error, cut short if it is long.
func Text(err error) string {
	text := fmt.Sprint(err) // unlike err.Error, this survives a nil pointer in the interface
	if len(text) > maxText {
		return strings.ToValidUTF8(text[:maxText], "") + "..."
	}
	return text
}
