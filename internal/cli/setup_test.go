package cli

import (
	"bytes"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
)

func invoke(t *testing.T, args ...string) (status int, stdout, stderr string) {
	var out, errs bytes.Buffer
	status = Run(t.Context(), args, &out, &errs)
	return status, out.String(), errs.String()
}

func TestFlagsComeFromTheEnvironment(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("GALE_OUT", filepath.Join(dir, "env"))
	_, out, _ := invoke(t, "certs", "n1,::1")
	assert.Equal(t, filepath.Join(dir, "env", "n1")+"\n", out)
	_, err := access.LoadIdentity(filepath.Join(dir, "env", "n1"), "::1")
	require.NoError(t, err)

	_, out, _ = invoke(t, "certs", "n1", "--out", filepath.Join(dir, "flag"))
	assert.Equal(t, filepath.Join(dir, "flag", "n1")+"\n", out)

	t.Setenv("GALE_DAYS", "many")
	status, _, said := invoke(t, "certs", "n1")
	assert.Equal(t, exit.Usage, status)
	assert.Contains(t, said, "GALE_DAYS")
}

func TestCertsRenewsEveryNodeForItsOwnNames(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "certs")
	status, _, said := invoke(t, "certs", "--renew", "--out", dir)
	assert.NotZero(t, status)
	assert.Contains(t, said, "name the folder that 'gale certs' first wrote")
	assert.NoDirExists(t, dir)
	for _, args := range [][]string{{"certs"}, {"certs", "n1", "--renew"}} {
		status, _, said = invoke(t, append(args, "--out", dir)...)
		assert.Equal(t, exit.Usage, status)
		assert.Contains(t, said, "either the nodes' hosts or --renew")
	}

	_, first, _ := invoke(t, "certs", "n1,::1", "n2", "--days", "1", "--out", dir)
	old, err := access.LoadIdentity(filepath.Join(dir, "n1"), "::1")
	require.NoError(t, err)
	_, second, _ := invoke(t, "certs", "--renew", "--out", dir)
	assert.Equal(t, first, second)
	renewed, err := access.LoadIdentity(filepath.Join(dir, "n1"), "::1")
	require.NoError(t, err)
	assert.Equal(t, old.CA, renewed.CA)
	assert.True(t, renewed.Names("n1"))
	assert.Greater(t, renewed.Expiries()["own"], old.Expiries()["own"].AddDate(1, 0, 0))
}

func TestWrongSetUpWritesNothing(t *testing.T) {
	t.Setenv(access.Env, "")
	dir := filepath.Join(t.TempDir(), "new")
	for want, args := range map[string][]string{
		"unknown command":           {"nimbos"},
		"unknown flag":              {"nimbus", "--bootstrap"},
		"give --dir":                {"nimbus"},
		"so it needs TLS":           {"nimbus", "--dir", dir, "--advertise", "n1.invalid"},
		"missing [nats-key]":        {"nimbus", "--dir", dir, "--nats-cert", "c"},
		"give it without a port":    {"certs", "--out", dir, "n1", "n2:7420"},
		"--days must be":            {"certs", "--out", dir, "n1", "--days", "0"},
		"say 'node list'":           {"node"},
		"--cluster or GALE_CLUSTER": {"node", "list"},
	} {
		status, out, said := invoke(t, args...)
		assert.Equal(t, exit.Usage, status, args)
		assert.Empty(t, out)
		assert.Contains(t, said, want)
	}
	assert.NoDirExists(t, dir)
}

func TestVersionAndCompletion(t *testing.T) {
	_, out, _ := invoke(t, "version")
	assert.Contains(t, out, fmt.Sprint("protocol ", control.Protocol))
	_, out, _ = invoke(t, "completion", "bash")
	assert.Contains(t, out, "__start_gale")
	_, out, _ = invoke(t, "__complete", "nimbus", "--pe")
	assert.Contains(t, out, "--peers")
}
