package spec_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/spec"
)

func TestParseRebound(t *testing.T) {
	r, err := spec.ParseRebound("2-32,parse=1-16,app.log-in=3-3")
	require.NoError(t, err)
	assert.Equal(t, spec.Rebound{Slots: spec.Range{Min: 2, Max: 32}, Tasks: map[string]spec.Range{"parse": {Min: 1, Max: 16}, "app.log-in": {Min: 3, Max: 3}}}, r)
	for _, text := range []string{"", "8", "0-8", "8-2", "-1-2", "2-8,", "=1-2", "parse=", "2-8,off", "1-99999999999999999999"} {
		_, err := spec.ParseRebound(text)
		assert.ErrorContains(t, err, "write MIN-MAX", text)
	}
}

func FuzzParseRebound(f *testing.F) {
	f.Add("2-32,parse=1-16")
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := spec.ParseRebound(text); err == nil && !r.Off {
			again, err := spec.ParseRebound(spec.Bounds{Slots: r.Slots, Tasks: r.Tasks}.String())
			require.NoError(t, err)
			require.Equal(t, r, again)
		}
	})
}
