package local

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/observe/dashboard"
	"github.com/gale-stream/gale/internal/observe/web"
)

// UI describes the dashboard of a run, as gale.UI does.
type UI struct {
	Address        string
	Started        func(link string)
	CredentialFile string
}

// ListenAddress returns the address in full, or why a local run cannot listen there.
func (ui *UI) ListenAddress() (string, error) {
	address, loopback, err := web.ParseAddress(ui.Address)
	if err == nil && !loopback {
		err = fmt.Errorf("%s is not on loopback, and a local run has no TLS; reach it through a tunnel, or submit to a cluster", address)
	}
	return address, err
}

// serve starts the dashboard, and returns the function that stops it.
func (ui *UI) serve(conn *nats.Conn, ready func() bool, log *slog.Logger) (stop func(), err error) {
	cfg := web.Config{Credential: access.NewCredential(), Log: log, Ready: func() error {
		if !ready() {
			return errors.New("the topology is not running")
		}
		return nil
	}}
	cfg.Address, err = ui.ListenAddress()
	if err == nil && ui.CredentialFile != "" {
		cfg.Reader, err = access.EnsureCredential(ui.CredentialFile)
	}
	var server *web.Server
	if err == nil {
		server, err = web.Start(system.Real, cfg, dashboard.Routes(dashboard.Config{Conn: conn}))
	}
	if err != nil {
		return nil, fmt.Errorf("the dashboard: %w", err)
	}
	if ui.Started != nil {
		ui.Started(web.Link(server.URL(), cfg.Credential, time.Now().AddDate(100, 0, 0)))
	}
	return server.Close, nil
}
