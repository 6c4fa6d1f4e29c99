package dashboard

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/metrics"
)

// scrapeTime is less than the 10 s after which Prometheus gives up by default.
const scrapeTime = 8 * time.Second

// collect adds the figures that are available. Without a leader, only the nodes are.
func (d *dashboard) collect(r *http.Request, s *metrics.Set) {
	ctx, cancel := context.WithTimeout(r.Context(), scrapeTime)
	defer cancel()
	cluster, err := d.list(ctx)
	if d.Nodes != nil {
		s.Nodes(d.Nodes())
	}
	s.Certificates(d.Identity.Expiries())
	s.Flag("gale_nimbus_available", "Whether the leader answered this scrape. If not, the cluster's figures are missing.", nil, err == nil)
	if err != nil {
		return
	}
	names := namesIn(&cluster)
	cluster.Topologies = nil // the list has every version, and only some figures
	for i, status := range d.statuses(ctx, names) {
		s.Flag("gale_topology_available", "Whether the leader gave a topology's status. If not, its figures are missing.",
			metrics.Labels{"topology", names[i]}, status != nil)
		if status != nil {
			cluster.Topologies = append(cluster.Topologies, *status)
		}
	}
	s.Cluster(&cluster, time.Now())
}

// statuses returns each topology's status, or nil where nimbus does not give it.
func (d *dashboard) statuses(ctx context.Context, names []string) []*control.Status {
	statuses := make([]*control.Status, len(names))
	var asking errgroup.Group
	asking.SetLimit(8)
	for i, name := range names {
		asking.Go(func() error {
			if status, err := d.client.Status(ctx, name); err == nil {
				statuses[i] = &status
			}
			return nil
		})
	}
	_ = asking.Wait() // none fails
	return statuses
}
