package state

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNewerFormatIsRefused(t *testing.T) {
	newer := []byte(`{"format": 2, "kind": ["changed too"]}`)
	_, err := DecodeCommand(newer)
	require.ErrorIs(t, err, ErrNewerFormat)
	assert.EqualError(t, err, "its format is 2, and this nimbus reads up to 1: a newer version of Gale wrote it; upgrade this one")
	_, err = DecodeSnapshot(newer)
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
		_, err := DecodeSnapshot([]byte(data))
		assert.ErrorContains(t, err, want, data)
	}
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
	sampled := map[string]bool{}
	replay := func(log [][]byte) *Cluster {
		s := New()
		for _, entry := range log {
			c, err := DecodeCommand(entry)
			require.NoError(t, err)
			require.True(t, s.Apply(c), "%s", entry)
			again, err := EncodeCommand(c)
			require.NoError(t, err)
			require.JSONEq(t, string(entry), string(again), "a field is not read")
			sampled[KindOf(c)] = true
		}
		return s
	}
	replayed := replay(log)
	later, err := filepath.Glob("testdata/format1-commands/*.jsonl") // logs with the commands of later releases
	require.NoError(t, err)
	for _, path := range later {
		lines, err := os.ReadFile(path)
		require.NoError(t, err)
		replay(slices.Collect(bytes.Lines(lines)))
	}
	assert.ElementsMatch(t, Kinds(), slices.Collect(maps.Keys(sampled)), "each command has a sample")

	restored, err := DecodeSnapshot(snapshot)
	require.NoError(t, err)
	for _, s := range []*Cluster{replayed, restored} {
		again, err := EncodeSnapshot(s)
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
		s, err := DecodeSnapshot(data)
		if err != nil {
			s, err = DecodeSnapshot(snapshot)
			require.NoError(t, err)
		}
		if c, err := DecodeCommand(data); err == nil {
			s.Apply(c)
			require.False(t, s.Apply(c))
		}
		again, err := EncodeSnapshot(s)
		require.NoError(t, err)
		_, err = DecodeSnapshot(again)
		require.NoError(t, err)
	})
}
