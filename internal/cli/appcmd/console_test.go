package appcmd

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/outcome"
)

func TestConsole(t *testing.T) {
	var out strings.Builder
	c := &console{name: "demo", out: &out}
	c.show("no terminal, no progress")
	for _, w := range []deadline.Warning{{Spout: "a", Delay: 1}, {Spout: "a", Delay: 2}, {Spout: "b", Delay: 2}} {
		c.warn(w.String())
	}
	assert.Regexp(t, `^demo: warning: .*"a".*\ndemo: warning: .*"b".*\n$`, out.String())

	out.Reset()
	c.width = func() int { return 6 }
	c.show("12 µs and more")
	c.say("hello")
	c.show("")
	const erase = "\r     \r"
	assert.Equal(t, erase+"12 µs"+erase+"demo: hello\n"+erase+"12 µs"+erase, out.String())

}

func TestProgressLine(t *testing.T) {
	status := control.Status{Elapsed: 2 * time.Second}
	assert.Empty(t, progressLine(&status))
	status.Stats.Ledger = outcome.Ledger{Emitted: 3000, Complete: 1996, Expired: 4}
	status.Stats.Components = []stats.Component{{Withheld: 1}, {Withheld: 2}}
	assert.Equal(t, "2,000 roots  1,000/s  level 100%  p99 "+table.Duration(0)+"  4 missed  3 withheld", progressLine(&status))
}
