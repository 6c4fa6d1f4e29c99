package node

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control/access"
)

// scrape returns a node's metrics.
func scrape(t rig, d *Daemon) string {
	machine := t.world.Machine(home)
	client := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: d.identity.Peer().RootCAs},
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) { return machine.Dial(ctx, address) },
	}}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, d.File().HTTP+"/metrics", nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+string(d.credential))
	answer, err := client.Do(request)
	require.NoError(t, err)
	defer func() { _ = answer.Body.Close() }()
	text, err := io.ReadAll(answer.Body)
	require.NoError(t, err)
	return string(text)
}

func TestAllPortsOutliveTheCertificateThatTheyBeganWith(t *testing.T) {
	simulated(t, func(t rig) {
		configs := plan(t, 2)
		authority, err := access.OpenAuthority(filepath.Dir(configs[0].TLSDir))
		require.NoError(t, err)
		const life = 20 * time.Second
		_, err = authority.Issue(configs[0].Peers, life)
		require.NoError(t, err)
		nodes := startAll(t, configs...)
		_, err = access.Renew(filepath.Dir(configs[0].TLSDir), time.Hour)
		require.NoError(t, err)
		expiry := time.Now().Add(time.Hour)
		time.Sleep(life)

		// Every connection between the nodes is made anew, in both directions.
		mend := isolate(t, configs, 0)
		time.Sleep(3 * helloTimeout)
		mend()
		for _, d := range nodes {
			conn := connect(t, through(d))
			awaitWhole(t, conn, 2)
			upload(t, conn).check(t, conn)
			seconds := strconv.FormatFloat(float64(expiry.Unix()), 'g', -1, 64)
			assert.Contains(t, scrape(t, d), fmt.Sprintf("gale_certificate_expiry_timestamp_seconds{certificate=%q} %s\n", "own", seconds))
			assert.Contains(t, scrape(t, d), `gale_certificate_expiry_timestamp_seconds{certificate="ca"}`)
		}
	})
}
