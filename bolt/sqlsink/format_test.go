package sqlsink_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt/sqlsink"
	"github.com/gale-stream/gale/internal/testing/connectors"
)

// epochsV1 is never changed: it stands for what is in users' databases.
const epochsV1 = "CREATE TABLE gale_epochs_v1 (writer TEXT NOT NULL PRIMARY KEY, epoch BIGINT NOT NULL)"

func TestAStoredTableOfEpochsIsHonoured(t *testing.T) {
	page, err := os.ReadFile("../../docs/sql.md")
	require.NoError(t, err)
	assert.Contains(t, string(page), epochsV1)

	d := database{sqlsink.SQLite, "sqlite", filepath.Join(t.TempDir(), "db")}
	d.rows(t, epochsV1)
	d.rows(t, "INSERT INTO gale_epochs_v1 VALUES ('w', 7)")
	d.rows(t, `CREATE TABLE "sums" ("word" TEXT NOT NULL, "n" INTEGER NOT NULL, "level" REAL NOT NULL, PRIMARY KEY ("word"))`)
	d.rows(t, "INSERT INTO sums VALUES ('new', 5, 0.5)")
	config := d.sums("sums")
	config.Level = "level"
	sink := sqlsink.New(config)
	require.NoError(t, connectors.Release(t, sink, "w", 7, count{"repeated", 1}))
	require.NoError(t, connectors.Release(t, sink, "w", 8, count{"new", 1}))
	assert.Equal(t, []string{"new 6 0.5"}, d.rows(t, "SELECT * FROM sums"))
	assert.Equal(t, []string{"w 8"}, d.rows(t, "SELECT * FROM gale_epochs_v1"))
}

func TestTheCodeOnThePageIsFromTheExample(t *testing.T) {
	page, err := os.ReadFile("../../docs/sql.md")
	require.NoError(t, err)
	example, err := os.ReadFile("example_test.go")
	require.NoError(t, err)
	code := regexp.MustCompile("(?s)```go\n(.*?)```").FindSubmatch(page)[1]
	assert.Contains(t, strings.ReplaceAll(string(example), "\n\t\t", "\n"), string(code))
}
