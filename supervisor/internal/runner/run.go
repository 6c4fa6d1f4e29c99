package runner

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/agent"
	"github.com/gale-stream/gale/internal/control/roster"
	"github.com/gale-stream/gale/internal/observe/worklog"
	"github.com/gale-stream/gale/internal/state/store"
)

const sweepPeriod = time.Minute

// ErrSuperseded is why [Run] returns when a later supervisor has taken its name.
var ErrSuperseded = errors.New("the supervisor is superseded")

// Config holds the settings of a supervisor whose workers are processes.
type Config struct {
	Name     string
	Slots    int
	Hardware control.Hardware
	Folder   *Folder
	Cluster  access.File
	Secrets  Secrets
	HTTP     HTTP
	Log      *slog.Logger
	// Joined, if set, is called once nimbus knows the supervisor.
	Joined func()
}

// Run runs a supervisor until ctx ends. It then hands its work over, and returns when no worker is
// left. It waits for a cluster that cannot be reached yet.
func Run(ctx context.Context, cfg Config) error {
	r := &runner{
		name: cfg.Name, system: system.From(ctx), folder: cfg.Folder, cluster: cfg.Cluster, secrets: cfg.Secrets,
		logs: &worklog.Store{Dir: cfg.Folder.logs}, log: cfg.Log.With("supervisor", cfg.Name),
	}
	if err := cfg.Folder.sweep(workDir, func(string) bool { return false }); err != nil {
		r.log.Warn("the folders of earlier workers are left behind", "error", err)
	}
	stopHTTP, err := r.serveHTTP(&cfg, ctx.Done())
	if err != nil {
		return err
	}
	defer stopHTTP()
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
	r.current = func() access.File { return r.cluster.Current(conn) }

	s, err := agent.Start(agent.Config{Name: cfg.Name, Slots: cfg.Slots, Hardware: cfg.Hardware, Conn: conn, RunWorker: r.run, Log: cfg.Log})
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
	return r.serve(ctx, s, conn, cfg.Joined)
}

// serve keeps the folder clean until the supervisor is to end.
func (r *runner) serve(ctx context.Context, s *agent.Agent, conn *nats.Conn, onJoined func()) error {
	sweeps := time.NewTicker(sweepPeriod)
	defer sweeps.Stop()
	for joining := s.Joined(); ; {
		select {
		case <-joining:
			r.counts.joined.Store(&joined{connected: conn.IsConnected, rejected: s.Rejected})
			r.log.Info("the supervisor is ready")
			if joining = nil; onJoined != nil {
				onJoined()
			}
		case <-s.Superseded():
			return ErrSuperseded
		case <-sweeps.C:
			cluster, err := control.Client{Conn: conn}.List(ctx)
			if err == nil {
				err = r.sweep(cluster.Topologies)
			}
			if err != nil && ctx.Err() == nil {
				r.log.Warn("the folder was not cleaned", "error", err)
			}
		case <-ctx.Done():
			if joining == nil {
				r.leave(s, conn)
			}
			return nil
		}
	}
}

func (r *runner) leave(s *agent.Agent, conn *nats.Conn) {
	r.log.Info("handing the work over")
	ctx, cancel := context.WithTimeout(context.Background(), control.DrainTimeout+5*time.Second)
	defer cancel()
	ctx, stop := roster.Guard(ctx, conn)
	defer stop()
	if err := s.Leave(ctx); err != nil {
		r.log.Warn("the work was not handed over, and is stopped", "error", err)
	}
}

// connect returns neither a connection nor an error if ctx ends first.
func (r *runner) connect(ctx context.Context, purpose string) (*nats.Conn, error) {
	var warn sync.Once
	for {
		conn, err := r.cluster.Connect(r.system, purpose+" "+r.name)
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); err == nil || untrusted || errors.Is(err, access.ErrRefused) {
			return conn, err
		}
		warn.Do(func() { r.log.Warn("waiting for the cluster", "error", err) })
		if !wait.For(ctx, control.Period) {
			return nil, nil
		}
	}
}
