package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/remote"
	"github.com/gale-stream/gale/internal/observe/history"
)

// events prints the timeline.
type events struct {
	filter         history.Filter
	follow, asJSON bool
	out, warnings  io.Writer
}

func eventsCommand(g *globals) *cobra.Command {
	var e events
	var since string
	cmd := &cobra.Command{
		Use: "events [NAME]", Short: "Print what has happened to the cluster, or to one topology",
		Long: `Print the cluster's timeline, oldest first: deaths, restarts, pauses, versions, moves, scaling and
outages. With a name, the events of other topologies are left out.`,
		Args: optionalTopologyName, ValidArgsFunction: g.completeTopology,
	}
	run := runFlag(cmd)
	cmd.Flags().StringVar(&since, "since", "", "print only the events from this `time` on: such as 10m for ten minutes ago, or 2026-01-02T15:04:05Z")
	cmd.Flags().BoolVarP(&e.follow, "follow", "f", false, "keep printing until interrupted")
	cmd.Flags().BoolVar(&e.asJSON, "json", false, "print one JSON document or, with --follow, one for each event")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		q, err := run.query(args)
		if err != nil {
			return err
		}
		e.filter, e.out, e.warnings = history.Filter{Topology: q.Name, Run: q.Run}, cmd.OutOrStdout(), cmd.ErrOrStderr()
		if e.filter.Since, err = parseSince(since, time.Now()); err != nil {
			return err
		}
		return g.withSession(cmd.Context(), access.Monitor, func(c remote.Session) error { return e.run(cmd.Context(), c) })
	}
	return cmd
}

// parseSince reads a time, or how long before now it was. An empty text is the zero time.
func parseSince(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if ago, err := time.ParseDuration(text); err == nil && ago > 0 {
		return now.Add(-ago), nil
	}
	var at time.Time
	if at.UnmarshalText([]byte(text)) != nil {
		return time.Time{}, exit.Usagef("--since is %.40q; give a positive duration such as 10m, or a time such as 2026-01-02T15:04:05Z", text)
	}
	return at, nil
}

func (e *events) run(ctx context.Context, c remote.Session) error {
	ask := func() ([]history.Event, error) {
		return remote.Ask(ctx, c, func(ctx context.Context) ([]history.Event, error) { return c.Events(ctx, e.filter) })
	}
	all, err := ask()
	switch {
	case err != nil:
		return err
	case e.asJSON && !e.follow:
		return table.WriteJSON(e.out, map[string][]history.Event{"events": all})
	case len(all) == 0 && !e.follow:
		_, err = fmt.Fprintln(e.out, "No events")
		return err
	}
	for lost := false; ; lost = err != nil {
		if err := e.print(all); err != nil || !e.follow || !wait.For(ctx, 2*control.Period) {
			return err
		}
		all, err = ask()
		if _, refused := errors.AsType[*control.Refusal](err); refused {
			return err
		}
		if err != nil && !lost && ctx.Err() == nil {
			fmt.Fprintf(e.warnings, "gale: %s\n", table.SafeLines(err.Error()+"; still following", "  "))
		}
	}
}

// print prints events, and leaves them out of later requests.
func (e *events) print(all []history.Event) error {
	w := bufio.NewWriter(e.out)
	for i := range all {
		event := &all[i]
		e.filter.After = event.Seq
		if !e.asJSON {
			fmt.Fprintln(w, eventLine(event))
		} else if err := json.NewEncoder(w).Encode(event); err != nil {
			return err
		}
	}
	return w.Flush()
}

func eventLine(e *history.Event) string {
	text := e.Text
	if e.Topology != "" {
		text = fmt.Sprintf("%s v%d  %s", e.Topology, e.Version, text)
	}
	if len(e.Uncounted) > 0 {
		text += "; an unknown number of roots were lost"
	}
	return table.Safe(fmt.Sprintf("%s  %-17s  %s", e.At.Local().Format(time.DateTime), e.Kind, text))
}
