package daemon

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/access"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/roster"
)

func (d *Daemon) startHTTP(context.Context) error {
	listener, err := listen(d.listen.at(httpPort), d.identity.Server())
	if err != nil {
		return err
	}
	guarded := http.NewServeMux()
	guarded.HandleFunc("GET /api/status", d.serveStatus)
	mux := http.NewServeMux()
	mux.Handle("/", d.guard(guarded))
	// It speaks of this process alone: to restart a node for want of a quorum would not help.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })

	server := &http.Server{
		Handler: mux, MaxHeaderBytes: 16 << 10, ErrorLog: slog.NewLogLogger(d.log.Handler(), slog.LevelDebug),
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: time.Minute,
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		d.halt(server.Serve(listener)) // which does nothing once the node is stopping
	}()
	d.onClose(func() {
		_ = server.Close()
		<-stopped
	})
	return nil
}

// guard lets through the requests that bear the full or the monitor's credential.
func (d *Daemon) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		switch grant, ok := d.credential.Check(access.Secret(token)); {
		case !ok:
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "send the credential of a cluster file, as 'Authorization: Bearer CREDENTIAL'", http.StatusUnauthorized)
		case grant.Role == access.Full, grant.Role == access.Monitor && (r.Method == http.MethodGet || r.Method == http.MethodHead):
			next.ServeHTTP(w, r)
		default:
			http.Error(w, fmt.Sprintf("a %s's credential may not do this", grant.Role), http.StatusForbidden)
		}
	})
}

// status is the answer at /api/status. With an error it has only the nodes.
type status struct {
	*control.Cluster
	Nodes []roster.Node `json:"nodes"`
	Error string        `json:"error,omitempty"`
}

func (d *Daemon) serveStatus(w http.ResponseWriter, r *http.Request) {
	view := d.view()
	answer, err := status{Nodes: view.Nodes}, view.Err()
	if err == nil {
		answer.Cluster = new(control.Cluster)
		*answer.Cluster, err = control.Client{Conn: d.conn}.List(r.Context())
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if err != nil {
		answer.Cluster, answer.Error = nil, err.Error()
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_ = json.NewEncoder(w).Encode(answer) // the client may have gone
}
