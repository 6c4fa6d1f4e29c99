package connector

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// DecodeText returns a record as a string, and fails unless it is valid UTF-8.
func DecodeText(record []byte) (string, error) {
	if err := checkUTF8(record); err != nil {
		return "", err
	}
	return string(record), nil
}

// DecodeJSON reads a record as JSON. It fails for input that [json.Unmarshal] would silently change: text that is
// not valid UTF-8, an escape that is half of a surrogate pair, and a record that is null.
func DecodeJSON[T any](record []byte) (T, error) {
	var v, zero T
	if err := checkUTF8(record); err != nil {
		return zero, err
	}
	if err := json.Unmarshal(record, &v); err != nil {
		return zero, err
	}
	if string(bytes.TrimSpace(record)) == "null" {
		return zero, errors.New("the record is null, which is no tuple")
	}
	if err := checkSurrogates(record); err != nil {
		return zero, err
	}
	return v, nil
}

func checkUTF8(text []byte) error {
	if utf8.Valid(text) {
		return nil
	}
	for at := 0; ; {
		r, size := utf8.DecodeRune(text[at:])
		if r == utf8.RuneError && size == 1 {
			return fmt.Errorf("the text is not valid UTF-8: byte %d is %#02x", at+1, text[at])
		}
		at += size
	}
}

// checkSurrogates takes valid JSON.
func checkSurrogates(text []byte) error {
	const length = len(`\u0000`)
	for {
		at := bytes.IndexByte(text, '\\')
		if at < 0 {
			return nil
		}
		text = text[at:]
		switch first := escaped(text); {
		case !utf16.IsSurrogate(first):
			text = text[2:]
		case utf16.DecodeRune(first, escaped(text[length:])) == unicode.ReplacementChar:
			return fmt.Errorf("the text is not valid Unicode: %s is half of a surrogate pair", text[:length])
		default:
			text = text[2*length:]
		}
	}
}

// escaped returns the code of the \u escape that valid JSON goes on with, or 0.
func escaped(text []byte) rune {
	if !bytes.HasPrefix(text, []byte(`\u`)) {
		return 0
	}
	code, _ := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(code)
}
