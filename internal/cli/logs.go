package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/remote"
	"github.com/gale-stream/gale/internal/observe/worklog"
)

// logs prints the log of one topology.
type logs struct {
	name           string
	follow, asJSON bool
	tail           int
	out, warnings  io.Writer
	client         remote.Session

	reader      worklog.Reader
	supervisors []string
	ended       bool
}

func logsCommand(g *globals) *cobra.Command {
	var l logs
	cmd := &cobra.Command{
		Use:   "logs NAME",
		Short: "Print what a topology's workers have written",
		Long: `Print what a topology's workers have written, from all supervisors, in the order of their clocks.
Each line has its time and its worker. Control characters are shown as escapes.`,
		Args: topologyName, ValidArgsFunction: g.completeTopology,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case l.follow && l.asJSON:
				return exit.Usagef("--json prints one document, so it cannot go with --follow")
			case cmd.Flags().Changed("tail") && l.tail < 0:
				return exit.Usagef("--tail is %d; choose 0 or more", l.tail)
			case !cmd.Flags().Changed("tail"):
				l.tail = math.MaxInt
			}
			l.name, l.out, l.warnings = args[0], cmd.OutOrStdout(), cmd.ErrOrStderr()
			return g.withSession(cmd.Context(), access.Full, func(c remote.Session) error {
				l.client = c
				return l.run(cmd.Context())
			})
		},
	}
	cmd.Flags().BoolVarP(&l.follow, "follow", "f", false, "keep printing, through replacements, until the topology ends")
	cmd.Flags().IntVar(&l.tail, "tail", 0, "start with only the last `N` lines")
	cmd.Flags().BoolVar(&l.asJSON, "json", false, "print one JSON document")
	return cmd
}

func (l *logs) run(ctx context.Context) error {
	id, err := remote.Ask(ctx, l.client, l.locate)
	if err != nil {
		return err
	}
	l.reader = worklog.Reader{Conn: l.client.Conn, Submission: id}
	lines, unread := l.reader.Read(ctx, l.supervisors...)
	if err := l.print(lines[max(0, len(lines)-l.tail):]); err != nil || !l.follow {
		return errors.Join(err, unread)
	}
	for !l.ended {
		if !wait.For(ctx, control.Period) {
			return nil
		}
		// Without nimbus, the supervisors that are known are read on.
		asking, cancel := context.WithTimeout(ctx, time.Second)
		current, lost := l.locate(asking)
		cancel()
		lines, failed := l.reader.Read(ctx, l.supervisors...)
		if failed != nil && unread == nil && ctx.Err() == nil {
			fmt.Fprintf(l.warnings, "gale: %s\n", table.SafeLines(failed.Error(), "  "))
		}
		if unread = failed; lost == nil && current != l.reader.Submission {
			l.reader, l.ended = worklog.Reader{Conn: l.client.Conn, Submission: current}, false
		}
		if err := l.print(lines); err != nil {
			return err
		}
	}
	return nil
}

// locate returns the topology's current version, and notes all supervisors, since any may have had
// one of its workers.
func (l *logs) locate(ctx context.Context) (control.ID, error) {
	status, err := l.client.Status(ctx, l.name)
	if err != nil {
		return "", err
	}
	cluster, err := l.client.List(ctx)
	if err != nil {
		return "", err
	}
	l.supervisors, l.ended = nil, status.State.Ended()
	for _, s := range cluster.Supervisors {
		l.supervisors = append(l.supervisors, s.Name)
	}
	slices.Sort(l.supervisors)
	return status.ID, nil
}

func (l *logs) print(lines []worklog.Line) error {
	if l.asJSON {
		return table.WriteJSON(l.out, map[string][]worklog.Line{"lines": append([]worklog.Line{}, lines...)})
	}
	w := bufio.NewWriter(l.out)
	for _, line := range lines {
		fmt.Fprintf(w, "%s worker %d: %s\n", line.Time.Local().Format("2006-01-02 15:04:05.000"), line.Worker, table.SafeLines(line.Text, ""))
	}
	return w.Flush()
}
