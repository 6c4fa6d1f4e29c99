package connector_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/connector"
)

func TestJSONIsNeverChangedInSilence(t *testing.T) {
	for record, want := range map[string]string{
		"\"caf\xe9\"":    "byte 5 is 0xe9",
		"\tnull\r\n":     "null",
		`"\ud83d"`:       `\ud83d is half`,
		`"\ude00\ud83d"`: `\ude00 is half`,
		`"\ud83d\n"`:     `\ud83d is half`,
		`"open`:          "unexpected end",
	} {
		v, err := connector.DecodeJSON[*string]([]byte(record))
		assert.ErrorContains(t, err, want)
		assert.Nil(t, v)
	}
	for record, want := range map[string]string{`"null"`: "null", `"\ud83d\ude00"`: "😀", `"\\ud83d"`: `\ud83d`, `"\ufffd�"`: "��"} {
		v, err := connector.DecodeJSON[string]([]byte(record))
		assert.NoError(t, err)
		assert.Equal(t, want, v)
	}
}

func TestTextMustBeUTF8(t *testing.T) {
	text, err := connector.DecodeText([]byte("café �"))
	require.NoError(t, err)
	assert.Equal(t, "café �", text)
	_, err = connector.DecodeText([]byte("�\xe8\xaa"))
	assert.ErrorContains(t, err, "byte 4 is 0xe8")
}

// A string is refused if and only if encoding/json fails, or puts in a replacement character.
func FuzzDecodeJSON(f *testing.F) {
	for _, s := range []string{"a", `\ud83d\ude00`, `\ud83d\u0041`, `\\\ud83d`, `\u`, "\xff"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		record := []byte(`"` + s + `"`)
		got, err := connector.DecodeJSON[string](record)
		if strings.Contains(strings.ToLower(s), `\ufffd`) || strings.Contains(s, "�") {
			return
		}
		var want string
		if json.Unmarshal(record, &want) != nil || strings.Contains(want, "�") {
			require.Error(t, err)
			return
		}
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}
