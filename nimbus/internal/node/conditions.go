package node

import (
	"context"
	"maps"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control"
)

// conditionSubject carries each node's [condition] to all nodes, once in each period.
const conditionSubject = "gale.node.condition"

// condition is what only a node itself knows of its part of the store.
type condition struct {
	Node nodeID `json:"node"`
	// Unfit is set while the node can store nothing. JetStream is slow to notice that.
	Unfit bool `json:"unfit,omitempty"`
	// Behind is set while its spool has chunks that the stream has failed to take.
	Behind bool `json:"behind,omitempty"`
}

func (d *Daemon) announceCondition() {
	c := condition{Node: d.record().ID, Unfit: d.diskTrouble() != nil, Behind: d.spool.Behind()}
	_ = control.Publish(d.conn, conditionSubject, c) // the next one makes up for it
}

// hearConditions keeps the latest condition of each node.
func (d *Daemon) hearConditions(context.Context) error {
	_, err := d.conn.Subscribe(conditionSubject, func(msg *nats.Msg) {
		if c, err := control.Decode[condition](msg.Data); err == nil {
			all := maps.Clone(*d.conditions.Load())
			all[c.Node] = c
			d.conditions.Store(&all)
		}
	})
	return err
}

// spoolsDrained reports whether no node that is up is behind. Only the stream copies chunks to a new node.
func (d *Daemon) spoolsDrained() bool {
	up := *d.up.Load()
	for id, c := range *d.conditions.Load() {
		if c.Behind && up[id] {
			return false
		}
	}
	return true
}
