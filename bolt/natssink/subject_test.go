package natssink

import (
	"net/url"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"
)

func FuzzAnyTextIsOneToken(f *testing.F) {
	for _, seed := range []string{"a", "a.b", ">", "*", "%2E", " \t\r\n\x00\x7f", "語", "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if text == "" {
			t.Skip()
		}
		subject := extend("out", []string{text})
		require.True(t, server.IsValidLiteralSubject(subject), subject)
		tokens := strings.Split(subject, ".")
		require.Len(t, tokens, 2)
		back, err := url.PathUnescape(tokens[1])
		require.NoError(t, err)
		require.Equal(t, text, back)
	})
}
