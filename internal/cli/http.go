package cli

import (
	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/observe/web"
	"github.com/gale-stream/gale/supervisor/internal/runner"
)

// httpFlags say where a supervisor serves HTTP.
type httpFlags struct{ address, tls string }

func (f *httpFlags) define(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.address, "http", "", "serve /metrics, /healthz and /readyz at `[IP]:PORT`")
	cmd.Flags().StringVar(&f.tls, "http-tls", "", "the `folder` with tls.crt and tls.key for that; needed off loopback")
}

func (f *httpFlags) settings() (h runner.HTTP, err error) {
	if *f == (httpFlags{}) {
		return h, nil
	}
	var loopback bool
	switch h.Address, loopback, err = web.ParseAddress(f.address); {
	case err != nil:
		err = usagef("--http: %w", err)
	case f.tls != "":
		h.TLS, err = access.LoadServer(f.tls)
	case !loopback:
		err = usagef("%s is not on loopback, so it needs TLS; give --http-tls", h.Address)
	}
	return h, err
}
