package connector_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/kafkasink"
	"github.com/gale-stream/gale/bolt/natssink"
	"github.com/gale-stream/gale/bolt/window"
	"github.com/gale-stream/gale/spout/filespout"
	"github.com/gale-stream/gale/spout/kafkaspout"
	"github.com/gale-stream/gale/spout/natsspout"
	"github.com/gale-stream/gale/topology"
)

func TestTheTopologiesOnTheConnectorsPagesBuild(t *testing.T) {
	source, err := os.ReadFile("pages_test.go")
	require.NoError(t, err)
	for name, define := range map[string]func(*topology.Builder){"files": filesPage, "kafka": kafkaPage, "nats": natsPage} {
		page, err := os.ReadFile("../docs/" + name + ".md")
		require.NoError(t, err)
		code := regexp.MustCompile("(?s)```go\n(.*?)```").FindSubmatch(page)[1]
		assert.Contains(t, strings.ReplaceAll(string(source), "\n\t", "\n"), string(code), name)
		_, err = topology.Build(name, define)
		assert.NoError(t, err, name)
	}
}

func filesPage(b *topology.Builder) {
	type Sale struct {
		City      string
		UnitPrice float64
		Sold      time.Time `csv:"sold|date"`
	}

	sales := topology.AddSpout(b, "sales", filespout.New(filespout.Config[Sale]{
		Paths: []string{"exports/*.csv"}, CSV: &filespout.CSV{},
	}))
	lines := topology.AddSpout(b, "lines", filespout.New(filespout.Config[string]{
		Paths: []string{"/var/log/app.log"}, Follow: true, Decode: filespout.Text,
	}))
	topology.AddSink(b, "sold", sales.Global(), bolt.Each(func(Sale) error { return nil }))
	topology.AddSink(b, "logged", lines.Global(), bolt.Each(func(string) error { return nil }))
}

type Order struct {
	Customer string
	Total    int
}

func kafkaPage(b *topology.Builder) {
	brokers := []string{"localhost:9092"}
	orders := topology.AddSpout(b, "orders", kafkaspout.New(kafkaspout.Config[Order]{
		Brokers: brokers, Topic: "orders", Group: "large-orders",
	}), topology.Parallelism(4))
	large := topology.AddBolt(b, "large", orders.Global(), bolt.Filter(func(o Order) bool { return o.Total > 1000 }))
	topology.AddSink(b, "out", large.Global(), kafkasink.New(kafkasink.Config[Order]{
		Brokers: brokers, Topic: "large-orders",
		Key: func(o Order) []byte { return []byte(o.Customer) },
	}), topology.Shadowed())
}

type Click struct {
	Path string
	At   time.Time
}

func (c Click) Page() string    { return c.Path }
func (c Click) Time() time.Time { return c.At }

func natsPage(b *topology.Builder) {
	clicks := topology.AddSpout(b, "clicks", natsspout.JetStream(natsspout.JetStreamConfig[Click]{
		URL: "tls://nats.example.com", Options: []nats.Option{nats.UserCredentials("app.creds")},
		Stream: "CLICKS", Consumer: "click-counter",
	}), topology.Parallelism(4))
	topology.EventTime(clicks, Click.Time, topology.Watermarks{Lag: 2 * time.Second})
	counts, _ := window.Count(b, "count", window.ByKey(clicks, Click.Page).EventTime(Click.Time), window.Tumbling(time.Minute))
	topology.AddSink(b, "publish", counts.Global(), natssink.JetStream(natssink.Config[window.Result[string, int64]]{
		URL: "tls://nats.example.com", Options: []nats.Option{nats.UserCredentials("app.creds")},
		Subject: "counts", Tokens: func(r window.Result[string, int64]) []string { return []string{r.Key} },
	}), topology.Shadowed())
}
