package sqlsink_test

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt/sqlsink"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

func Example() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir) //nolint:errcheck // It is only scratch space.
	open := func() (*sql.DB, error) { return sql.Open("sqlite", filepath.Join(dir, "views.db")) }

	t, err := topology.Build("views", func(b *topology.Builder) {
		pages := topology.AddSpout(b, "pages", spout.Values("/", "/about", "/"))
		topology.AddSink(b, "store", pages.Global(), sqlsink.New(sqlsink.Config[string]{
			Dialect: sqlsink.SQLite, Open: open, Table: "views", Level: "level",
			Key: []sqlsink.Column[string]{sqlsink.Text("page", func(page string) string { return page })},
			Add: []sqlsink.Column[string]{sqlsink.Int("views", func(string) int64 { return 1 })},
		}), topology.Shadowed())
	})
	if err == nil {
		_, err = gale.Run(context.Background(), t)
	}
	if err != nil {
		fmt.Println(err)
		return
	}

	db, _ := open()
	defer db.Close() //nolint:errcheck // It is only read.
	var views, level float64
	err = db.QueryRow("SELECT views, level FROM views WHERE page = '/'").Scan(&views, &level)
	fmt.Println(views, level, err)
	// Output: 2 1 <nil>
}
