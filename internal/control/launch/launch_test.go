package launch

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
)

func TestATicketSurvivesTheTrip(t *testing.T) {
	sent := Ticket{
		Assignment: control.Assignment{Name: "x", Program: &control.Program{Args: []string{"--", "a\nb"}}},
		Cluster:    access.File{Credential: "worker.x.mac"},
	}
	data, err := sent.Encode()
	require.NoError(t, err)
	got, err := Read(bytes.NewReader(data))
	require.NoError(t, err)
	assert.Equal(t, sent, got)
}

func TestBadTickets(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "is for supervisors",
		`{"protocol": 99, "ticket": ["other"]}`: "its supervisor version 99; build it with",
		`{"protocol": 1, "ticket": {}}`:         "has no program",
	} {
		_, err := Read(strings.NewReader(text))
		assert.ErrorContains(t, err, want)
	}
}
