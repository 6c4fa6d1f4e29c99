// Package dashboard serves a cluster to browsers, scripts and Prometheus: the page, the JSON API
// that it uses, and /metrics. It keeps no state, and knows the cluster only through NATS.
package dashboard

import (
	"bytes"
	"embed"
	"net/http"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/roster"
	"github.com/gale-stream/gale/internal/observe/metrics"
	"github.com/gale-stream/gale/internal/observe/web"
)

//go:embed page
var page embed.FS

// Config says what a dashboard shows.
type Config struct {
	Conn *nats.Conn
	// Nodes returns the nodes of nimbus. It is nil in a local run.
	Nodes func() roster.View
	// Identity is that of the node that serves the dashboard, or nil.
	Identity *access.Identity
}

type dashboard struct {
	Config
	client control.Client
}

// Routes returns the routes, which must be behind the guard of package web.
func Routes(cfg Config) http.Handler {
	d := &dashboard{Config: cfg, client: control.Client{Conn: cfg.Conn}}
	const topology = "/api/v1/topologies/{name}"
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", serveIndex)
	mux.HandleFunc("GET "+web.SignInPath, serveIndex)
	mux.Handle("GET /page/{file}", http.FileServerFS(page))
	mux.Handle("GET /metrics", metrics.Handler(d.collect))
	mux.Handle("GET /api/v1/session", serve(d.session))
	mux.HandleFunc("GET /api/v1/cluster", d.serveCluster)
	mux.Handle("GET /api/v1/events", serve(d.clusterEvents))
	mux.Handle("GET "+topology, serve(d.topology))
	mux.Handle("GET "+topology+"/history", serve(d.history))
	mux.Handle("GET "+topology+"/events", serve(d.topologyEvents))
	mux.Handle("GET "+topology+"/explain", serve(d.explain))
	mux.Handle("GET "+topology+"/root", serve(d.story))
	mux.Handle("GET "+topology+"/advice", serve(d.advise))
	mux.Handle("GET "+topology+"/logs", web.Restricted(serve(d.logs)))
	mux.Handle("GET "+topology+"/workers/{worker}/profiles/{kind}", web.Restricted(d.serveProfile))
	mux.Handle("POST "+topology+"/pause", serve(d.change(control.Client.Pause)))
	mux.Handle("POST "+topology+"/resume", serve(d.change(control.Client.Resume)))
	mux.Handle("POST "+topology+"/kill", serve(d.kill))
	mux.Handle("POST "+topology+"/rebalance", serve(d.rebalance))
	mux.HandleFunc("/api/", unrouted(mux))
	return mux
}

// serveIndex serves the page, with the session of a visitor who has just signed in.
func serveIndex(w http.ResponseWriter, r *http.Request) {
	index, _ := page.ReadFile("page/index.html") // it is embedded
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = w.Write(bytes.Replace(index, []byte("{{session}}"), []byte(web.VisitorOf(r).Session), 1))
}
