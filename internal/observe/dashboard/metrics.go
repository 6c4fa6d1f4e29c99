package dashboard

import (
	"context"
	"net/http"
	"sync"
	"time"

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

// statuses returns each topology's status, or nil where nimbus does not give it. It asks for a few at a time, but
// a request that gets no answer holds the others up only briefly.
func (d *dashboard) statuses(ctx context.Context, names []string) []*control.Status {
	statuses := make([]*control.Status, len(names))
	turns := make(chan struct{}, 8)
	var asking sync.WaitGroup
	for i, name := range names {
		turns <- struct{}{}
		yield := sync.OnceFunc(func() { <-turns })
		asking.Go(func() {
			defer yield()
			defer time.AfterFunc(control.Period, yield).Stop()
			if status, err := d.client.Find(ctx, control.Query{Name: name, Totals: true}); err == nil && status.Spec != nil {
				statuses[i] = &status
			}
		})
	}
	asking.Wait()
	return statuses
}
