package access

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzOnlyASignedPassIsTaken(f *testing.F) {
	const credential = Secret("ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	pass := Pass{Link: true, Role: Monitor, Expires: time.Unix(1_800_000_000, 0)}
	signed := string(credential.Sign(pass))
	for _, seed := range []string{signed, signed + ".", "session" + signed[4:], "link.full.1.", "..."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, token string) {
		got, ok := credential.CheckPass(Secret(token))
		require.Equal(t, token == signed, ok)
		require.Equal(t, ok, got == pass)
	})
}
