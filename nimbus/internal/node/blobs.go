package node

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/gale-stream/gale/internal/state/store"
	"github.com/gale-stream/gale/internal/wire/broker"
)

// maxReplicas is JetStream's limit.
const maxReplicas = 5

// meshed reports whether the node's embedded NATS server is part of a cluster of servers.
func (d *Daemon) meshed() bool { return d.broker != nil && d.record().Meshed }

// migrating reports whether the cluster's store may still lack what its first node kept alone.
func (d *Daemon) migrating() bool { return d.meshed() && !d.migrated.Load() }

// copies returns how many replicas of the store were up to date at the last check, leaving out
// those on nodes that have gone down since, or can store nothing.
func (d *Daemon) copies() (n int) {
	if d.broker != nil && !d.meshed() && d.diskTrouble() != nil {
		return 0
	}
	up, conditions := *d.up.Load(), *d.conditions.Load()
	for name, current := range *d.holders.Load() {
		if id := nodeID(name); current && (!d.meshed() || up[id] && !conditions[id].Unfit) {
			n++
		}
	}
	return n
}

// electorate returns how many members vote, or 0 if this node is not one of them.
func (d *Daemon) electorate() int {
	members := d.members()
	if !slices.ContainsFunc(members, func(m member) bool { return m.Voter && m.ID == d.peering.self.ID }) {
		return 0
	}
	return voters(members)
}

// changing reports whether this node leads, and has not yet seen JetStream follow the latest change
// of members. Until it has, its quorums count nodes that are gone.
func (d *Daemon) changing() bool {
	return d.meshed() && d.leads() && !slices.Equal(*d.storeMembers.Load(), d.members())
}

// syncStore makes JetStream follow raft's members, and records which nodes have a replica of the store.
func (d *Daemon) syncStore(ctx context.Context) error {
	members, leads := d.members(), d.leads()
	replicas := d.replicas(voters(members))
	var ensureErr, evictErr error
	if leads && d.meshed() {
		evictErr = briefly(ctx, func(ctx context.Context) error { return d.broker.Evict(ctx, d.memberIDs) })
	}
	// While a node is joining, the number of voters is about to change.
	if leads && (voters(members) == len(members) || d.copies() == 0) {
		ensureErr = briefly(ctx, func(ctx context.Context) error { return d.store.Ensure(ctx, replicas) })
	}
	var holders map[string]bool
	err := briefly(ctx, func(ctx context.Context) (err error) {
		holders, err = d.store.Holders(ctx)
		return err
	})
	if err == nil && d.meshed() && exists(filepath.Join(d.cfg.Dir, loneDir)) {
		d.holders.Store(new(map[string]bool))
		return d.migrateStore(ctx)
	}
	d.holders.Store(&holders)
	if err = cmp.Or(ensureErr, err, evictErr); err == nil && leads && len(holders) == replicas && d.spoolsDrained() {
		d.storeMembers.Store(&members)
	}
	return err
}

// briefly bounds a request to JetStream, which often gives no answer while it has no leader.
func briefly(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, period)
	defer cancel()
	return request(ctx)
}

func (d *Daemon) replicas(voters int) int {
	switch {
	case d.cfg.Replicas > 0:
		return d.cfg.Replicas
	case d.broker == nil && d.conn.ConnectedClusterName() != "":
		return 3
	case d.meshed():
		return min(max(2, voters), maxReplicas)
	}
	return 1
}

// memberIDs returns the ids of the members, if this node is sure to know them all.
func (d *Daemon) memberIDs() (ids []string, err error) {
	if !d.leads() || d.raft.Load().VerifyLeader().Error() != nil {
		return nil, raft.ErrNotLeader
	}
	for _, m := range d.members() {
		ids = append(ids, string(m.ID))
	}
	return ids, nil
}

// migrateStore moves the blobs that the node stored as a cluster's only node into the cluster's store.
func (d *Daemon) migrateStore(ctx context.Context) error {
	dir := filepath.Join(d.cfg.Dir, loneDir)
	lone, err := broker.Start(broker.Options{StoreDir: dir, Log: d.log})
	if err != nil {
		return err
	}
	defer lone.Close()
	conn, err := lone.Connect("migration")
	if err != nil {
		return err
	}
	old, err := store.Open(conn)
	if err == nil {
		err = old.CopyTo(ctx, d.store)
	}
	if err != nil {
		return fmt.Errorf("copying binaries to the other nodes: %w", err)
	}
	lone.Close()
	return os.RemoveAll(dir)
}

// sweep deletes the blobs that no submission refers to, and that were written before a time.
func (d *Daemon) sweep(ctx context.Context, before time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	keep, err := d.master.Referenced()
	if err != nil {
		return err
	}
	deleted, err := d.store.Sweep(ctx, keep, before)
	if len(deleted) > 0 {
		d.log.Info("deleted binaries and files that nothing refers to", "count", len(deleted))
	}
	return err
}
