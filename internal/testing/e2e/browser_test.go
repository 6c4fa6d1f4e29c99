//go:build unix

package e2e

import (
	"fmt"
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

// longName has no place at which a line may break.
var longName = strings.Repeat("w", 60)

// operator has the dashboard of three nodes open, on one that does not lead.
type operator struct {
	browser
	c            *trio
	supervisors  []*program.Process
	node, leader int
}

// The steps follow each other on one cluster, which runs p, whose relay fails every tenth root, and a sound topology.
func TestTheDashboardInABrowser(test *testing.T) {
	t := onThisMachine(test)
	needBrowser(t)
	c := startTrio(t, []string{t.nodeAddress(), t.nodeAddress(), t.nodeAddress()})
	supervisors := []*program.Process{c.startSupervisor("a", t.TempDir(), 3), c.startSupervisor("b", t.TempDir(), 3)}
	c.submit("p", "--workers", "1", "--rate", "200", "--fail-with", markup, "--say", markup)
	c.submit(longName, "--workers", "1", "--rate", "100")
	o := operator{browser: startBrowser(t, trusting(t, c.secrets, "tls.crt")), c: c, supervisors: supervisors, leader: c.awaitWhole()}
	o.node = (o.leader + 1) % len(c.nodes)

	o.signsIn()
	o.seesTheVerdicts()
	o.seesWhatIsToBlame()
	o.pausesAndResumes()
	o.rebalancesBesideAnotherOperator()
	o.learnsOfARefusal()
	o.sharesAReadOnlyLink()
	o.outlivesTheLeader()
	o.killsOnlyTheRunThatWasShown()
	o.seesAGapBetweenRuns()
	o.seesASupervisorDie()
	o.losesTheQuorum()
}

func (o operator) base(node int) string { return "https://" + o.c.port(node, 3) }

func (o operator) link(node int, args ...string) string {
	return strings.TrimSpace(o.c.gale(append([]string{"ui", "--url", o.base(node)}, args...)...))
}

// open shows a topology's page, once that has its figures.
func (o operator) open(name string) {
	o.visit("#/topologies/" + name)
	o.await("h1:has(.verdict)", "/ "+name)
}

func (o operator) signsIn() {
	o.do(chromedp.Navigate(o.base(o.node)))
	assert.Equal(o.t, "Sign in to the dashboard", o.text("h1"))
	assert.Equal(o.t, "480px", o.eval(`getComputedStyle(document.querySelector("main")).maxWidth`), "its policy allows its style")

	o.do(chromedp.Navigate(o.link(o.node)))
	o.await("#supervisors", "p worker 0")
	o.await("#nodes tr:has(.leader)", o.c.status().Leader)
	assert.NotContains(o.t, o.eval("location.href"), "token")
	o.awaitMatch("#updated", `^Updated \d\d:\d\d:\d\d$`)
}

func (o operator) seesTheVerdicts() {
	o.await("#topologies tr:has(.verdict.good)", longName+"healthy")
	o.await("#topologies tr:has(.verdict.bad)", "pbelow its guarantee  since")
	o.await("#verdict.bad", "1 topology needs attention")
	o.assertFits("#topologies td", 390, 800)
	o.open(longName)
	o.await("#verdict.good", "healthy since")
	o.await("#figure-recent-level", "100%")
	assert.Empty(o.t, o.text("#graph .culprit"))
	o.assertFits(".heading *, #figures dd, #components td", 390)
}

func (o operator) seesWhatIsToBlame() {
	o.open("p")
	for _, part := range []string{"#errors", "#logs", "#explain", "#verdict"} {
		o.await(part, markup)
	}
	o.awaitMatch("#reason", `^below the guarantee at .* roots missed$`) // only the summary gives the cause
	o.assertNoMarkupRan()
	assert.Equal(o.t, "numbers\nrelay\nsum", o.text("#graph .name"))
	o.awaitMatch("#graph .culprit .name", "^relay$")
	o.await(".charts .legend", "failed")
	o.await("#advice", "Bottleneck")
	o.await("#matrix tbody", "relay")
	assert.Equal(o.t, "true", o.eval(`performance.getEntriesByType("resource").every((r) => r.name.startsWith(location.origin))`))

	o.click("#explain .roots button:last-child")
	held := o.text("#explain")
	o.awaitUpdates(2)
	assert.Equal(o.t, held, o.text("#explain"), "the samples hold still")
	o.click("#newer")
	assert.NotEqual(o.t, held, o.text("#explain"))
}

// Nothing happens without confirmation, and at rest the numbers are those of gale status.
func (o operator) pausesAndResumes() {
	o.click("#kill", "#cancel", "#pause", "#confirm")
	o.await("h1", "paused")
	paused := o.c.awaitTopology("p", "is at rest", func(s *nimbus.Status) bool { return s.State == "paused" && s.Outcomes.InFlight() == 0 })
	require.NotZero(o.t, paused.Outcomes.Failed)
	program.Await(o.t, "the figures match", func() bool { return o.showsLedger(o.c.awaitState("p", "paused").Outcomes) })
	o.click("#resume", "#confirm")
	o.await("#pause", "Pause")
	o.await(".charts .mark title", "resumed")
}

const dialogIsClosed = `!document.querySelector("dialog").open`

func (o operator) rebalancesBesideAnotherOperator() {
	o.click("#rebalance")
	o.c.gale("rebalance", "p", "--workers", "2")
	o.fill(`dialog [name="tasks-relay"]`, "3")
	o.click("#confirm")
	o.until(dialogIsClosed)
	o.await("#graph", "×3")
	assert.Len(o.t, o.c.awaitFlow("p").Workers, 2)
}

func (o operator) learnsOfARefusal() {
	o.click("#rebalance")
	o.fill(`dialog [name="workers"]`, "1000")
	o.click("#confirm")
	o.await("dialog .bad", "refused")
	assert.Empty(o.t, o.text("#reports"))

	o.eval(`(document.querySelector("#confirm").click(), document.querySelector("#cancel").click(), location.hash = "#/")`)
	o.await("#topologies", "p")
	o.await("#reports .bad", "Rebalance p: nimbus refused")
	o.click("#reports button")
	assert.Empty(o.t, o.text("#reports"))

	o.open("p")
	o.click("#kill")
	o.eval("history.back()")
	o.await("#topologies", "p")
	assert.Equal(o.t, "true", o.eval(dialogIsClosed))
}

func (o operator) sharesAReadOnlyLink() {
	o.open("p")
	monitor := o.newTab()
	monitor.do(chromedp.Navigate(o.link(o.node, "--read-only") + "#/topologies/p"))
	monitor.await("#logs", "read-only")
	monitor.do(chromedp.Reload())
	monitor.await("#logs", "read-only")
	assert.Empty(o.t, monitor.text(".heading button"))
	monitor.do(chromedp.Navigate("about:blank"))

	o.awaitUpdates(2)
	assert.Equal(o.t, "Pause\nRebalance\nKill", o.text(".heading button"))
}

func (o operator) outlivesTheLeader() {
	doomed := o.newTab()
	doomed.do(chromedp.Navigate(o.link(o.leader) + "#/topologies/p"))
	doomed.await("#graph", "relay")
	o.c.nodes[o.leader].Kill()
	doomed.await("#trouble", "These figures are stale")
	doomed.await("#trouble", "does not answer")
	assert.Regexp(o.t, `^Updated \d+ (s|min) ago$`, doomed.text(".stale #updated"))
	assert.NotEmpty(o.t, doomed.text("#figure-emitted"))
	doomed.do(chromedp.Navigate("about:blank"))

	o.c.awaitFlow("p")
	o.do(chromedp.Reload())
	o.click("#all-events")
	o.await("#events", "leader elected")
	o.await("#events", "resumed")
	o.await(".charts .mark title", "paused")
	const pause = `[...document.querySelectorAll(".charts section:last-child g.mark")].find((mark) => /paused/.test(mark.textContent))`
	o.until(`document.querySelector(".line.emitted").getBBox().width > 0 && document.querySelector(".line.emitted").getBBox().x < ` + pause + `.getBBox().x`)
	o.eval(`((mark) => mark.dispatchEvent(new PointerEvent("pointermove", {bubbles: true, clientX: mark.getBoundingClientRect().x + 4})))(` + pause + `)`)
	assert.Contains(o.t, o.text("#caption"), "paused")
	o.visit("#/")
	o.await("#nodes tr:has(.down)", fmt.Sprint("n", o.leader))
	o.await("#verdict.bad", "1 node is down")
}

func (o operator) killsOnlyTheRunThatWasShown() {
	o.open("p")
	o.click("#kill")
	o.c.submit("p", "--replace", "--workers", "1", "--rate", "100")
	o.await("#totals", "Version 2")
	o.click("#confirm")
	o.await("dialog .bad", "p now names another run, version 2")
	o.c.awaitFlow("p")

	// The ended run is apart from the one that has its name now.
	o.visit("#/")
	o.await("#ended a", "p")
	o.click("#ended a")
	o.await("#run", "version 1")
	o.await("h1", "finished")
	o.await("#errors", markup)
	assert.Empty(o.t, o.text(".heading button"))
	o.click("#run a")
	o.await("#totals", "Version 2")

	o.click("#kill", "#confirm")
	o.await("h1", "finished")
	final := o.c.awaitState("p", "finished")
	program.Await(o.t, "the final figures match", func() bool { return o.showsLedger(final.Outcomes) })
	status := fromJSON[struct{ Topologies []struct{ Level float64 } }](o.t, o.c.gale("status", "p", "--json"))
	assert.Equal(o.t, table.Percent(status.Topologies[0].Level), o.text("#figure-level"))
}

func (o operator) seesAGapBetweenRuns() {
	const gaps = `document.querySelectorAll(".charts section:last-child rect.gap").length`
	before := o.eval(gaps)
	o.awaitUpdates(4) // a shorter break is not drawn
	o.c.submit("p", "--workers", "1", "--rate", "100")
	o.until(gaps + " > " + before)
	o.click("#history .roots button:last-child")
	o.await(".charts .tick", "60 min ago")
	o.c.kill("p")
}

func (o operator) seesASupervisorDie() {
	o.open(longName)
	for _, s := range o.supervisors {
		s.Kill()
	}
	o.await("#verdict.bad", "short of workers")
	assert.Contains(o.t, o.eval("document.title"), "short of workers")
	o.await("#figure-level", "unknown")
	assert.NotEmpty(o.t, o.text("#level-note"))
	o.visit("#/")
	o.await("#supervisors tr:has(.down)", "adown since")
	o.await("#topologies .verdict.bad", "short of workers")
	o.await("#verdict", "1 topology needs attention, 2 supervisors are down")
	o.assertFits("#topologies td, #supervisors td, #events td", 390)
}

func (o operator) losesTheQuorum() {
	o.c.nodes[(o.node+1)%len(o.c.nodes)].Kill()
	o.await(".stale #trouble", "nimbus has no quorum")
	o.await("#nodes .down", "down\ndown")
	assert.Contains(o.t, o.text("#topologies"), longName, "the last figures stay")
}

func (b browser) showsLedger(l outcome.Ledger) bool {
	want := table.Count(l.Emitted) + "\n" + table.Count(l.Complete)
	if l.Failed > 0 {
		want += "\n" + table.Count(l.Failed)
	}
	return b.text("#figure-emitted, #figure-complete, #figure-failed") == want
}
