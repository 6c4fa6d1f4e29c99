package node

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/roster"
	"github.com/gale-stream/gale/internal/state/store"
	"github.com/gale-stream/gale/internal/wire/broker/client"
	"github.com/gale-stream/gale/nimbus/internal/links"
)

// linkWatch exchanges beacons with the other nodes, and acts on what follows from them.
type linkWatch struct {
	*Daemon
	table links.Table
	exits exits
	// extending is the subscription to requests for permits, while no node can lead.
	extending *nats.Subscription
	// stray counts the ticks since an all-clear has named the node's server.
	stray int
}

// yieldEvery is how many ticks a node's server may be stray before it gives up leading the store's stream, and
// how often it then tries. Some clients could not reach that leader.
const yieldEvery = 8

// watchLinks returns when ctx ends.
func (d *Daemon) watchLinks(ctx context.Context) error {
	messages := make(chan *nats.Msg, 4096)
	for _, subject := range []string{control.NodeBeaconSubject, client.AllClearSubject} {
		sub, err := d.conn.ChanSubscribe(subject, messages)
		if err != nil {
			return err
		}
		defer control.Unsubscribe(sub)
	}
	w := &linkWatch{Daemon: d, exits: exits{peering: d.peering}}
	defer w.exits.close()
	ticker := time.NewTicker(control.Period)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
			if err := w.tick(messages); err != nil {
				return err
			}
		case msg := <-messages:
			w.take(msg)
		}
	}
}

func (w *linkWatch) take(msg *nats.Msg) {
	switch msg.Subject {
	case control.NodeBeaconSubject:
		if b, err := control.Decode[links.Beacon](msg.Data); err == nil {
			w.table.Take(b)
		}
	case client.AllClearSubject:
		if client.Clears(msg.Data, string(w.peering.self.ID)) {
			w.stray = 0
		}
	default:
		w.extend(msg)
	}
}

func (w *linkWatch) tick(requests chan *nats.Msg) (err error) {
	members := w.members()
	w.exits.follow(members)
	if len(members) < 2 && !w.meshed() && w.broker != nil {
		return nil // it is alone, with its own server
	}
	self := string(w.peering.self.ID)
	beacon := links.Beacon{From: self, Follows: w.leader(), Hears: w.table.Tick()}
	if err := control.Publish(w.conn, control.NodeBeaconSubject, beacon); err != nil {
		return err
	}
	if w.leads() && w.meshed() {
		_ = w.conn.Publish(client.AllClearSubject, client.AllClear(w.table.Serving(self))) // another soon follows
	}
	w.noteDown(members)
	w.stray++
	if w.stray%yieldEvery == 0 && w.meshed() {
		if err := w.broker.Yield(store.Stream); err != nil {
			w.warn("the node leads the store, which not all clients can reach", err)
		}
	}

	switch leaderless := w.leaderless(members); {
	case leaderless && w.extending == nil:
		w.extending, err = w.conn.ChanSubscribe(control.PermitSubjects, requests)
	case !leaderless && w.extending != nil:
		control.Unsubscribe(w.extending)
		w.extending = nil
	}
	return err
}

// leader returns the id of the node that this one takes for the leader, or "".
func (d *Daemon) leader() string {
	_, id := d.raft.Load().LeaderWithID()
	return string(id)
}

func (w *linkWatch) noteDown(members []member) {
	var ids []string
	for _, m := range members {
		ids = append(ids, string(m.ID))
	}
	var down []roster.Link
	for _, pair := range w.table.Down(ids) {
		down = append(down, roster.Link{nodeID(pair[0]).name(), nodeID(pair[1]).name()})
	}
	w.linksDown.Store(&down)
}

func (w *linkWatch) leaderless(members []member) bool {
	var ids []string
	for _, m := range members {
		if m.Voter {
			ids = append(ids, string(m.ID))
		}
	}
	return w.table.Leaderless(ids, w.exits.has)
}

// extend keeps a worker running while there is no leader to renew its permit, and so none to replace it.
func (w *linkWatch) extend(msg *nats.Msg) {
	r, err := control.DecodePermitRequest(msg)
	if err == nil && w.leaderless(w.members()) {
		_ = control.Publish(w.conn, r.Worker.GrantSubject(), control.PermitGrant{At: r.At, Run: r.Renewal, Extension: true}) // the worker asks again
	}
}
