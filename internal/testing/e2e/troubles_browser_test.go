//go:build unix

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// flaky is a sink whose target is down for as long as the test says.
type flaky struct {
	target
	down *atomic.Bool
}

func (f flaky) EndEpoch(*bolt.SinkCall, bolt.Epoch) error {
	if f.down.Load() {
		return fmt.Errorf("%w: %s", bolt.ErrUnavailable, markup)
	}
	return nil
}

// followedID has all that an address or a page might take for something else.
const followedID = "a/b?c=d&e#f %41+é " + markup

// followedRows asks for its third row to be followed.
type followedRows struct{ rows }

func (r *followedRows) Next(c *spout.Call[int64]) error {
	if r.next != 2 {
		return r.rows.Next(c)
	}
	c.EmitAt(r.next, spout.Position{Partition: "p", Offset: r.next}, spout.Timing{ID: followedID, Follow: true})
	r.next++
	return nil
}

func TestTheDashboardShowsEachSpoutAndWhatIsWrong(test *testing.T) {
	t := onThisMachine(test)
	b := startBrowser(t)
	var down atomic.Bool
	down.Store(true)
	topo, err := topology.Build("p", func(b *topology.Builder) {
		requests := topology.AddSpout(b, "requests", spout.Values[int64](-1, 1, -2, 2), topology.Guarantee(0.9))
		others := topology.AddSpout(b, "rows", func() *followedRows { return &followedRows{rows{end: endless}} }, topology.Guarantee(0.9))
		in := topology.Merge(requests.Global(), others.Global())
		checked := topology.AddBolt(b, "check", in, bolt.Map(func(n int64) (int64, error) {
			if n < 0 {
				return 0, errors.New("negative")
			}
			return n, nil
		}))
		topology.AddSink(b, "out", checked.Global(), func() flaky { return flaky{down: &down} }, topology.Shadowed())
	}, topology.Workers(1), topology.EpochLength(100*time.Millisecond))
	require.NoError(t, err)

	ctx, drain := context.WithCancel(t.Context())
	links, ended := make(chan string, 1), make(chan error, 1)
	go func() {
		_, err := gale.Run(ctx, topo, gale.Dashboard(gale.UI{Address: "127.0.0.1:0", Started: func(link string) { links <- link }}))
		close(links)
		ended <- err
	}()
	defer func() {
		down.Store(false)
		drain()
		assert.ErrorIs(t, <-ended, gale.ErrWithheld)
	}()
	link, err := url.Parse(<-links)
	require.NoError(t, err)
	api := visitor{t, "http://" + link.Host, access.Secret(link.Query().Get("token"))}
	program.Await(t, "it is ready", func() bool { return api.ask("GET /readyz") == "200 ok\n" })

	b.do(chromedp.Navigate(link.String()))
	b.await("#topologies", `outage at "out"`)
	b.click("#topologies a")
	b.await("#verdict.bad", "sink down")
	b.await("#reason", markup)
	assert.Contains(t, b.text("#reason"), `outage at "out"`)
	b.assertNoMarkupRan()
	assert.Equal(t, "rewind", b.text("#figure-recovery"))
	b.awaitMatch("#spouts td", "^requests\n4\n2\n2\n50%\n(50%)?\n90%\n")
	assert.Regexp(t, "^Name\nRoots\ncomplete\nfailed\nLevel\nLast minute\nGuarantee\n", b.text("#spouts th"))
	b.await("#components thead", "Unwritten")
	metrics := api.scrape()
	assert.Contains(t, metrics, `gale_component_outage{component="out",topology="p"} 1`+"\n")
	assert.Contains(t, metrics, `gale_source_level_ratio{component="requests",topology="p"} 0.5`+"\n")
	assert.Contains(t, api.ask("GET /api/v1/topologies/p"), `"spouts":[{"name":"requests","level":0.5,`)

	down.Store(false)
	b.until(`!/^outage/.test(document.querySelector("#reason").textContent)`)
	b.await("#verdict, #notices", `withheld results at "out"`)
	assert.NotEmpty(t, b.text("#figure-withheld"))

	b.findsARoot()
}

func (b browser) findsARoot() {
	b.do(chromedp.SendKeys(chromedp.CSS("#root-id"), "nobody"))
	b.awaitUpdates(1)
	assert.Equal(b.t, "root-id nobody", b.eval(`document.activeElement.id + " " + document.activeElement.value`), "typing outlasts an update")
	b.click("#lookup button")
	b.await("#lookup .notice", "nobody")

	b.fill("#root-id", followedID)
	b.click("#lookup button")
	b.await("#lookup .story .badge", "complete")
	assert.Equal(b.t, followedID, b.text("#lookup h3"))

	colleague := b.newTab()
	colleague.do(chromedp.Navigate(b.eval(`document.querySelector("#lookup h3 a").href`)))
	colleague.await("#lookup .story td.name", "rows\ncheck")
	assert.Equal(b.t, followedID, colleague.eval(`document.querySelector("#root-id").value`))
	colleague.assertNoMarkupRan()
}
