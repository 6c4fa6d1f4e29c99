package view

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/advisor"
)

// Autoscaling returns a topology's bounds, and the latest decisions with their reasons. a may be nil.
func Autoscaling(a *control.Autoscaling) string {
	if a == nil {
		return ""
	}
	lines := []string{"Autoscaling is off."}
	if a.On() {
		lines[0] = fmt.Sprintf("Nimbus scales it within %s, and has made %s.", a.Bounds, table.Counted(uint64(a.Changes), "change"))
	}
	if a.Suspended != "" {
		lines = append(lines, "That is suspended, since "+a.Suspended+".")
	}
	if a.Limit != "" {
		lines = append(lines, "It needs more than it can get: "+a.Limit+".")
	}
	for i := range a.Decisions {
		d := &a.Decisions[i]
		lines = append(lines, fmt.Sprintf("  %s  %s: %s.", d.At.Local().Format(time.DateTime), decided(d), d.Reason))
	}
	for i, line := range lines {
		lines[i] = table.Safe(line) + "\n"
	}
	return strings.Join(lines, "")
}

func decided(d *control.Decision) string {
	if d.Action == advisor.Hold {
		return string(d.Action)
	}
	text := fmt.Sprintf("%s to %s of %s", d.Action, table.Counted(uint64(d.Workers), "worker"), table.Counted(uint64(d.Slots), "slot"))
	for _, name := range slices.Sorted(maps.Keys(d.Parallelism)) {
		text += fmt.Sprintf(", %s=%d", name, d.Parallelism[name])
	}
	return text
}
