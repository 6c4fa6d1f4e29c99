package runner

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/observe/metrics"
	"github.com/gale-stream/gale/internal/observe/web"
)

// HTTP says where a supervisor serves its metrics and health routes. Without an address it does not.
type HTTP struct {
	Address string
	TLS     *access.Identity
}

// counts is what a supervisor has to tell Prometheus.
type counts struct {
	workers, starts, deaths atomic.Int64
	// joined is set once nimbus knows the supervisor.
	joined atomic.Pointer[joined]
}

type joined struct {
	connected func() bool
	rejected  func() uint64
}

// serveHTTP returns what stops the server. The supervisor is ready until ending is closed.
func (r *runner) serveHTTP(cfg *Config, ending <-chan struct{}) (stop func(), err error) {
	if cfg.HTTP.Address == "" {
		return func() {}, nil
	}
	ready := func() error {
		select {
		case <-ending:
			return errors.New("the supervisor is leaving")
		default:
		}
		if j := r.counts.joined.Load(); j == nil || !j.connected() {
			return errors.New("the supervisor does not reach its cluster")
		}
		return nil
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", metrics.Handler(func(_ *http.Request, s *metrics.Set) {
		l := metrics.Labels{"supervisor", r.name}
		var rejected uint64
		if j := r.counts.joined.Load(); j != nil {
			rejected = j.rejected()
		}
		s.Flag("gale_supervisor_ready", "Whether it has joined, reaches NATS, and is not leaving.", l, ready() == nil)
		s.Gauge("gale_supervisor_slots", "Slots that it offers.", l, float64(cfg.Slots))
		s.Gauge("gale_supervisor_workers", "Workers that it runs.", l, float64(r.counts.workers.Load()))
		s.Counter("gale_supervisor_worker_starts_total", "Workers that it has tried to start.", l, float64(r.counts.starts.Load()))
		s.Counter("gale_supervisor_worker_deaths_total", "Workers that ended without being told to.", l, float64(r.counts.deaths.Load()))
		s.Counter("gale_supervisor_rejected_calls_total", "Calls that its workers' performance bolts have rejected.", l, float64(rejected))
		s.Certificates(cfg.HTTP.TLS.Expiries())
	}))
	server, err := web.Start(r.system, web.Config{
		Address: cfg.HTTP.Address, TLS: cfg.HTTP.TLS, Credential: cfg.Cluster.Credential, Ready: ready, Log: r.log,
	}, routes)
	if err != nil {
		return nil, fmt.Errorf("serving HTTP: %w", err)
	}
	r.log.Info("serving metrics", "url", server.URL()+"/metrics")
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() { cfg.HTTP.TLS.Watch(ctx, r.log) })
	return func() {
		cancel()
		watching.Wait()
		server.Close()
	}, nil
}
