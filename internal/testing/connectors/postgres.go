//go:build unix

package connectors

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/localrun"
)

// Postgres is a PostgreSQL server of the test's own, behind a proxy. It asks for a password, and
// offers TLS.
type Postgres struct {
	*Proxy
	Password string
	// Certificate is the file of the server's certificate.
	Certificate string

	t        *testing.T
	bin, dir string
	owner    *syscall.Credential // nil unless the test runs as root, which PostgreSQL refuses
	server   *exec.Cmd
}

// StartPostgres starts a server. If PostgreSQL is not installed it skips the test, or fails it if
// GALE_NEED_POSTGRES is set.
func StartPostgres(t *testing.T) *Postgres {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if path, err := exec.LookPath("initdb"); err == nil {
		found = append(found, path)
	}
	if len(found) == 0 {
		require.Empty(t, os.Getenv("GALE_NEED_POSTGRES"), "GALE_NEED_POSTGRES is set, but PostgreSQL is not installed")
		t.Skip("PostgreSQL is not installed: there is no initdb on the PATH or under /usr/lib/postgresql")
	}
	initdb, err := filepath.EvalSymlinks(found[len(found)-1])
	require.NoError(t, err)
	dir, err := os.MkdirTemp("", "gale-postgres") //nolint:usetesting // No other user could enter t.TempDir.
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	p := &Postgres{Proxy: NewProxy(t), Password: rand.Text(), t: t, bin: filepath.Dir(initdb), dir: dir}
	if os.Getuid() == 0 {
		nobody, err := user.Lookup("nobody")
		require.NoError(t, err)
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		require.NoError(t, os.Chown(dir, uid, gid))
	}
	out, err := p.command("initdb", "-D", "data", "-U", "gale", "-A", "scram-sha-256", "--pwfile", p.file("password", []byte(p.Password)),
		"--no-sync", "--locale", "C", "-E", "UTF8").CombinedOutput()
	require.NoError(t, err, "%s", out)
	config, _ := TLS()
	key, err := x509.MarshalPKCS8PrivateKey(config.Certificates[0].PrivateKey)
	require.NoError(t, err)
	p.file("data/server.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	p.Certificate = p.file("data/server.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: config.Certificates[0].Certificate[0]}))
	t.Cleanup(p.Stop)
	p.Start()
	return p
}

// URL returns that of the database, without TLS.
func (p *Postgres) URL() string {
	return fmt.Sprintf("postgres://gale:%s@%s/postgres?sslmode=disable", p.Password, p.Address)
}

func (p *Postgres) file(name string, content []byte) string {
	path := filepath.Join(p.dir, name)
	require.NoError(p.t, os.WriteFile(path, content, 0o600))
	if p.owner != nil {
		require.NoError(p.t, os.Chown(path, int(p.owner.Uid), int(p.owner.Gid)))
	}
	return path
}

func (p *Postgres) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.bin, name), args...)
	cmd.Dir, cmd.SysProcAttr = p.dir, &syscall.SysProcAttr{Credential: p.owner}
	cmd.Env = []string{"HOME=" + p.dir, "LC_ALL=C"}
	return cmd
}

// Start starts the server again, on what it has stored.
func (p *Postgres) Start() {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(p.t, err)
	require.NoError(p.t, free.Close())
	_, port, _ := net.SplitHostPort(free.Addr().String())
	p.server = p.command("postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-l", "-F", "-c", "log_min_messages=fatal")
	p.server.Stderr = p.t.Output()
	require.NoError(p.t, p.server.Start())
	localrun.Eventually(p.t, "PostgreSQL started", func() bool {
		return p.command("pg_isready", "-h", "127.0.0.1", "-p", port, "-U", "gale").Run() == nil
	})
	p.Route(free.Addr().String())
}

// Stop stops the server as a crash would, so that it must recover when it starts.
func (p *Postgres) Stop() {
	if p.server != nil && p.server.Process != nil {
		require.NoError(p.t, p.server.Process.Signal(syscall.SIGQUIT))
		_ = p.server.Wait()
		p.server = nil
		p.Route("")
	}
}
