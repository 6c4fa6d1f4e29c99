package access

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const day = 24 * time.Hour

// logLines takes what a watcher logs.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

// after lets time pass, and returns what has been logged since the last call.
func (l logLines) after(d time.Duration) string {
	time.Sleep(d)
	synctest.Wait()
	var text strings.Builder
	for range len(l) {
		text.WriteString(<-l)
	}
	return text.String()
}

func watch(ctx context.Context, id *Identity) logLines {
	lines := make(logLines, 100)
	go id.Watch(ctx, slog.New(slog.NewTextHandler(lines, nil)))
	return lines
}

func issued(t *testing.T, root, host string, life time.Duration) string {
	a, err := OpenAuthority(root)
	require.NoError(t, err)
	dir, err := a.Issue([]string{host}, life)
	require.NoError(t, err)
	return dir
}

// install copies the first part of a file.
func install(t *testing.T, to, from, name string, part float64) {
	data, err := os.ReadFile(filepath.Join(from, name))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(to, name), data[:int(float64(len(data))*part)], 0o600))
}

func TestOnlyAWholeAndFittingPairIsTakenUp(t *testing.T) {
	for name, node := range map[string]bool{"a node": true, "a supervisor": false} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				root, dir := t.TempDir(), t.TempDir()
				require.NoError(t, os.CopyFS(dir, os.DirFS(issued(t, root, "n1", 100*day))))
				require.NoError(t, os.Chmod(filepath.Join(dir, keyFile), 0o600))
				id, err := LoadServer(dir)
				if node {
					id, err = LoadIdentity(dir, "n1")
				}
				require.NoError(t, err)
				log, first := watch(t.Context(), id), id.Expiries()

				refused := func(from string, key, cert float64, why string) {
					t.Helper()
					install(t, dir, from, keyFile, key)
					install(t, dir, from, certFile, cert)
					assert.Regexp(t, "the one from before stays in use.*"+why, log.after(reloadPeriod))
					assert.Empty(t, log.after(time.Minute), "it is said once")
					assert.Equal(t, first, id.Expiries())
				}
				good := t.TempDir()
				for _, file := range []string{keyFile, certFile} {
					install(t, good, dir, file, 1)
				}
				mend := func() {
					install(t, dir, good, keyFile, 1)
					install(t, dir, good, certFile, 1)
					assert.Empty(t, log.after(reloadPeriod))
				}
				for _, c := range []struct {
					root, host string
					life       time.Duration
					key, cert  float64
					why        string
					forNode    bool
				}{
					{root, "n1", day, 0.5, 1, "PEM", false},
					{root, "n1", day, 1, 0.5, "PEM", false},
					{root, "n1", -time.Hour, 1, 1, "expired", false},
					{root, "n2", day, 1, 1, "not n1", true},
					{t.TempDir(), "n1", day, 1, 1, "unknown authority", true},
				} {
					if node || !c.forNode {
						refused(issued(t, c.root, c.host, c.life), c.key, c.cert, c.why)
						mend()
					}
				}

				renewed := issued(t, root, "n1", 200*day)
				install(t, dir, renewed, keyFile, 1)
				assert.Contains(t, log.after(reloadPeriod), "private key does not match")
				install(t, dir, renewed, certFile, 1)
				assert.Contains(t, log.after(reloadPeriod), "a new certificate is in use")
				shown, err := id.Server().GetCertificate(nil)
				require.NoError(t, err)
				assert.Greater(t, time.Until(shown.Leaf.NotAfter), 199*day)
				assert.Equal(t, shown.Leaf.NotAfter, id.Expiries()["own"])

				if install(t, dir, issued(t, t.TempDir(), "n1", day), caFile, 1); node {
					assert.Contains(t, log.after(reloadPeriod), "ca.crt has changed")
				}
			})
		})
	}
}

func TestANodeThatTrustsTwoCAsMovesToTheLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := issued(t, t.TempDir(), "n1", 100*day)
		time.Sleep(day)
		next := issued(t, t.TempDir(), "n1", 100*day)
		var both []byte
		for _, from := range []string{dir, next} {
			ca, err := os.ReadFile(filepath.Join(from, caFile))
			require.NoError(t, err)
			both = append(both, ca...)
		}
		require.NoError(t, WritePrivate(filepath.Join(dir, caFile), both))
		id, err := LoadIdentity(dir, "n1")
		require.NoError(t, err)
		log, before := watch(t.Context(), id), id.Expiries()["ca"]
		install(t, dir, next, keyFile, 1)
		install(t, dir, next, certFile, 1)
		assert.Contains(t, log.after(reloadPeriod), "a new certificate is in use")
		assert.Equal(t, before.Add(day), id.Expiries()["ca"])
	})
}

func TestAWarningComesWellBeforeAnExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := t.TempDir()
		// said returns what a node says in the first minute after its start.
		said := func(dir string) string {
			id, err := LoadIdentity(dir, "n1")
			require.NoError(t, err)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			return watch(ctx, id).after(time.Minute)
		}
		dir := issued(t, root, "n1", 730*day)
		caExpiry := time.Now().Add(caLife)
		time.Sleep(669 * day)
		assert.Empty(t, said(dir))
		time.Sleep(2 * day)
		assert.Equal(t, 1, strings.Count(said(dir), "the certificate expires soon"))

		assert.Empty(t, said(issued(t, root, "n1", 7*day)), "a short life is no news")
		time.Sleep(6 * day)
		assert.Contains(t, said(dir), "the certificate expires soon")

		time.Sleep(time.Until(caExpiry) - 364*day)
		assert.Contains(t, said(issued(t, root, "n1", 730*day)), "the CA expires soon")
		time.Sleep(365 * day)
		_, err := Renew(root, day)
		assert.ErrorContains(t, err, "make a new one in another folder")
	})
}
