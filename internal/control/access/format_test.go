package access

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const fakeCredential Secret = "not-a-real-credential-only-for-tests"

// The files in testdata/format1 are never rewritten: they stand for what is on users' disks.
func sample(t *testing.T, name string) File {
	text, err := os.ReadFile("testdata/format1/" + name)
	require.NoError(t, err)
	f, err := Read(strings.NewReader(string(text)))
	require.NoError(t, err)
	return f
}

func TestStoredFilesOpenWithOrWithoutAFormat(t *testing.T) {
	full, monitor := sample(t, "cluster.json"), sample(t, "monitor.json")
	assert.Equal(t, File{NATS: []string{"nats://127.0.0.1:7421"}, HTTP: "http://127.0.0.1:7423", Credential: fakeCredential}, full)
	issued, err := full.ForMonitor()
	require.NoError(t, err)
	assert.Equal(t, monitor, issued)
	grant, ok := fakeCredential.Check(monitor.Credential)
	assert.True(t, ok)
	assert.Equal(t, Grant{Role: Monitor}, grant)
}

func TestStoredKeysForTLSAndExternalServersKeepTheirNames(t *testing.T) {
	var f storedFile
	require.NoError(t, json.Unmarshal([]byte(
		`{"ca":"a","external":{"user":"b","password":"c","creds":"d","ca":"e","cert":"f","key":"g"}}`), &f))
	assert.Equal(t, File{CA: "a", External: &External{User: "b", Password: "c", Creds: "d", CA: "e", Cert: "f", Key: "g"}}, f.File)
}

func TestNodesOfAllVersionsDeriveTheSameSecrets(t *testing.T) {
	assert.Equal(t, "9e7d646ce2a6596e3da086664d793a931b159961f02c64a9b8e6751faacf76dd", string(fakeCredential.Derive("peer")))
	assert.Equal(t, "4b4c02faeb718271d02f90142c39bb7d995e7694a5506fb585c343db1c3cc6a0", string(fakeCredential.Derive("route")))
}

func TestANewerFormatIsRefused(t *testing.T) {
	for _, text := range []string{`{"format": 2, "nats": ["nats://127.0.0.1:1"]}`, `{"nats": {}, "format": 2}`} {
		_, err := Read(strings.NewReader(text))
		assert.ErrorContains(t, err, "has format 2, and this program reads up to 1; upgrade")
	}
}
