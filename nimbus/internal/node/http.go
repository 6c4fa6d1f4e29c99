package node

import (
	"context"

	"github.com/gale-stream/gale/internal/observe/dashboard"
	"github.com/gale-stream/gale/internal/observe/web"
)

func (d *Daemon) startHTTP(context.Context) error {
	server, err := web.Start(d.system, web.Config{
		Address: d.listen.at(httpPort), TLS: d.identity.Server(), Name: d.advertise.Host, Credential: d.credential, Log: d.log,
		Ready: func() bool { return d.ctx.Err() == nil && d.conn.IsConnected() && d.view().Leader != "" },
	}, dashboard.Routes(dashboard.Config{Conn: d.conn, Nodes: d.view}))
	if err == nil {
		d.onClose(server.Close)
	}
	return err
}
