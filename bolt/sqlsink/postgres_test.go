//go:build unix

package sqlsink_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt/sqlsink"
	conformance "github.com/gale-stream/gale/connector/connectortest"
	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/topology"
)

func TestPostgreSQL(t *testing.T) {
	t.Parallel()
	server := connectors.StartPostgres(t)
	d := database{sqlsink.PostgreSQL, "pgx", server.URL()}
	d.run(t, eitherDialect, blameTests, valueTests, levelTests, postgresBlameTests, postgresValueTests)
	t.Run("conformance", func(t *testing.T) { conformsInPostgres(t, server) })

	t.Run("tasks that share keys never deadlock", func(t *testing.T) {
		d.rows(t, "CREATE TABLE locked_numeric (word NUMERIC PRIMARY KEY, n BIGINT)")
		for _, table := range []string{"locked_text", "locked_numeric"} {
			var counts []count
			for i := range 1000 { // One task gets the keys rising, and the other falling.
				counts = append(counts, count{fmt.Sprint(i), 1}, count{fmt.Sprint(999 - i), 1})
			}
			w := connectors.Write(t, sqlsink.New(d.sums(table)), topology.Parallelism(2))
			require.NoError(t, w.End(slices.Repeat(counts, 3)...))
			assert.Empty(t, w.Logged("40P01"))
			assert.Equal(t, []string{"1000 6 6"}, d.rows(t, "SELECT count(*), min(n), max(n) FROM "+table))
		}
	})

	t.Run("a crash of the server costs no data", func(t *testing.T) {
		w := connectors.Write(t, sqlsink.New(d.sums("crashed")), topology.ShadowedUpTo(50))
		w.Send(ones(1000, 100)...)
		localrun.Eventually(t, "the sink was open", func() bool { return w.Connector().Released > 0 })
		server.Stop()
		w.Send(ones(1000, 100)...)
		server.AwaitRetries(t)
		server.Start()
		require.NoError(t, w.End(ones(1000, 100)...))
		assert.Equal(t, []string{"100 30 30"}, d.rows(t, "SELECT count(*), min(n), max(n) FROM crashed"))
		assert.Len(t, w.Logged(connectors.OutageBegins), 1)
	})

	t.Run("a server that is down at the start is waited for", func(t *testing.T) {
		server.Stop()
		w := connectors.Write(t, sqlsink.New(d.sums("awaited")))
		w.Send(count{"a", 1})
		w.AwaitLog("cannot be reached yet")
		server.Start()
		require.NoError(t, w.End())
		assert.Equal(t, []string{"a 1"}, d.rows(t, "SELECT * FROM awaited"))
	})

	t.Run("a commit whose reply is lost is not repeated", func(t *testing.T) {
		happened := server.LoseReplyTo("commit")
		require.NoError(t, connectors.Write(t, sqlsink.New(d.sums("unsure"))).End(count{"a", 1}))
		assert.True(t, happened())
		assert.Equal(t, []string{"a 1"}, d.rows(t, "SELECT * FROM unsure"))
	})

	t.Run("each way to refuse a row", func(t *testing.T) {
		d.rows(t, "CREATE SCHEMA other")
		d.rows(t, "CREATE TABLE other.known AS SELECT 1::smallint AS n")
		d.rows(t, "ALTER TABLE other.known ADD PRIMARY KEY (n)")
		d.rows(t, "CREATE TABLE other.narrow (word VARCHAR(4) PRIMARY KEY, n SMALLINT REFERENCES other.known DEFERRABLE INITIALLY DEFERRED)")
		var dead localrun.List[count]
		config := d.sums("narrow")
		config.Schema, config.DeadLetter = "other", dead.DeadLetter
		bad := []count{{"longer", 1}, {"a\x00", 1}, {"\xff", 1}, {"big", 1 << 20}, {"fk", 2}}
		require.NoError(t, connectors.Write(t, sqlsink.New(config)).End(append(bad, count{"good", 1})...))
		assert.Equal(t, bad, dead.Values())
		assert.Equal(t, []string{"good 1"}, d.rows(t, "SELECT * FROM other.narrow"))
	})

	t.Run("TLS and a password", func(t *testing.T) {
		secure := d
		secure.source = strings.Replace(d.source, "sslmode=disable", "sslmode=verify-full&sslrootcert="+server.Certificate, 1)
		require.NoError(t, connectors.Write(t, sqlsink.New(secure.sums("secure"))).End(count{"a", 1}))
		assert.Equal(t, []string{"a 1"}, d.rows(t, "SELECT * FROM secure"))

		secure.source = strings.Replace(secure.source, server.Password, "mistyped", 1)
		err := connectors.Write(t, sqlsink.New(secure.sums("secure"))).End()
		assert.ErrorContains(t, err, "password authentication failed")
		assert.NotContains(t, err.Error(), "mistyped")
	})
}

// conformsInPostgres gives each check a schema and a proxy of its own.
func conformsInPostgres(t *testing.T, server *connectors.Postgres) {
	direct := database{sqlsink.PostgreSQL, "pgx", server.URL()}
	conformance.TestSink(t, func(t *testing.T) conformance.Destination[int64] {
		schema, proxy := "s"+strings.ToLower(rand.Text()), connectors.NewProxy(t)
		direct.rows(t, "CREATE SCHEMA "+schema)
		proxy.Route(server.Address)
		proxied := database{sqlsink.PostgreSQL, "pgx", strings.Replace(server.URL(), server.Address, proxy.Address, 1)}
		d := destination(t, direct, proxied, schema, "SERIAL")
		d.Cut, d.Mend = func() { proxy.Route("") }, func() { proxy.Route(server.Address) }
		return d
	})
}
