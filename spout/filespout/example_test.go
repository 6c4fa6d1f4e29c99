package filespout_test

import (
	"context"
	"fmt"
	"os"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt/jsonlsink"
	"github.com/gale-stream/gale/spout/filespout"
	"github.com/gale-stream/gale/topology"
)

func Example() {
	type usage struct {
		City  string
		Calls int
	}
	t, err := topology.Build("convert", func(b *topology.Builder) {
		rows := topology.AddSpout(b, "rows", filespout.New(filespout.Config[usage]{
			Paths: []string{"testdata/*.csv"}, CSV: &filespout.CSV{},
		}))
		topology.AddSink(b, "print", rows.Global(), jsonlsink.New(jsonlsink.Config[usage]{Writer: os.Stdout}), topology.Shadowed())
	})
	if err == nil {
		_, err = gale.Run(context.Background(), t)
	}
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// {"City":"Milano","Calls":12}
	// {"City":"Trento","Calls":3}
}
