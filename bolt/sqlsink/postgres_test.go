//go:build unix

package sqlsink_test

import (
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt/sqlsink"
	"github.com/gale-stream/gale/internal/connectortest"
	"github.com/gale-stream/gale/topology"
)

func TestPostgreSQL(t *testing.T) {
	t.Parallel()
	server := connectortest.StartPostgres(t)
	d := database{sqlsink.PostgreSQL, "pgx", server.URL()}
	for name, test := range eitherDialect {
		t.Run(name, func(t *testing.T) { test(t, d) })
	}

	t.Run("a crash of the server costs no data", func(t *testing.T) {
		w := connectortest.Write(t, sqlsink.New(d.sums("crashed")), topology.ShadowedUpTo(50))
		w.Send(ones(1000, 100)...)
		connectortest.Eventually(t, "the sink was open", func() bool { return w.Connector().Released > 0 })
		server.Stop()
		w.Send(ones(1000, 100)...)
		server.AwaitRetries(t)
		server.Start()
		require.NoError(t, w.End(ones(1000, 100)...))
		assert.Equal(t, []string{"100 30 30"}, d.rows(t, "SELECT count(*), min(n), max(n) FROM crashed"))
		assert.Len(t, w.Logged(connectortest.OutageBegins), 1)
	})

	t.Run("a server that is down at the start is waited for", func(t *testing.T) {
		server.Stop()
		w := connectortest.Write(t, sqlsink.New(d.sums("awaited")))
		w.Send(count{"a", 1})
		w.AwaitLog("cannot be reached yet")
		server.Start()
		require.NoError(t, w.End())
		assert.Equal(t, []string{"a 1"}, d.rows(t, "SELECT * FROM awaited"))
	})

	t.Run("a commit whose reply is lost is not repeated", func(t *testing.T) {
		happened := server.LoseReplyTo("commit")
		require.NoError(t, connectortest.Write(t, sqlsink.New(d.sums("unsure"))).End(count{"a", 1}))
		assert.True(t, happened())
		assert.Equal(t, []string{"a 1"}, d.rows(t, "SELECT * FROM unsure"))
	})

	t.Run("each way to refuse a row", func(t *testing.T) {
		d.rows(t, "CREATE SCHEMA other")
		d.rows(t, "CREATE TABLE other.known AS SELECT 1::smallint AS n")
		d.rows(t, "ALTER TABLE other.known ADD PRIMARY KEY (n)")
		d.rows(t, "CREATE TABLE other.narrow (word VARCHAR(4) PRIMARY KEY, n SMALLINT REFERENCES other.known DEFERRABLE INITIALLY DEFERRED)")
		var dead connectortest.List[count]
		config := d.sums("narrow")
		config.Schema, config.DeadLetter = "other", dead.DeadLetter
		bad := []count{{"longer", 1}, {"a\x00", 1}, {"\xff", 1}, {"big", 1 << 20}, {"fk", 2}}
		require.NoError(t, connectortest.Write(t, sqlsink.New(config)).End(append(bad, count{"good", 1})...))
		assert.Equal(t, bad, dead.Values())
		assert.Equal(t, []string{"good 1"}, d.rows(t, "SELECT * FROM other.narrow"))
	})

	t.Run("TLS and a password", func(t *testing.T) {
		secure := d
		secure.source = strings.Replace(d.source, "sslmode=disable", "sslmode=verify-full&sslrootcert="+server.Certificate, 1)
		require.NoError(t, connectortest.Write(t, sqlsink.New(secure.sums("secure"))).End(count{"a", 1}))
		assert.Equal(t, []string{"a 1"}, d.rows(t, "SELECT * FROM secure"))

		secure.source = strings.Replace(secure.source, server.Password, "mistyped", 1)
		err := connectortest.Write(t, sqlsink.New(secure.sums("secure"))).End()
		assert.ErrorContains(t, err, "password authentication failed")
		assert.NotContains(t, err.Error(), "mistyped")
	})
}
