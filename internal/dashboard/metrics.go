package dashboard

import (
	"context"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/metrics"
)

// scrapeTime is less than the 10 s after which Prometheus gives up by default.
const scrapeTime = 8 * time.Second

// collect adds what it can. Without a leader that is only the nodes.
func (d *dashboard) collect(r *http.Request, s *metrics.Set) {
	ctx, cancel := context.WithTimeout(r.Context(), scrapeTime)
	defer cancel()
	_, err := d.nodes()
	var cluster control.Cluster
	if err == nil {
		cluster, err = d.current(ctx)
	}
	if d.Nodes != nil {
		s.Nodes(d.Nodes())
	}
	s.Flag("gale_nimbus_available", "Whether the leader answered this scrape. If not, the cluster's figures are missing.", nil, err == nil)
	if err == nil {
		s.Cluster(&cluster, time.Now())
	}
}

// current returns the cluster with one version of each topology, and all of its figures.
func (d *dashboard) current(ctx context.Context) (control.Cluster, error) {
	cluster, err := d.client.List(ctx)
	var names []string
	for i := range cluster.Topologies {
		names = append(names, cluster.Topologies[i].Name)
	}
	slices.Sort(names)
	names = slices.Compact(names)

	var asking errgroup.Group
	asking.SetLimit(8)
	cluster.Topologies = make([]control.Status, len(names))
	for i, name := range names {
		asking.Go(func() (err error) {
			cluster.Topologies[i], err = d.client.Status(ctx, name)
			return err
		})
	}
	if err == nil {
		err = asking.Wait()
	}
	return cluster, err
}
