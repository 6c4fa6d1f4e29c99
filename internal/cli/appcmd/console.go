package appcmd

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/control"
)

// console is standard error. On a terminal it keeps a progress line below all that is written.
// It is safe for concurrent use.
type console struct {
	name string
	out  io.Writer
	// width returns the terminal's width, or 0 if that is unknown. It is nil if there is no terminal.
	width func() int

	// warned holds the openings of the warnings that have been said.
	warned sync.Map

	mu   sync.Mutex
	line string
}

// Write takes whole lines.
func (c *console) Write(text []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.width != nil {
		c.draw("") // even with no line of its own: there may be the app's, or a ^C
		defer c.draw(c.line)
	}
	return c.out.Write(text)
}

// say writes a line in the program's name.
func (c *console) say(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if c.name != "" {
		text = c.name + ": " + text
	}
	fmt.Fprintln(c, text)
}

// warn says a warning, unless it has been said with other figures. Its words up to the end of the
// first name that it quotes say what it is about.
func (c *console) warn(warning string) {
	about := warning
	if parts := strings.SplitN(warning, `"`, 3); len(parts) == 3 {
		about = parts[0] + parts[1]
	}
	if _, warned := c.warned.LoadOrStore(about, true); !warned {
		c.say("warning: %s", table.Safe(warning))
	}
}

// show replaces the progress line. An empty one removes it.
func (c *console) show(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.width != nil && line != c.line {
		c.line = line
		c.draw(line)
	}
}

// draw overwrites the cursor's line. It needs no escape sequence, so it works on any terminal.
func (c *console) draw(line string) {
	room := cmp.Or(c.width(), 80) - 1 // a line that wraps cannot be redrawn
	fmt.Fprintf(c.out, "\r%*s\r%.*s", room, "", room, line)
}

func progressLine(status *control.Status) string {
	figures := &status.Stats
	roots := figures.Ledger.Settled()
	if roots == 0 || status.Elapsed == 0 {
		return ""
	}
	line := fmt.Sprintf("%s  %s/s  level %s  p99 %s", table.Counted(roots, "root"),
		table.Count(uint64(float64(roots)/status.Elapsed.Seconds())), table.Percent(figures.Tally.Bound()), table.Duration(figures.Latency.Quantile(0.99)))
	if missed := roots - figures.Ledger.Complete - figures.Ledger.Partial; missed > 0 {
		line += "  " + table.Count(missed) + " missed"
	}
	var withheld uint64
	for i := range figures.Components {
		withheld += figures.Components[i].Withheld
	}
	if withheld > 0 {
		line += "  " + table.Count(withheld) + " withheld"
	}
	return line
}
