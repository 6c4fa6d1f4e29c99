package private_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/base/private"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

func Example() {
	text := private.MarkQuoted(`amount "12,5" is not a number`)
	fmt.Println(text)
	fmt.Println(private.Hide(text))
	fmt.Println(private.Reveal(text))
	// Output:
	// amount ‹"12,5"› is not a number
	// amount (hidden) is not a number
	// amount "12,5" is not a number
}

func TestARevealedErrorKeepsItsCause(t *testing.T) {
	require.NoError(t, private.RevealError(nil))
	require.Same(t, io.EOF, private.RevealError(io.EOF))
	err := private.RevealError(fmt.Errorf("at %s: %w", private.Mark("key"), io.EOF))
	require.EqualError(t, err, "at key: EOF")
	require.ErrorIs(t, err, io.EOF)
}

func TestNoValueEscapesItsMarkWhereverTheTextIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"X", `"`, "‹", "›", "\n", `\`, "\xff"})).Draw(t, "value"), "")
		quoted := private.MarkQuoted(`the key "` + value + `" is bad`)
		for _, text := range []string{"the key " + private.Mark(value) + " is bad", quoted, private.MarkQuoted("in a row: " + quoted)} {
			require.True(t, strings.HasSuffix(private.Hide(text), private.Hidden+" is bad"), text)
			for end := range len(text) {
				require.NotContains(t, private.Hide(text[:end]), "X")
			}
		}
	})
}
