package access

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

func TestOnlyIssuedCredentialsPass(t *testing.T) {
	own, other := NewCredential(), NewCredential()
	names := rapid.StringMatching(`[a-zA-Z0-9][a-zA-Z0-9_-]{0,20}`)
	rapid.Check(t, func(t *rapid.T) {
		grant := Grant{Role: rapid.SampledFrom([]Role{Full, Monitor, Worker, Caller, Responder}).Draw(t, "role")}
		if grant.Role == Worker {
			grant.Submission = names.Draw(t, "submission")
		}
		if grant.Role == Responder {
			grant.Topology = names.Draw(t, "topology")
		}
		credential := own.issue(grant)
		got, ok := own.Check(credential)
		require.True(t, ok)
		require.Equal(t, grant, got)
		_, ok = other.Check(credential)
		require.False(t, ok, "in another cluster")

		from := rapid.IntRange(0, len(credential)).Draw(t, "from")
		to := rapid.IntRange(from, len(credential)).Draw(t, "to")
		edited := credential[:from] + Secret(rapid.StringMatching(`[a-z0-9.*>]{0,3}`).Draw(t, "edit")) + credential[to:]
		_, ok = own.Check(edited)
		require.Equal(t, edited == credential, ok)
	})
	_, ok := Secret("").Check("")
	assert.False(t, ok)
}

func TestNarrowing(t *testing.T) {
	full := File{NATS: []string{"nats://localhost:1"}, Credential: NewCredential(), External: &External{Password: "theirs"}}
	worker, err := full.ForWorker("A")
	require.NoError(t, err)
	monitor, err := full.ForMonitor()
	require.NoError(t, err)
	for _, f := range []File{worker, monitor} {
		data, err := json.Marshal(f)
		require.NoError(t, err)
		assert.NotContains(t, string(data), string(full.Credential))
		assert.Equal(t, f.Role() == Worker, strings.Contains(string(data), "theirs"))
		_, err = f.ForWorker("B")
		assert.ErrorContains(t, err, "may not do this")
	}
	for _, id := range []string{"", "*", ">", "A.B"} {
		_, err := full.ForWorker(id)
		assert.ErrorContains(t, err, "is not allowed")
	}
}

func TestSecretsDoNotPrint(t *testing.T) {
	f := File{Credential: "hush", External: &External{Password: "hush"}}
	var out bytes.Buffer
	fmt.Fprintf(&out, "%v %+v %#v %s %q %x", f, *f.External, f, f.Credential, f.Credential, f.Credential)
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "file", f, "credential", f.Credential)
	assert.NotContains(t, out.String(), "hush")
}

func TestLoad(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cluster.json")
	want := File{NATS: []string{"nats://[::1]:7421"}, HTTP: "http://[::1]:7423", Credential: NewCredential()}
	require.NoError(t, want.Write(path))

	t.Setenv(Env, "")
	_, err := Load("")
	require.ErrorIs(t, err, ErrNoCluster)
	t.Setenv(Env, path)
	got, err := Load("")
	require.NoError(t, err)
	assert.Equal(t, want, got)
	_, err = Load(path + "x")
	assert.ErrorIs(t, err, os.ErrNotExist)

	if runtime.GOOS != "windows" {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o600), info.Mode())
		require.NoError(t, os.Chmod(path, 0o644))
		_, err = Load(path)
		assert.ErrorContains(t, err, "chmod 600")
	}
}

var badFiles = map[string]string{
	``:                                     "not JSON",
	`hush`:                                 "not JSON at byte 1",
	`{}`:                                   `no "nats" addresses`,
	`{"nats": "x"}`:                        "cannot unmarshal",
	`{"nats": ["localhost:1"]}`:            "not of the form",
	`{"nats": ["nats://localhost,other"]}`: "not of the form",
	`{"nats": ["nats://a:hush@[::1]:1"]}`:  "holds a user or a password",
	`{"nats": ["nats://n1.invalid:1"]}`:    "needs TLS",
	`{"nats": ["tls://n1"], "ca": "x"}`:    "not a certificate",
	strings.Repeat(" ", MaxFile+1):         "over 1 MiB",
}

func TestBadFiles(t *testing.T) {
	for text, want := range badFiles {
		_, err := Read(strings.NewReader(text))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hush")
	}
}

func FuzzRead(f *testing.F) {
	f.Add(`{"nats": ["nats://127.0.0.1:1"], "credential": "worker.A.00", "external": {"user": "u"}}`)
	f.Add(`{"nats": ["tls://n1"], "ca": "x"}`)
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Read(strings.NewReader(text))
		if err != nil {
			return
		}
		data, err := json.Marshal(file)
		require.NoError(t, err)
		again, err := Read(bytes.NewReader(data))
		require.NoError(t, err)
		require.Equal(t, file, again)
		_, ok := NewCredential().Rights(string(file.Credential))
		require.False(t, ok)
	})
}

func TestCredentialFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), CredentialFile)
	made, err := EnsureCredential(path)
	require.NoError(t, err)
	again, err := EnsureCredential(path)
	require.NoError(t, err)
	assert.Equal(t, made, again)
	for _, text := range []Secret{"", "short", made.issue(Grant{Role: Monitor})} {
		require.NoError(t, WritePrivate(path, []byte(text)))
		_, err := EnsureCredential(path)
		assert.ErrorContains(t, err, "is not a credential")
	}
}

func TestAuthority(t *testing.T) {
	root := t.TempDir()
	issue := func(life time.Duration, hosts ...string) (string, error) {
		a, err := OpenAuthority(root)
		require.NoError(t, err)
		return a.Issue(hosts, life)
	}
	first, err := issue(time.Hour, "n1.example.com", "::1")
	require.NoError(t, err)
	one, err := LoadIdentity(first, "::1")
	require.NoError(t, err)
	_, err = LoadIdentity(first, "n2.example.com")
	assert.ErrorContains(t, err, "not n2.example.com; make one with 'gale certs n2.example.com'")

	second, err := issue(time.Hour, "n2.example.com")
	require.NoError(t, err)
	two, err := LoadIdentity(second, "n2.example.com")
	require.NoError(t, err)
	assert.Equal(t, one.CA, two.CA)
	for _, dir := range []string{first, second} {
		credential, err := ReadCredential(filepath.Join(dir, CredentialFile))
		require.NoError(t, err)
		kept, err := ReadCredential(filepath.Join(root, CredentialFile))
		require.NoError(t, err)
		assert.Equal(t, kept, credential)
		assert.NoFileExists(t, filepath.Join(dir, caKeyFile))
	}

	old, err := issue(-time.Hour, "old")
	require.NoError(t, err)
	_, err = LoadIdentity(old, "old")
	assert.ErrorContains(t, err, "expired")
	for _, host := range []string{"", "..", "../x", "n1:7420", "*.example.com"} {
		_, err := issue(time.Hour, host)
		assert.ErrorContains(t, err, "neither a DNS name nor an IP address")
	}

	require.NoError(t, os.Remove(filepath.Join(root, caKeyFile)))
	_, err = OpenAuthority(root)
	assert.ErrorIs(t, err, os.ErrNotExist, "a CA that nodes trust is never replaced")
}
