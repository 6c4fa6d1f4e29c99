package supervisor_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/nimbus"
	"github.com/gale-stream/gale/supervisor"
)

func TestWrongSettingsWriteNothing(t *testing.T) {
	t.Setenv("GALE_CLUSTER", "")
	dir := filepath.Join(t.TempDir(), "new")
	for want, cfg := range map[string]supervisor.Config{
		"--dir is needed":     {},
		`--name is "a/b"`:     {Dir: dir, Name: "a/b"},
		"--slots is 0":        {Dir: dir, Hardware: &supervisor.Hardware{}},
		`the tag "a b"`:       {Dir: dir, Hardware: &supervisor.Hardware{Slots: 1, Tags: []string{"a b"}}},
		"--secrets: ":         {Dir: dir, Secrets: supervisor.Secrets{Dir: dir}},
		"--http: ":            {Dir: dir, HTTP: "nowhere"},
		"no cluster is given": {Dir: dir, Name: "s1"},
	} {
		err := supervisor.Run(t.Context(), cfg)
		assert.ErrorIs(t, err, supervisor.ErrInvalid)
		assert.ErrorContains(t, err, want)
	}
	assert.NoDirExists(t, dir)
}

func TestALaterSupervisorTakesTheName(t *testing.T) {
	node, err := nimbus.Start(t.Context(), nimbus.Config{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, node.Close()) })
	ctx, leave := context.WithCancel(t.Context())
	defer leave()

	first := supervisor.Config{Dir: t.TempDir(), ClusterFile: node.ClusterFile(), Name: "s1"}
	second, left := first, make(chan error, 1)
	second.Dir = t.TempDir()
	first.Ready = func() { go func() { left <- supervisor.Run(ctx, second) }() }
	require.ErrorIs(t, supervisor.Run(ctx, first), supervisor.ErrSuperseded)
	leave()
	assert.NoError(t, <-left)
}

func TestTheListenerTakesUpANewCertificateAndTellsWhenItExpires(t *testing.T) {
	node, err := nimbus.Start(t.Context(), nimbus.Config{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, node.Close()) })
	cluster, err := access.Load(node.ClusterFile())
	require.NoError(t, err)
	authority, err := access.OpenAuthority(t.TempDir())
	require.NoError(t, err)
	secrets, err := authority.Issue([]string{"127.0.0.1"}, time.Hour)
	require.NoError(t, err)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())

	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	cfg := supervisor.Config{Dir: t.TempDir(), ClusterFile: node.ClusterFile(), Name: "s1", HTTP: free.Addr().String(), HTTPTLSDir: secrets}
	cfg.Ready = func() {
		defer leave()
		_, err := authority.Issue([]string{"127.0.0.1"}, 2*time.Hour)
		assert.NoError(t, err)
		renewed, err := access.LoadIdentity(secrets, "127.0.0.1")
		if !assert.NoError(t, err) {
			return
		}
		client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: renewed.Peer().RootCAs}}}
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+cfg.HTTP+"/metrics", nil)
		request.Header.Set("Authorization", "Bearer "+string(cluster.Credential))
		expiry := renewed.Expiries()["own"]
		assert.Eventually(t, func() bool {
			answer, err := client.Do(request)
			if err != nil {
				return false
			}
			defer func() { _ = answer.Body.Close() }()
			text, _ := io.ReadAll(answer.Body)
			return answer.TLS.PeerCertificates[0].NotAfter.Equal(expiry) &&
				strings.Contains(string(text), fmt.Sprintf(`gale_certificate_expiry_timestamp_seconds{certificate="own"} %g`, float64(expiry.Unix())))
		}, time.Minute, 250*time.Millisecond)
	}
	assert.NoError(t, supervisor.Run(ctx, cfg))
}
