package cli

import (
	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/control"
)

func resumeCommand(g *globals) *cobra.Command {
	return pausing(g, false, control.Client.Resume, &cobra.Command{
		Use:   "resume NAME",
		Short: "Let a paused topology go on",
	})
}
