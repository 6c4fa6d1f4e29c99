package core

import (
	"bytes"
	"maps"
	"os"
	"slices"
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

func TestCommandsCheckAgain(t *testing.T) {
	a := control.Host{Name: "a"}
	s := NewState()
	for _, c := range []Command{Join{Offer{Host: a, Slots: 1}}, Submit{Submission: submission("x", 1, 1)}, Submit{Submission: submission("y", 1, 1)}} {
		require.True(t, s.Apply(c))
	}
	assign := func(id control.ID, after uint64, host control.Host) bool {
		return s.Apply(Assign{Step: Step{ID: id, Generation: after}, Hosts: []control.Host{host}})
	}
	assert.False(t, s.Apply(Submit{Submission: submission("x_2", 1, 1)}), "the name is in use")
	assert.False(t, assign("x", 1, a), "not the next generation")
	assert.False(t, assign("x", 0, control.Host{Name: "a", Boot: 1}), "another host")
	assert.True(t, assign("x", 0, a))
	assert.False(t, assign("y", 0, a), "the slot is taken")
	assert.False(t, s.Apply(Start{Step{ID: "x"}}), "an older generation")
	assert.False(t, s.Apply(End{Step: Step{ID: "x"}}), "an older generation")
	assert.False(t, s.Apply(Forget{ID: "x"}), "it is live")
}

// The files in testdata/format1 are never rewritten: they stand for what is on users' disks.
func storedSamples(t testing.TB) (log [][]byte, snapshot []byte) {
	lines, err := os.ReadFile("testdata/format1/log.jsonl")
	require.NoError(t, err)
	snapshot, err = os.ReadFile("testdata/format1/snapshot.json")
	require.NoError(t, err)
	return slices.Collect(bytes.Lines(lines)), snapshot
}

func TestStoredLogLeadsToStoredSnapshot(t *testing.T) {
	log, snapshot := storedSamples(t)
	replayed, kinds := NewState(), map[string]bool{}
	for _, entry := range log {
		c, err := DecodeCommand(entry)
		require.NoError(t, err)
		require.True(t, replayed.Apply(c), "%s", entry)
		again, err := EncodeCommand(c)
		require.NoError(t, err)
		require.JSONEq(t, string(entry), string(again), "a field is not read")
		kinds[c.kind()] = true
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(decoders)), slices.Collect(maps.Keys(kinds)), "each command has a sample")

	restored, err := DecodeState(snapshot)
	require.NoError(t, err)
	for _, s := range []*State{replayed, restored} {
		again, err := EncodeState(s)
		require.NoError(t, err)
		assert.JSONEq(t, string(snapshot), string(again))
	}
}

func FuzzDecode(f *testing.F) {
	log, snapshot := storedSamples(f)
	for _, data := range append(log, snapshot) {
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
