//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/nimbus"
	"github.com/gale-stream/gale/outcome"
)

// browser is a tab of headless Chromium.
type browser struct {
	t   testing.TB
	ctx context.Context
}

func startBrowser(t testing.TB) browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		require.Empty(t, os.Getenv("GALE_NEED_CHROMIUM"), "GALE_NEED_CHROMIUM is set: %v", err)
		t.Skip("the dashboard is not tested in a browser, because chromium is not installed")
	}
	require.NoError(t, errors.Join(builds["gale"](), builds["probe"]())) // before the browser's time starts
	ctx, cancel := context.WithTimeout(context.Background(), 5*program.Patience)
	t.Cleanup(cancel)
	// The sandbox does not start as root or in most containers. The only page is the test's own.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.NoSandbox, chromedp.WSURLReadTimeout(program.Patience))
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := browser{t, ctx}
	b.do(chromedp.EmulateViewport(1280, 900))
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

// eval returns the value of an expression, as text.
func (b browser) eval(expression string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	require.NoError(b.t, err)
	return text
}

// text returns that of all the elements that a selector finds, a line for each.
func (b browser) text(selector string) string {
	b.t.Helper()
	return b.eval(fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.textContent).join("\n")`, selector))
}

func (b browser) await(selector, part string) {
	b.t.Helper()
	program.Await(b.t, selector+" has "+part, func() bool { return strings.Contains(b.text(selector), part) })
}

func (b browser) click(selectors ...string) {
	b.t.Helper()
	for _, selector := range selectors {
		b.do(chromedp.Click(chromedp.CSS(selector)))
	}
}

const markup = `<script>window.ran = true</script><img src=x onerror="window.ran = true">`

func TestTheDashboardInABrowser(test *testing.T) {
	t := onThisMachine(test)
	b := startBrowser(t)
	c, _ := startDev(t, t.TempDir())
	c.submit("p", "--fail-with", markup, "--say", markup)

	b.do(chromedp.Navigate(strings.TrimSpace(c.gale("ui"))))
	b.await("#supervisors", "p worker 1")
	assert.Contains(t, b.text("#nodes tbody"), c.status().Leader)
	assert.NotContains(t, b.eval("location.href"), "token")
	b.click("#topologies a")

	// Users' text stays text.
	for _, part := range []string{"#errors", "#logs", "#explain", "#notices"} {
		b.await(part, markup)
	}
	assert.Equal(t, "undefined 0", b.eval(`window.ran + " " + document.querySelectorAll("main script, main img").length`))
	assert.Equal(t, "numbers\nrelay\nsum", b.text("#graph .name"))
	b.await(".charts .legend", "failed")
	b.await("#advice", "Bottleneck")
	b.await("#matrix tbody", "relay")
	assert.Equal(t, "true", b.eval(`performance.getEntriesByType("resource").every((r) => r.name.startsWith(location.origin))`))

	// Nothing happens without confirmation, and at rest the numbers are those of gale status.
	b.click("#kill", "#cancel", "#pause", "#confirm")
	b.await("h1", "paused")
	paused := c.awaitTopology("p", "is at rest", func(s *nimbus.Status) bool { return s.State == "paused" && s.Outcomes.InFlight() == 0 })
	require.NotZero(t, paused.Outcomes.Failed)
	program.Await(t, "the figures match", func() bool { return b.showsLedger(c.awaitState("p", "paused").Outcomes) })

	b.click("#resume", "#confirm")
	b.await("h1", "running")
	b.click("#rebalance")
	b.eval(`document.querySelectorAll("dialog input")[2].value = 3`)
	b.click("#confirm")
	b.await("#graph", "×3")

	// A monitor sees the same, and has nothing to press.
	b.do(chromedp.Navigate(strings.TrimSpace(c.gale("ui", "--read-only")) + "#/topologies/p"))
	b.await("#logs", "read-only")
	assert.Empty(t, b.text(".heading button"))

	b.do(chromedp.Navigate(strings.TrimSpace(c.gale("ui")) + "#/topologies/p"))
	b.click("#kill", "#confirm")
	b.await("h1", "finished")
	final := c.awaitState("p", "finished")
	program.Await(t, "the final figures match", func() bool { return b.showsLedger(final.Outcomes) })
	var status struct{ Topologies []struct{ Level float64 } }
	require.NoError(t, json.Unmarshal([]byte(c.gale("status", "p", "--json")), &status))
	assert.Equal(t, table.Percent(status.Topologies[0].Level), b.text("#figure-level"))
}

func (b browser) showsLedger(l outcome.Ledger) bool {
	return b.text("#figure-emitted, #figure-complete, #figure-failed") == table.Count(l.Emitted)+"\n"+table.Count(l.Complete)+"\n"+table.Count(l.Failed)
}
