package main

import (
	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/control"
)

func pauseCommand(g *globals) *cobra.Command {
	return change{act: control.Client.Pause, say: sayState}.command(g, &cobra.Command{
		Use:   "pause NAME",
		Short: "Stop a topology's spouts from admitting roots",
		Long:  "Stop a topology's spouts from admitting roots. Those in flight finish, and the workers keep their slots and state.",
	})
}

func sayState(s *control.Status) string { return s.Name + " is " + string(s.State) }
