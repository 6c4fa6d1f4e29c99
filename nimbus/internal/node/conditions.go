package node

import (
	"context"
	"encoding/json"
	"maps"

	"github.com/nats-io/nats.go"
)

// conditionSubject carries each node's [condition] to all nodes, once in each period.
const conditionSubject = "gale.node.condition"

// condition is what only a node itself knows of its part of the store.
type condition struct {
	Node nodeID `json:"node"`
	// Unfit is set while the node can store nothing. JetStream takes 10 s to notice that, and longer while idle.
	Unfit bool `json:"unfit,omitempty"`
	// Behind is set while its spool has chunks that the stream has failed to take.
	Behind bool `json:"behind,omitempty"`
}

func (d *Daemon) announceCondition() {
	data, _ := json.Marshal(condition{Node: d.record().ID, Unfit: d.diskTrouble() != nil, Behind: d.spool.Behind()}) // which cannot fail
	_ = d.conn.Publish(conditionSubject, data)                                                                       // the next one makes up for it
}

// hearConditions keeps the latest condition of each node.
func (d *Daemon) hearConditions(context.Context) error {
	_, err := d.conn.Subscribe(conditionSubject, func(msg *nats.Msg) {
		var c condition
		if json.Unmarshal(msg.Data, &c) == nil {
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
