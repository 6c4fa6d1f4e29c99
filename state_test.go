package gale_test

import (
	"context"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// text is a spout of words that can resume.
type text struct {
	words []string
	next  int64
}

func (s *text) Resume(_ context.Context, from spout.Positions) error {
	s.next = from["text"]
	return nil
}

func (s *text) Next(c *spout.Call[string]) error {
	for ; int(s.next) < len(s.words); s.next++ {
		c.EmitAt(s.words[s.next], spout.Position{Partition: "text", Offset: s.next}, spout.Timing{})
	}
	return io.EOF
}

type (
	seen     struct{ Times int }
	seenMore struct {
		Times int
		Last  bool
	}
)

// keeper changes the value of each word, and shows all values at the end.
type keeper[V any] struct {
	*bolt.State[string, V]
	change func(*V)
	into   map[string]V
}

func (k keeper[V]) Execute(_ *bolt.SinkCall, word string) error {
	v := k.Get(word)
	k.change(&v)
	k.Set(word, v)
	return nil
}

func (k keeper[V]) Close() error {
	maps.Insert(k.into, k.All())
	return nil
}

func keep[V any](t *testing.T, name, words string, change func(*V), opts ...gale.Option) (map[string]V, error) {
	values := map[string]V{}
	built, err := topology.Build("words", func(b *topology.Builder) {
		in := topology.AddSpout(b, "text", func() *text { return &text{words: strings.Fields(words)} })
		topology.AddStateful(b, name, topology.ByKey(in, strings.Clone), func(s *bolt.State[string, V]) keeper[V] { return keeper[V]{s, change, values} })
	})
	require.NoError(t, err)
	_, err = gale.Run(t.Context(), built, opts...)
	return values, err
}

func countWords(t *testing.T, name, words string, opts ...gale.Option) (map[string]seen, error) {
	return keep(t, name, words, func(s *seen) { s.Times++ }, opts...)
}

// storedFolder returns a copy of a folder that has counted "to be or not to be". The files in
// testdata are never rewritten: they stand for what is on users' disks.
func storedFolder(t *testing.T) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	return dir
}

func TestARunGoesOnFromItsFolderThoughAStructHasGainedAField(t *testing.T) {
	dir := storedFolder(t)
	counts, err := countWords(t, "count", "1 2 3 4 5 6 or", gale.StateIn(dir))
	require.NoError(t, err)
	assert.Equal(t, map[string]seen{"to": {2}, "be": {2}, "or": {2}, "not": {1}}, counts)

	more, err := keep(t, "count", "1 2 3 4 5 6 7 be", func(s *seenMore) { s.Times, s.Last = s.Times+1, true }, gale.StateIn(dir))
	require.NoError(t, err)
	assert.Equal(t, map[string]seenMore{"to": {2, false}, "be": {3, true}, "or": {2, false}, "not": {1, false}}, more)
	parts, err := os.ReadDir(filepath.Join(dir, "parts"))
	require.NoError(t, err)
	assert.Len(t, parts, 3, "two indexes and one layer; the older ones have been deleted")
}

func TestStateIsDroppedOnlyOnRequest(t *testing.T) {
	dir := storedFolder(t)
	_, err := countWords(t, "renamed", "1 2 3 4 5 6 new", gale.StateIn(dir))
	require.ErrorContains(t, err, `it holds the keyed state of "count", for which this topology has no place`)
	_, err = keep(t, "count", "", func(*struct{ Times string }) {}, gale.StateIn(dir))
	require.ErrorContains(t, err, "stored with other types")

	counts, err := countWords(t, "renamed", "1 2 3 4 5 6 new", gale.StateIn(dir), gale.DropState("count"))
	require.NoError(t, err)
	assert.Equal(t, map[string]seen{"new": {1}}, counts, "the spout keeps its position")
	counts, err = countWords(t, "count", "again", gale.StateIn(dir), gale.Fresh())
	require.NoError(t, err)
	assert.Equal(t, map[string]seen{"again": {1}}, counts)
}

func TestAFieldIsDroppedOnlyOnRequest(t *testing.T) {
	type (
		last    struct{ Last bool }
		renamed struct {
			Count int `cbor:"Times"`
		}
	)
	for _, format := range []string{"format1", "format2"} {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/"+format)))
		_, err := keep(t, "count", "1 2 3 4 5 6 or", func(*last) {}, gale.StateIn(dir), gale.DropState("count:Other", "other:Times"))
		require.ErrorContains(t, err, `gale_test.last lacks the stored field "Times"; tag a renamed field with its old name, as in cbor:"Times", `+
			"or give up the values with --drop-state count:Times")

		counts, err := keep(t, "count", "1 2 3 4 5 6 or", func(r *renamed) { r.Count++ }, gale.StateIn(dir))
		require.NoError(t, err)
		assert.Equal(t, map[string]renamed{"to": {2}, "be": {2}, "or": {2}, "not": {1}}, counts)

		_, err = keep(t, "count", "1 2 3 4 5 6 7", func(*last) {}, gale.StateIn(dir), gale.DropState("count:Times"))
		require.NoError(t, err)
		lasts, err := keep(t, "count", "1 2 3 4 5 6 7 be", func(l *last) { l.Last = true }, gale.StateIn(dir))
		require.NoError(t, err, "the flag is needed once")
		assert.Equal(t, map[string]last{"to": {}, "be": {true}, "or": {}, "not": {}}, lasts)
	}
}

func TestDamageToAnyFileIsFoundBeforeAnythingRuns(t *testing.T) {
	names, err := filepath.Glob("testdata/format1/parts/*")
	require.NoError(t, err)
	for _, name := range append(names, "testdata/format1/checkpoint.json") {
		whole, err := os.ReadFile(name)
		require.NoError(t, err)
		flipped := []byte(string(whole))
		flipped[len(flipped)/2] ^= 1
		for _, damaged := range [][]byte{flipped, whole[:len(whole)/2], nil} {
			dir := storedFolder(t)
			require.NoError(t, os.WriteFile(filepath.Join(dir, strings.TrimPrefix(name, "testdata/format1")), damaged, 0o600))
			counts, err := countWords(t, "count", "1 2 3 4 5 6 new", gale.StateIn(dir))
			require.ErrorContains(t, err, "is damaged", name)
			assert.NotContains(t, counts, "new")
		}
	}
}

func TestAFolderThatHasLostItsRecordIsNotTakenForEmpty(t *testing.T) {
	dir := storedFolder(t)
	require.NoError(t, os.Remove(filepath.Join(dir, "checkpoint.json")))
	_, err := countWords(t, "count", "new", gale.StateIn(dir))
	assert.ErrorContains(t, err, "checkpoint.json is missing")
}

func TestTwoRunsDoNotShareAFolder(t *testing.T) {
	dir := t.TempDir()
	var inner error
	_, err := keep(t, "count", "one", func(*seen) { _, inner = countWords(t, "count", "two", gale.StateIn(dir)) }, gale.StateIn(dir))
	require.NoError(t, err)
	assert.ErrorContains(t, inner, "another run is using it")
}
