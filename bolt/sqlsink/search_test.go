package sqlsink_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt/sqlsink"
	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/localrun"
)

// trigger has a table run statements for each row that meets a condition, and returns what drops the trigger.
func (d database) trigger(t *testing.T, table, event, condition, statements string) (drop string) {
	if d.dialect == sqlsink.SQLite {
		d.rows(t, fmt.Sprintf("CREATE TRIGGER %[1]s_guard %s ON %[1]s WHEN %[3]s BEGIN %s; END", table, event, condition, statements))
		return "DROP TRIGGER " + table + "_guard"
	}
	d.rows(t, fmt.Sprintf("CREATE FUNCTION %s_guard() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN IF %s THEN %s; END IF; RETURN NEW; END $$", table, condition, statements))
	d.rows(t, fmt.Sprintf("CREATE TRIGGER guard %[2]s ON %[1]s FOR EACH ROW EXECUTE FUNCTION %[1]s_guard()", table, event))
	return "DROP TRIGGER guard ON " + table
}

func (d database) raise() string {
	if d.dialect == sqlsink.SQLite {
		return "SELECT RAISE(ABORT, 'no')"
	}
	return "RAISE 'no'"
}

// release writes each list as an epoch of a new sink, and returns the dead letters.
func release[T any](t *testing.T, config sqlsink.Config[T], epochs ...[]T) []T {
	t.Helper()
	var dead localrun.List[T]
	config.DeadLetter = dead.DeadLetter
	for i, values := range epochs {
		require.NoError(t, connectors.Release(t, sqlsink.New(config), config.Table, uint64(i+1), values...))
	}
	return dead.Values()
}

// refusesOnlyTheBadRow tries the word "bad" among others, and then alone.
func (d database) refusesOnlyTheBadRow(t *testing.T, table string) {
	t.Helper()
	bad := count{"bad", 1}
	assert.Equal(t, []count{bad, bad}, release(t, d.sums(table), []count{{"a", 1}, bad, {"c", 1}, {"a", 1}}, []count{bad}), table)
	assert.Equal(t, []string{"a 2", "c 1"}, d.rows(t, "SELECT word, n FROM "+table+" ORDER BY word"), table)
}

// waits checks that an epoch is held until a statement mends the table, and is then written whole.
func (d database) waits(t *testing.T, table, mend string, counts ...count) {
	t.Helper()
	var dead localrun.List[count]
	config := d.sums(table)
	config.DeadLetter = dead.DeadLetter
	var before int
	_, err := fmt.Sscan(d.rows(t, "SELECT COALESCE(sum(n), 0) FROM "+table)[0], &before)
	require.NoError(t, err)
	w := connectors.WriteEpoch(t, sqlsink.New(config), table, 1, counts...)
	localrun.Eventually(t, "the sink had tried", func() bool { return len(w.Logged(connectors.OutageBegins))+len(dead.Values()) > 0 })
	d.rows(t, mend)
	require.NoError(t, w.Wait())
	assert.Empty(t, dead.Values(), table)
	assert.Equal(t, []string{fmt.Sprint(before + len(counts))}, d.rows(t, "SELECT sum(n) FROM "+table), table)
}

func (d database) create(t *testing.T, table string, words ...string) {
	d.rows(t, "CREATE TABLE "+table+" (word TEXT PRIMARY KEY, n BIGINT)")
	for _, word := range words {
		d.rows(t, "INSERT INTO "+table+" VALUES ('"+word+"', 1)")
	}
}

var blameTests = suite{
	"a table that takes no row is waited for": func(t *testing.T, d database) {
		d.create(t, "closed", "old")
		d.waits(t, "closed", d.trigger(t, "closed", "BEFORE INSERT", "true", d.raise()), count{"a", 1})
		d.create(t, "closed_empty")
		d.waits(t, "closed_empty", d.trigger(t, "closed_empty", "AFTER INSERT", "true", d.raise()), ones(20, 20)...)
		d.create(t, "frozen", "w0")
		d.waits(t, "frozen", d.trigger(t, "frozen", "AFTER UPDATE", "true", d.raise()), ones(20, 1)...)
		d.rows(t, "CREATE TABLE widened (word TEXT PRIMARY KEY, n BIGINT, more TEXT NOT NULL)")
		d.waits(t, "widened", "ALTER TABLE widened DROP COLUMN more", count{"a", 1})
	},
	"bad rows alone in an epoch block nothing": func(t *testing.T, d database) {
		d.create(t, "first")
		d.trigger(t, "first", "BEFORE INSERT", "NEW.n < 0", d.raise())
		burst := slices.Repeat([]count{{"bad", -1}}, 30)
		assert.Len(t, release(t, d.sums("first"), burst[:1], []count{{"a", 1}}, burst), 31)

		d.create(t, "immutable", "a")
		d.trigger(t, "immutable", "BEFORE UPDATE", "true", d.raise())
		assert.Len(t, release(t, d.sums("immutable"), []count{{"a", 1}}), 1)

		d.create(t, "repeats", "w0")
		appends := sqlsink.Config[count]{Dialect: d.dialect, Open: d.open, Table: "repeats", Set: slices.Concat(word, number)}
		assert.Len(t, release(t, appends, ones(20, 1)), 20)
	},
	"a row may refer to one that came before it": func(t *testing.T, d database) {
		d.rows(t, "CREATE TABLE chain (id BIGINT PRIMARY KEY, parent BIGINT REFERENCES chain)")
		assert.Empty(t, release(t, sqlsink.Config[int]{
			Dialect: d.dialect, Open: d.open, Table: "chain",
			Key: []sqlsink.Column[int]{sqlsink.Int("id", func(n int) int64 { return int64(n) })},
			Set: []sqlsink.Column[int]{sqlsink.Int("parent", func(n int) int64 { return int64(max(n-1, 0)) })},
		}, append(localrun.Count(0, 600), 0)))
		assert.Equal(t, []string{"600"}, d.rows(t, "SELECT count(*) FROM chain"))
	},
	"a dead letter with no handler is logged while the topology runs": func(t *testing.T, d database) {
		d.rows(t, "CREATE TABLE logged (word TEXT PRIMARY KEY, n BIGINT CONSTRAINT above_zero CHECK (n > 0))")
		w := connectors.Write(t, sqlsink.New(d.sums("logged")))
		w.Send(count{"a", -1})
		w.AwaitLog("no DeadLetter handler took it")
		assert.Contains(t, w.Logged("no DeadLetter handler took it")[0], "above_zero")
		assert.Error(t, w.End())
	},
}

var sqliteBlameTests = suite{
	"a trigger may refuse a row in any way": func(t *testing.T, d database) {
		for i, way := range []string{"RAISE(ABORT, 'no')", "RAISE(FAIL, 'no')", "RAISE(ROLLBACK, 'no')", "json(NEW.word)"} {
			table := fmt.Sprint("way", i)
			d.create(t, table)
			d.trigger(t, table, "AFTER INSERT", "NEW.word = 'bad'", "SELECT "+way)
			d.refusesOnlyTheBadRow(t, table)
		}
	},
	"a deferred foreign key refuses only its row": func(t *testing.T, d database) {
		d.create(t, "words", "a", "c")
		d.rows(t, "CREATE TABLE deferring (word TEXT PRIMARY KEY REFERENCES words DEFERRABLE INITIALLY DEFERRED, n BIGINT)")
		d.refusesOnlyTheBadRow(t, "deferring")
	},
}

var postgresBlameTests = suite{
	"a trigger may refuse a row in any way": func(t *testing.T, d database) {
		ways := []string{"ASSERT false", "PERFORM 1 / (NEW.n - 1)", "SELECT 1 INTO STRICT NEW.n WHERE false", "PERFORM no_such_function()"}
		for _, code := range []string{"ZZ123", "23514", "42501", "40001", "53100", "08006"} {
			ways = append(ways, "RAISE 'no' USING ERRCODE = '"+code+"'")
		}
		for i, way := range ways {
			table := fmt.Sprint("way", i)
			d.create(t, table)
			d.trigger(t, table, "BEFORE INSERT", "NEW.word = 'bad'", way)
			d.refusesOnlyTheBadRow(t, table)
		}
	},
	"a missing partition is waited for": func(t *testing.T, d database) {
		d.rows(t, "CREATE TABLE parted (word TEXT PRIMARY KEY, n BIGINT CHECK (word <> 'bad')) PARTITION BY RANGE (word)")
		d.rows(t, "CREATE TABLE parted_early PARTITION OF parted FOR VALUES FROM ('a') TO ('m')")
		d.refusesOnlyTheBadRow(t, "parted")
		d.rows(t, "DELETE FROM gale_epochs_v1 WHERE writer = 'parted'")
		d.waits(t, "parted", "CREATE TABLE parted_late PARTITION OF parted DEFAULT", count{"a", 1}, count{"z", 1})
	},
	"a table that a trigger lacks is waited for": func(t *testing.T, d database) {
		d.create(t, "audited", "old")
		d.trigger(t, "audited", "AFTER INSERT OR UPDATE", "true", "INSERT INTO audit VALUES (NEW.word)")
		d.waits(t, "audited", "CREATE TABLE audit (word TEXT)", count{"a", 1})
		d.create(t, "routed")
		d.trigger(t, "routed", "AFTER INSERT", "NEW.word > 'm'", "INSERT INTO late VALUES (NEW.word)")
		d.waits(t, "routed", "CREATE TABLE late (word TEXT)", count{"a", 1}, count{"y", 1}, count{"z", 1})
	},
	"a table that is mended during a search loses no row": func(t *testing.T, d database) {
		d.create(t, "reopened")
		d.rows(t, "CREATE SEQUENCE tries")
		d.trigger(t, "reopened", "BEFORE INSERT", "nextval('tries') <= 8", d.raise())
		assert.Empty(t, release(t, d.sums("reopened"), ones(4, 4)))
		assert.Equal(t, []string{"4"}, d.rows(t, "SELECT sum(n) FROM reopened"))
	},
}
