package node

import (
	"context"
	"errors"

	"github.com/gale-stream/gale/internal/observe/dashboard"
	"github.com/gale-stream/gale/internal/observe/web"
)

func (d *Daemon) startHTTP(context.Context) error {
	server, err := web.Start(d.system, web.Config{
		Address: d.listen.at(httpPort), TLS: d.identity, Name: d.advertise.Host, Credential: d.credential, Log: d.log,
		Ready: d.ready,
	}, dashboard.Routes(dashboard.Config{Conn: d.conn, Nodes: d.view, Identity: d.identity}))
	if err == nil {
		d.onClose(server.Close)
	}
	return err
}

// ready returns why the node cannot do its work, or nil.
func (d *Daemon) ready() error {
	switch trouble := d.diskTrouble(); {
	case d.ctx.Err() != nil:
		return errors.New("the node is stopping")
	case trouble != nil:
		return trouble
	case !d.conn.IsConnected():
		return errors.New("the node does not reach NATS")
	case d.view().Leader == "":
		return errors.New("the node knows of no leader")
	}
	return nil
}
