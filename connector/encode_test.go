package connector_test

import (
	"encoding/json"
	"math/big"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/connector"
)

type note struct {
	Text   string          `json:"text,omitempty"`
	Quoted string          `json:"quoted,omitempty,string"`
	Raw    json.RawMessage `json:"raw,omitempty"`
	Hidden string          `json:"-"`
}

// ring has a cycle, which its MarshalJSON leaves out.
type ring struct {
	Next *ring
	Note note
}

func (r *ring) MarshalJSON() ([]byte, error) { return json.Marshal(r.Note) }

func ringOf(n note) *ring {
	r := &ring{Note: n}
	r.Next = r
	return r
}

func TestTextThatIsNotUTF8HasNoJSONForm(t *testing.T) {
	const bad = "caf\xe9"
	for i, v := range []any{
		bad, new(bad), []string{"a", bad}, [1]any{bad}, map[string]int{bad: 1}, map[int]string{1: bad},
		note{Text: bad}, note{Quoted: bad}, note{Raw: []byte(`"` + bad + `"`)}, struct{ note }{note{Text: bad}}, ringOf(note{Text: bad}),
	} {
		_, err := connector.Encode(nil, v)
		assert.ErrorContains(t, err, "is 0xe9", i)
	}
}

func TestValidTextIsEncodedAsItIs(t *testing.T) {
	escape := json.RawMessage(`"\ufffd"`)
	for want, v := range map[string]any{
		`"<�>"`:                        "<\ufffd>",
		`"\\ufffd"`:                    `\ufffd`,
		`"6Q=="`:                       []byte("\xe9"),
		`{"raw":"\ufffd"}`:             note{Raw: escape, Hidden: "\xe9"},
		`[{"raw":"\ufffd"},null,null]`: []any{ringOf(note{Raw: escape}), nil, (*note)(nil)},
	} {
		text, err := connector.Encode(nil, v)
		require.NoError(t, err)
		assert.Equal(t, want, string(text))
	}
}

func TestAFieldIsEncodedByItsPointersMethod(t *testing.T) {
	text, err := connector.Encode(nil, struct{ Total big.Int }{*big.NewInt(12)})
	require.NoError(t, err)
	assert.JSONEq(t, `{"Total":12}`, string(text))
}
