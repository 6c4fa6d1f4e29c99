package table

import (
	"encoding/json"
	"io"
)

// WriteJSON writes the indented document that a command prints with --json, in place of its tables.
func WriteJSON[T any](w io.Writer, document T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}
