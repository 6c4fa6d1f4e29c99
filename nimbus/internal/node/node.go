// Package node is one node of a nimbus: its NATS server, its raft and its HTTP listener, and how
// it finds, joins and leaves the other nodes.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/roster"
	"github.com/gale-stream/gale/internal/state/store"
	"github.com/gale-stream/gale/internal/wire/broker"
	"github.com/gale-stream/gale/nimbus/internal/master"
)

// Daemon is a running node.
type Daemon struct {
	cfg    Config
	system system.System
	log    *slog.Logger
	layout
	credential access.Secret
	identity   *access.Identity
	peering    *peering
	broker     *broker.Server // nil with the user's own NATS
	conn       *nats.Conn
	store      *store.Store
	spool      *store.Spool
	master     *master.Node
	raft       atomic.Pointer[raft.Raft] // nil until it runs

	// up holds the members that answered the last survey, and holders is as in [store.Store.Holders].
	up        atomic.Pointer[map[nodeID]bool]
	holders   atomic.Pointer[map[string]bool]
	linksDown atomic.Pointer[[]roster.Link]
	// migrated is set if no member that is up still has the store that it kept as a cluster's only node.
	migrated atomic.Bool
	// storeMembers holds the members as of the last time that JetStream's replicas matched them.
	storeMembers atomic.Pointer[[]member]
	// conditions holds what each node has last said of itself, and storeOff is set while this node's JetStream is.
	conditions atomic.Pointer[map[nodeID]condition]
	storeOff   atomic.Bool
	// restarting is the lock for restarts of the broker. It is a channel for the same reason as membership.
	restarting chan struct{}
	// membership is the lock for changes of members. It is a channel because its holder waits for raft,
	// and a fake clock stands still while a goroutine waits on a mutex.
	membership chan struct{}

	mu     sync.Mutex
	saved  record
	warned map[string]time.Time

	// ctx ends, with the reason as its cause, when the node is to stop.
	ctx   context.Context
	halt  context.CancelCauseFunc
	loops sync.WaitGroup
	undo  []func() error // the steps of stopping, which run in reverse order
	done  chan struct{}
	err   error // set before done is closed
}

var errClosed = errors.New("the node is closed")

// Start returns a node that is a voter in a cluster which takes submissions, and has written its
// cluster files. It waits for other nodes for as long as ctx lasts, and logs what it is waiting for.
func Start(ctx context.Context, cfg Config) (*Daemon, error) {
	l, err := cfg.layout()
	if err != nil {
		return nil, err
	}
	d := &Daemon{
		cfg: cfg, system: system.From(ctx), layout: l, log: cmp.Or(cfg.Log, slog.New(slog.DiscardHandler)),
		restarting: make(chan struct{}, 1), membership: make(chan struct{}, 1), warned: map[string]time.Time{}, done: make(chan struct{}),
	}
	d.up.Store(&map[nodeID]bool{})
	d.conditions.Store(&map[nodeID]condition{})
	d.holders.Store(new(map[string]bool))
	d.linksDown.Store(new([]roster.Link))
	d.storeMembers.Store(new([]member))
	d.ctx, d.halt = context.WithCancelCause(context.Background())
	detach := context.AfterFunc(ctx, func() { d.halt(context.Cause(ctx)) })
	defer detach()
	for _, step := range []func(context.Context) error{
		d.openFolder, d.startPeering, d.enter, d.startNATS, d.startNimbus, d.serveRoster, d.hearConditions, d.startHTTP, d.startLoops,
	} {
		if err := step(d.ctx); err != nil {
			d.halt(err)
			d.stop()
			return nil, fmt.Errorf("starting nimbus in %s: %w", cfg.Dir, d.err)
		}
	}
	go d.stop()
	return d, nil
}

func (d *Daemon) onClose(f func()) {
	d.undo = append(d.undo, func() error { f(); return nil })
}

func (d *Daemon) openFolder(ctx context.Context) error {
	unlock, err := lock(d.cfg.Dir)
	if err != nil {
		return err
	}
	d.undo = append(d.undo, unlock)
	if d.saved, err = readRecord(d.cfg.Dir, d.cfg.Name, defaultName(d.advertise)); err != nil {
		return err
	}
	if d.cfg.CredentialFile != "" {
		d.credential, err = access.ReadCredential(d.cfg.CredentialFile)
	} else {
		d.credential, err = access.EnsureCredential(filepath.Join(d.cfg.Dir, access.CredentialFile))
	}
	if err == nil && d.cfg.TLSDir != "" {
		d.identity, err = access.LoadIdentity(d.cfg.TLSDir, d.advertise.Host)
	}
	if err == nil && d.listen.Port == 0 {
		d.listen.Port, err = freePort(d.system, d.listen.Host, d.saved.Port)
		d.advertise.Port = d.listen.Port
	}
	if err != nil {
		return err
	}
	d.loops.Go(func() { d.identity.Watch(ctx, d.log) })
	if !d.saved.Meshed && len(d.saved.Known) == 1 { // this node's own old address, which may have changed
		d.saved.Known = nil
	}
	d.saved.Port = d.listen.Port
	return errors.Join(d.File().Validate(), d.saved.write(d.cfg.Dir))
}

func (d *Daemon) startPeering(context.Context) error {
	d.peering = &peering{
		system: d.system, self: member{ID: d.record().ID, Address: d.advertise},
		token: d.credential.Derive("peer"), tls: d.identity.Peer(), greet: d.greet,
	}
	if err := d.peering.listen(d.listen); err != nil {
		return err
	}
	d.onClose(d.peering.serving.Wait)
	d.undo = append(d.undo, d.peering.Close)
	return nil
}

func (d *Daemon) startNimbus(context.Context) error {
	r := d.record()
	transport := newTransport(d.peering)
	d.undo = append(d.undo, transport.Close)
	node, err := master.Start(master.Config{
		Name: r.ID.name(), ID: raft.ServerID(r.ID), Transport: transport, Join: !r.Founder,
		Dir: filepath.Join(d.cfg.Dir, raftDir), Conn: d.conn, SupervisorTimeout: control.SupervisorTimeout, Log: d.log,
		Nodes: d.roll,
	})
	if err != nil {
		return err
	}
	d.master = node
	d.raft.Store(node.Raft())
	d.loops.Go(func() {
		select {
		case <-node.Done():
			d.halt(errClosed) // Close tells why
		case <-d.ctx.Done():
		}
	})
	d.undo = append(d.undo, func() error {
		// Raft may never answer a request that is under way when it shuts down.
		defer d.holdMembership()()
		if err := d.handOver(); err != nil {
			d.log.Warn("no other node took over the leadership", "error", err)
		}
		return node.Close()
	})
	return nil
}

func (d *Daemon) record() record {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.saved
}

// update changes the record, on disk first.
func (d *Daemon) update(change func(*record)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	r := d.saved
	if change(&r); reflect.DeepEqual(r, d.saved) {
		return nil
	}
	if err := r.write(d.cfg.Dir); err != nil {
		return err
	}
	d.saved = r
	return nil
}

// warn logs a lasting problem, at most once in ten seconds.
func (d *Daemon) warn(trouble string, why error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.warned[trouble]) > 10*time.Second {
		d.warned[trouble] = time.Now()
		d.log.Warn(trouble, "why", why)
	}
}

// stop waits until the node is to stop, and stops it.
func (d *Daemon) stop() {
	<-d.ctx.Done()
	if cause := context.Cause(d.ctx); !errors.Is(cause, errClosed) {
		d.err = cause
	}
	d.loops.Wait()
	for _, undo := range slices.Backward(d.undo) {
		d.err = errors.Join(d.err, undo())
	}
	close(d.done)
}

// Done is closed when the node has stopped, because it was closed or could not go on.
func (d *Daemon) Done() <-chan struct{} { return d.done }

// Close hands the leadership over and stops the node, which remains a member. It returns the reason
// if the node had stopped by itself. It may be called again.
func (d *Daemon) Close() error {
	d.halt(errClosed)
	<-d.done
	return d.err
}
