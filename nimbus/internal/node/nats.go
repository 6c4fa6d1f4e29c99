package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/roster"
	"github.com/gale-stream/gale/internal/state/store"
	"github.com/gale-stream/gale/internal/wire/broker"
)

// File returns the cluster file, with the full credential.
func (d *Daemon) File() access.File {
	f := access.File{HTTP: "http://" + d.advertise.at(httpPort), Credential: d.credential}
	scheme := "nats://"
	if d.identity != nil {
		f.HTTP, f.CA, scheme = "https://"+d.advertise.at(httpPort), d.identity.CA, "tls://"
	}
	if len(d.cfg.NATS) > 0 {
		f.NATS, f.External = d.cfg.NATS, new(d.cfg.External)
		return f
	}
	for _, a := range d.nodes() {
		f.NATS = append(f.NATS, scheme+a.at(clientPort))
	}
	return f
}

// nodes returns the addresses of all nodes, including peers that have yet to join.
func (d *Daemon) nodes() []address {
	return distinct(slices.Concat(d.record().Known, d.peers, []address{d.advertise}))
}

func (d *Daemon) brokerOptions() broker.Options {
	o := broker.Options{
		Listen: d.listen.at(clientPort), Advertise: d.advertise.at(clientPort), TLS: d.identity.Server(),
		Token: string(d.credential), Rights: d.credential.Rights, StoreDir: filepath.Join(d.cfg.Dir, loneDir),
		// JetStream's own choice would outlast a disk that was nearly full when it started.
		MaxStore: int64(d.system.Space(d.cfg.Dir).Total / 4 * 3), System: d.system, Log: d.log,
	}
	if r := d.record(); r.Meshed {
		o.StoreDir = filepath.Join(d.cfg.Dir, meshDir)
		o.Mesh = &broker.Mesh{
			Cluster: r.Cluster, Name: string(r.ID), Listen: d.listen.at(routePort), Advertise: d.advertise.at(routePort),
			TLS: d.identity.Peer(), Password: string(d.credential.Derive("route")), Local: store.LocalSubjects(),
		}
		for _, a := range d.nodes() {
			o.Mesh.Routes = append(o.Mesh.Routes, a.at(routePort))
		}
	}
	return o
}

// startNATS starts the node's server, unless the user has their own, and connects.
func (d *Daemon) startNATS(context.Context) (err error) {
	connect := func(name string) (*nats.Conn, error) { return d.File().Connect(d.system, name) }
	if len(d.cfg.NATS) == 0 {
		if d.broker, err = broker.Start(d.brokerOptions()); err != nil {
			return err
		}
		d.onClose(d.broker.Close)
		connect = d.broker.Connect
	}
	// Blobs have a connection of their own, so that no heartbeat waits behind one.
	var blobs *nats.Conn
	for name, conn := range map[string]**nats.Conn{"nimbus": &d.conn, "store": &blobs} {
		if *conn, err = connect(name + " " + d.record().ID.name()); err != nil {
			return err
		}
		d.onClose((*conn).Close)
	}
	if limit := d.conn.MaxPayload(); limit < control.MaxMessage {
		return fmt.Errorf("the NATS server takes payloads of %d bytes; raise its max_payload to %dMB", limit, broker.MaxPayload>>20)
	}
	if d.store, err = store.Open(blobs); err != nil {
		return err
	}
	d.spool, err = d.store.OpenSpool(filepath.Join(d.cfg.Dir, spoolDir), store.Host{
		ID: string(d.record().ID), Voters: d.electorate, Room: d.room, Migrating: d.migrating,
	})
	return err
}

// holdBroker keeps others from restarting the NATS server until release is called.
func (d *Daemon) holdBroker() (release func()) {
	d.restarting <- struct{}{}
	return func() { <-d.restarting }
}

// mesh restarts a single node's NATS server as part of a cluster of servers, once there is another voter.
func (d *Daemon) mesh() error {
	members := d.members()
	if d.broker == nil || d.record().Meshed || voters(members) < 2 {
		return nil
	}
	defer d.holdBroker()()
	d.log.Info("restarting the NATS server as part of a cluster")
	if err := d.update(func(r *record) { r.Meshed, r.Known = true, addresses(members) }); err != nil {
		return err
	}
	return d.broker.Restart(d.brokerOptions())
}

// serveRoster answers the requests of package roster.
func (d *Daemon) serveRoster(context.Context) error {
	_, viewErr := d.conn.Subscribe(roster.ViewSubject, func(msg *nats.Msg) { reply(d.conn, msg, d.view()) })
	_, removeErr := d.conn.Subscribe(roster.RemoveSubject, func(msg *nats.Msg) {
		if answer, err := d.remove(d.ctx, string(msg.Data)); err == nil {
			reply(d.conn, msg, answer)
		}
	})
	return errors.Join(viewErr, removeErr)
}

// reply answers only to an inbox, or a monitor could have the node publish where it may not itself.
func reply[M roster.View | roster.Removal](conn *nats.Conn, to *nats.Msg, answer M) {
	if strings.HasPrefix(to.Reply, nats.InboxPrefix) {
		_ = control.Publish(conn, to.Reply, answer) // the client asks again
	}
}
