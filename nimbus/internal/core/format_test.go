package core

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
)

func TestNewerFormatIsRefused(t *testing.T) {
	newer := []byte(`{"format": 2, "kind": ["changed too"]}`)
	_, err := DecodeCommand(newer)
	require.ErrorIs(t, err, ErrNewerFormat)
	assert.EqualError(t, err, "its format is 2, and this nimbus reads up to 1: a newer version of Gale wrote it; upgrade this one")
	_, err = DecodeState(newer)
	assert.ErrorIs(t, err, ErrNewerFormat)
}

func TestDamageIsRefused(t *testing.T) {
	for data, want := range map[string]string{
		`{"format": 1, "kind": "jo`:                    "unexpected end",
		`{"kind": "join", "body": {}}`:                 "no format version",
		`{"format": 1, "kind": "dance", "body": {}}`:   `"dance" is unknown`,
		`{"format": 1, "kind": "join", "body": "ann"}`: "cannot unmarshal",
	} {
		_, err := DecodeCommand([]byte(data))
		assert.ErrorContains(t, err, want, data)
	}
	for data, want := range map[string]string{
		`{"format": 1, "kind": "join", "body": {}}`:                                                 "not a snapshot",
		`{"format": 1, "kind": "snapshot", "body": {}}`:                                             "damaged",
		`{"format": 1, "kind": "snapshot", "body": {"supervisors": {}, "topologies": {"a": null}}}`: "damaged",
	} {
		_, err := DecodeState([]byte(data))
		assert.ErrorContains(t, err, want, data)
	}
}

func TestAssignChecksAgain(t *testing.T) {
	a := control.Host{Name: "a"}
	s := NewState()
	for _, c := range []Command{Join{Host: a, Slots: 1}, Submit{submission("x", 1, 1)}, Submit{submission("y", 1, 1)}} {
		require.True(t, s.Apply(c))
	}
	assert.False(t, s.Apply(Assign{ID: "x", Generation: 2, Hosts: []control.Host{a}}), "not the next generation")
	assert.False(t, s.Apply(Assign{ID: "x", Generation: 1, Hosts: []control.Host{{Name: "a", Boot: 1}}}), "another host")
	assert.True(t, s.Apply(Assign{ID: "x", Generation: 1, Hosts: []control.Host{a}}))
	assert.False(t, s.Apply(Assign{ID: "y", Generation: 1, Hosts: []control.Host{a}}), "the slot is taken")
	assert.False(t, s.Apply(Start{ID: "x", Generation: 0}), "an older generation")
	assert.False(t, s.Apply(End{ID: "x", Generation: 0}), "an older generation")
}

func FuzzDecode(f *testing.F) {
	n := newNode(f, func(Command) {})
	n.view.Hear(control.Heartbeat{Host: control.Host{Name: "a"}, Slots: 1})
	n.commit(Submit{submission("x", 1, 1)})
	n.reconcile()
	snapshot, err := EncodeState(n.state)
	require.NoError(f, err)
	for _, data := range append(n.log, snapshot) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := DecodeState(data)
		if err != nil {
			s, err = DecodeState(snapshot)
			require.NoError(t, err)
		}
		if c, err := DecodeCommand(data); err == nil {
			s.Apply(c)
			require.False(t, s.Apply(c))
		}
		again, err := EncodeState(s)
		require.NoError(t, err)
		_, err = DecodeState(again)
		require.NoError(t, err)
	})
}
