// Package devcluster runs a cluster as gale dev does: on loopback, with a process for each worker.
package devcluster

import (
	"context"
	"errors"
	"path/filepath"
	"sync"

	"github.com/gale-stream/gale/nimbus"
	"github.com/gale-stream/gale/supervisor"
)

// With calls f with a client of one nimbus and two supervisors, which run in this process, keep their files in
// dir, and have so many slots between them.
func With(ctx context.Context, dir string, slots int, f func(*nimbus.Client) error) (err error) {
	node, err := nimbus.Start(ctx, nimbus.Config{Dir: filepath.Join(dir, "nimbus")})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()
	client, err := nimbus.Dial(ctx, node.ClusterFile())
	if err != nil {
		return err
	}
	defer client.Close()

	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	var supervisors sync.WaitGroup
	defer supervisors.Wait()
	defer stop()
	for _, name := range []string{"a", "b"} {
		joined := make(chan error, 2)
		supervisors.Go(func() {
			joined <- supervisor.Run(running, supervisor.Config{
				Dir: filepath.Join(dir, name), ClusterFile: node.ClusterFile(), Name: name,
				Hardware: &supervisor.Hardware{Slots: slots / 2, Class: "any"}, Ready: func() { joined <- nil },
			})
		})
		if err := <-joined; err != nil {
			return err
		}
	}
	return f(client)
}
