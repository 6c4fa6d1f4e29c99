package view

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/gale-stream/gale/internal/control"
)

// AddFigures fetches the figures that the troubles need and nimbus leaves out of its list. It adds them to the
// current version of each topology, with one request per name.
func AddFigures(ctx context.Context, c control.Client, topologies []control.Status) error {
	byName := map[string][]*control.Status{}
	for i := range topologies {
		byName[topologies[i].Name] = append(byName[topologies[i].Name], &topologies[i])
	}
	asking, ctx := errgroup.WithContext(ctx)
	asking.SetLimit(8)
	for name, versions := range byName {
		asking.Go(func() error {
			whole, err := c.Status(ctx, name)
			if errors.Is(err, control.ErrUnavailable) || ctx.Err() != nil {
				return err
			}
			for _, s := range versions {
				if err == nil && s.ID == whole.ID && s.State == whole.State {
					s.Stats, s.Applications, s.Recent = whole.Stats, whole.Applications, whole.Recent
				}
			}
			return nil // a refusal, as for one that has just been forgotten, leaves what the list has
		})
	}
	return asking.Wait()
}
