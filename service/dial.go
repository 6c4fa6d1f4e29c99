package service

import (
	"context"
	"fmt"

	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/ports"
)

// Dial returns a port of a topology that runs on a cluster. Close it when it is no longer needed.
//
// clusterFile is the path of a node's caller.json, whose credential can do nothing but ask, or of its cluster.json. If
// it is empty, GALE_CLUSTER names the file. In a pool, the port's name is APPLICATION.PORT. Req and Resp must have the
// same fields as the port's types.
//
// Dial fails with [ErrUnavailable] if no worker serves the port. ctx bounds only that check. From then on the port
// follows the topology through restarts and replacements, and Ask fails at once whenever no worker serves it.
//
// A fallback that the topology has set runs in the worker. One that is set on the dialled port answers all other
// misses, such as those of a worker that has died.
func Dial[Req, Resp any](ctx context.Context, clusterFile, topology, port string) (*Port[Req, Resp], error) {
	file, err := access.Load(clusterFile)
	if err != nil {
		return nil, err
	}
	address := ports.Address{Topology: topology, Port: port}
	client, err := ports.Dial(ctx, file, address)
	if err != nil {
		return nil, err
	}
	p, err := portAt[Req, Resp](client)
	if err != nil {
		client.Close()
		return nil, fmt.Errorf("%v: %w", address, err)
	}
	p.close = client.Close
	return p, nil
}

// Close ends the connection of a port from [Dial]. Requests in progress are lost to their callers, though their roots
// run on. It does nothing to a port from [AddPort].
func (p *Port[Req, Resp]) Close() {
	if p.close != nil {
		p.close()
	}
}
