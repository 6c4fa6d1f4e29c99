package runner

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/access"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/roster"
	"github.com/gale-stream/gale/internal/store"
	"github.com/gale-stream/gale/internal/worklog"
	"github.com/gale-stream/gale/supervisor"
)

const sweepPeriod = time.Minute

// Config holds the settings of a supervisor whose workers are processes.
type Config struct {
	Name    string
	Slots   int
	Folder  *Folder
	Cluster access.File
	Secrets Secrets
	Log     *slog.Logger
	// Joined, if set, is called once nimbus knows the supervisor.
	Joined func()
}

// Run runs a supervisor until ctx ends. It then hands its work over, and returns when no worker is
// left. It waits for a cluster that cannot be reached yet.
func Run(ctx context.Context, cfg Config) error {
	r := &runner{
		name: cfg.Name, folder: cfg.Folder, cluster: cfg.Cluster, secrets: cfg.Secrets,
		logs: &worklog.Store{Dir: cfg.Folder.logs}, log: cfg.Log.With("supervisor", cfg.Name),
	}
	if err := cfg.Folder.sweep(workDir, func(string) bool { return false }); err != nil {
		r.log.Warn("the folders of earlier workers are left behind", "error", err)
	}
	conn, err := r.connect(ctx, "supervisor")
	if conn == nil {
		return err
	}
	defer conn.Close()
	bulk, err := r.connect(ctx, "binaries and logs of") // which no heartbeat is to wait behind
	if bulk == nil {
		return err
	}
	defer bulk.Close()
	blobs, err := store.Open(bulk)
	if err != nil {
		return err
	}
	r.fetch = blobs.Get

	s, err := supervisor.Start(supervisor.Config{Name: cfg.Name, Slots: cfg.Slots, Conn: conn, RunWorker: r.run, Log: cfg.Log})
	if err != nil {
		return err
	}
	defer s.Close()
	if _, err := r.logs.Serve(bulk, cfg.Name); err != nil {
		return err
	}
	if err := bulk.Flush(); err != nil {
		r.log.Warn("logs may not be served yet", "error", err)
	}
	select {
	case <-ctx.Done():
		return nil
	case <-s.Joined():
	}
	r.log.Info("the supervisor has joined", "slots", cfg.Slots)
	if cfg.Joined != nil {
		cfg.Joined()
	}
	r.keepClean(ctx, control.Client{Conn: conn})

	r.log.Info("handing the work over")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), control.DrainTimeout+5*time.Second)
	defer cancel()
	ctx, stop := roster.Guard(ctx, conn)
	defer stop()
	if err := s.Leave(ctx); err != nil {
		r.log.Warn("the work was not handed over, and is stopped", "error", err)
	}
	return nil
}

// connect returns neither a connection nor an error if ctx ends first.
func (r *runner) connect(ctx context.Context, purpose string) (*nats.Conn, error) {
	var warn sync.Once
	for {
		conn, err := r.cluster.Connect(purpose + " " + r.name)
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); err == nil || untrusted || errors.Is(err, access.ErrRefused) {
			return conn, err
		}
		warn.Do(func() { r.log.Warn("waiting for the cluster", "error", err) })
		select {
		case <-ctx.Done():
			return nil, nil
		case <-time.After(control.Period):
		}
	}
}

// keepClean sweeps the folder until ctx ends.
func (r *runner) keepClean(ctx context.Context, client control.Client) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(sweepPeriod):
		}
		cluster, err := client.List(ctx)
		if err == nil {
			err = r.sweep(cluster.Topologies)
		}
		if err != nil && ctx.Err() == nil {
			r.log.Warn("the folder was not cleaned", "error", err)
		}
	}
}
