package connector

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/private"
)

func TestWhatADecoderRepeatsOfARecordIsMarked(t *testing.T) {
	type payment struct {
		Cents int8
		At    time.Time
	}
	for record, shown := range map[string]string{
		`{"Cents": 4711}`:                      "cannot unmarshal number (hidden) into",
		`{"At": "4711"}`:                       "parsing time (hidden)",
		`{"Cents": 1 4}`:                       "invalid character (hidden) after",
		`{"At": "invalid character 'x' 4711"}`: "parsing time (hidden)",
	} {
		_, cause := DecodeJSON[payment]([]byte(record))
		err := undecoded{cause}
		require.ErrorIs(t, err, cause)
		assert.Equal(t, cause.Error(), private.Reveal(err.Error()))
		assert.Contains(t, private.Hide(err.Error()), shown)
		assert.NotContains(t, private.Hide(err.Error()), "4")
	}
}
