package gale

import (
	"fmt"
	"time"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/observe/dashboard"
	"github.com/gale-stream/gale/internal/observe/web"
)

// UI describes the dashboard of a local run.
type UI struct {
	// Address is IP:PORT or :PORT, on loopback. With the port 0, any free one is taken.
	Address string
	// Started is called, before any tuple flows, with the link that signs a browser in. The link's
	// token also serves as a bearer for /metrics and the API. It holds for as long as the run.
	Started func(link string)
	// CredentialFile, if set, holds a bearer that can only read, and holds from run to run. It is
	// made if it does not exist.
	CredentialFile string
}

// Dashboard serves the dashboard, its API and /metrics while the topology runs.
func Dashboard(ui UI) Option { return func(o *options) { o.ui = &ui } }

func (ui *UI) address() (string, error) {
	address, loopback, err := web.ParseAddress(ui.Address)
	if err == nil && !loopback {
		err = fmt.Errorf("%s is not on loopback, and a local run has no TLS; reach it through a tunnel, or submit to a cluster", address)
	}
	return address, err
}

// serveUI starts the dashboard, if there is to be one, and returns what stops it.
func (o *options) serveUI(client control.Client, ready func() bool) (stop func(), err error) {
	if o.ui == nil {
		return func() {}, nil
	}
	cfg := web.Config{Credential: access.NewCredential(), Ready: ready, Log: o.log}
	if cfg.Address, err = o.ui.address(); err == nil && o.ui.CredentialFile != "" {
		cfg.Reader, err = access.EnsureCredential(o.ui.CredentialFile)
	}
	var server *web.Server
	if err == nil {
		server, err = web.Start(system.Real, cfg, dashboard.Routes(dashboard.Config{Conn: client.Conn}))
	}
	if err != nil {
		return nil, fmt.Errorf("the dashboard: %w", err)
	}
	if o.ui.Started != nil {
		o.ui.Started(web.Link(server.URL(), cfg.Credential, time.Now().AddDate(100, 0, 0)))
	}
	return server.Close, nil
}

// dashboard returns the option that --ui stands for.
func (p *process) dashboard() Option {
	ui := p.flags.ui
	if ui.Address == "" {
		return func(*options) {}
	}
	ui.Started = func(link string) { p.console.say("the dashboard is at %s", link) }
	return Dashboard(ui)
}
