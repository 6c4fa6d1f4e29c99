package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/observe/web"
)

// linkLife is how long a link signs in.
const linkLife = 15 * time.Minute

func uiCommand(g *globals) *cobra.Command {
	var base string
	var readOnly bool
	cmd := &cobra.Command{
		Use: "ui", Short: "Print a link that signs in to the dashboard", Args: cobra.NoArgs,
		Long: `Print a link that signs a browser in to the dashboard, with the rights of the cluster file.
The link works for 15 minutes, and does not hold the credential.`,
	}
	cmd.Flags().StringVar(&base, "url", "", "the base `URL` of another node, or of a tunnel (default: the cluster file's)")
	cmd.Flags().BoolVar(&readOnly, "read-only", false, "sign in with read-only rights")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		file, err := access.Load(g.cluster)
		if err == nil && readOnly && file.Role() != access.Monitor {
			file, err = file.ForMonitor()
		}
		if err != nil {
			return err
		}
		if file.Credential == "" || file.Role() != access.Full && file.Role() != access.Monitor {
			return errors.New("the cluster file holds no credential for the dashboard; use a node's cluster.json or monitor.json")
		}
		base = cmp.Or(base, file.HTTP)
		if err := checkBase(base); err != nil {
			return err
		}
		expires := time.Now().Add(linkLife).Truncate(time.Second)
		link := web.Link(base, file.Credential, expires)
		if *asJSON {
			return table.WriteJSON(cmd.OutOrStdout(), map[string]string{"url": link, "expires": expires.UTC().Format(time.RFC3339)})
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), link)
		return err
	}
	return cmd
}

func checkBase(base string) error {
	u, err := url.Parse(base)
	switch {
	case base == "":
		return exit.Usagef(`the cluster file has no "http" address; give a node's with --url`)
	case err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || strings.TrimRight(base, "/") != u.Scheme+"://"+u.Host:
		return exit.Usagef("%.80q is not of the form https://HOST:PORT", base)
	case u.Scheme == "http" && !access.IsLoopback(u.Hostname()):
		return exit.Usagef("%.80q is not on loopback, so it needs https", base)
	}
	return nil
}
