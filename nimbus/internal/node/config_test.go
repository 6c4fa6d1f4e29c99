package node

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/control/access"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

func TestBadSettings(t *testing.T) {
	for want, cfg := range map[string]Config{
		`the name "a.b" is not allowed`:     {Name: "a.b"},
		"0.0.0.0 is not on loopback":        {Listen: "0.0.0.0", Advertise: "localhost"},
		"n1.invalid is not on loopback":     {Listen: "127.0.0.1", Advertise: "n1.invalid"},
		"n2.invalid is not on loopback":     {Listen: "127.0.0.1", Peers: []string{"127.0.0.1", "n2.invalid"}, CredentialFile: "c"},
		"nobody can reach this node at ::":  {Listen: "[::]:9", TLSDir: "t"},
		"--listen takes an IP address":      {Listen: "n1.invalid"},
		"must be from 1 to 65532":           {Listen: "127.0.0.1:65533"},
		`"tls://n1" is not an address`:      {Listen: "127.0.0.1", Advertise: "tls://n1"},
		"lacks this one, which is [::1]:90": {Listen: "[::1]:90", Peers: []string{"::1"}},
		"need the same credential":          {Listen: "127.0.0.1", Peers: []string{"127.0.0.1", "127.0.0.2"}},
		"the limit is 7":                    {Peers: make([]string, 8)},
		"need --nats-url":                   {External: access.External{User: "u"}},
		"give one or the other":             {NATS: []string{"nats://localhost:1"}, External: access.External{User: "u", Creds: "c"}},
		"need each other":                   {NATS: []string{"nats://localhost:1"}, External: access.External{Cert: "c"}},
		"1 to 5 replicas":                   {NATS: []string{"nats://localhost:1"}, Replicas: 6},
	} {
		cfg.Dir = "unused"
		assert.ErrorContains(t, cfg.Validate(), want)
	}
}

func FuzzAddress(f *testing.F) {
	for _, seed := range []string{"N1.example.com", "::1", "[::1]", "[::1]:80", "10.0.0.1:7", "a@b:1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		a, err := parseAddress(text, DefaultPort)
		if err != nil {
			return
		}
		m := member{ID: newID(defaultName(a)), Address: a}
		require.True(t, m.ID.valid())
		again, err := parseMember(m.raftAddress())
		require.NoError(t, err)
		require.Equal(t, m, again)
	})
}

func FuzzHello(f *testing.F) {
	var seed bytes.Buffer
	require.NoError(f, send(&seed, hello{Protocol: 1, Join: &joinRequest{member: member{ID: newID("n")}}}))
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		r := bytes.NewReader(data)
		h, err := receive[hello](r)
		require.LessOrEqual(t, len(data)-r.Len(), 4+maxHello)
		if err == nil && h.Join != nil && h.Join.ID.valid() {
			require.NotEmpty(t, h.Join.ID.name())
		}
	})
}

// Whatever the nodes see of each other, at most one founds a cluster, and none if there is one.
func TestAtMostOneFounds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var peers []address
		var truth []probe
		for i, name := range rapid.Permutation([]string{"a", "b", "c", "d", "e"}).Draw(t, "names")[:rapid.IntRange(1, 5).Draw(t, "nodes")] {
			peers = append(peers, address{"n", i})
			truth = append(truth, probe{greeting: greeting{From: member{ID: newID(name)}}})
		}
		existing := rapid.IntRange(-5, len(truth)-1).Draw(t, "member")
		founders, perfect := 0, true
		for i, node := range truth {
			if i == existing {
				continue
			}
			seen := make([]probe, len(truth))
			for j := range seen {
				if seen[j] = truth[j]; j == existing {
					seen[j].Cluster = "old"
				}
				if seen[j].Peers = peers; j != i && rapid.IntRange(0, 9).Draw(t, "link") == 9 {
					seen[j], perfect = probe{err: errors.New("down")}, false
				}
			}
			if found, _ := shouldFound(node.From.ID, peers, seen); found {
				founders++
			}
		}
		switch {
		case existing >= 0:
			require.Zero(t, founders)
		case perfect:
			require.Equal(t, 1, founders)
		default:
			require.LessOrEqual(t, founders, 1)
		}
	})
}

func TestRecord(t *testing.T) {
	sample, err := os.ReadFile("testdata/node-1.json")
	require.NoError(t, err)
	dir := t.TempDir()
	read := func(data []byte, name string) (record, error) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, recordFile), data, 0o600))
		return readRecord(dir, name, "fallback")
	}
	_, err = read(sample, "")
	require.ErrorContains(t, err, "its raft log is gone")
	require.NoError(t, os.Mkdir(filepath.Join(dir, raftDir), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, raftDir, "raft.db"), nil, 0o600))

	r, err := read(sample, "n1")
	require.NoError(t, err)
	assert.Equal(t, record{
		Format: 1, ID: "n1-ZDVMPUHT", Port: 7420, Cluster: "Q3XJ6N2LPRAWBYV5KTCE7HMDGS", Founder: true, Voted: true, Meshed: true,
		Known: []address{{"n1.example.com", 7420}, {"n2.example.com", 7420}},
	}, r)
	_, err = read(sample, "n2")
	assert.ErrorContains(t, err, "belongs to the node n1")
	_, err = read(fmt.Appendf(nil, `{"id": 5, "format": %d}`, format+1), "")
	assert.ErrorContains(t, err, "a newer version of Gale wrote it")
	for _, damaged := range []string{"", "{}", `{"format": 1, "id": "x"}`} {
		_, err = read([]byte(damaged), "")
		assert.ErrorContains(t, err, "is damaged")
	}
	require.NoError(t, os.Remove(filepath.Join(dir, recordFile)))
	_, err = readRecord(dir, "", "fallback")
	assert.ErrorContains(t, err, "a raft log but no node.json")
}
