package nimbus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/remote"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Client manages the topologies of a cluster. It is safe for concurrent use.
//
// A call outlasts a change of leader, and fails with [ErrUnavailable] once nimbus has had no leader for
// some seconds. If its context ends, nimbus still finishes a change that it has begun.
type Client struct {
	session remote.Session
	// readOnly is nil if the credential may change the cluster.
	readOnly error
}

// Dial connects to the cluster that a cluster file describes. If the path is empty, it is taken from the
// variable GALE_CLUSTER. The client reconnects by itself, to any node, until it is closed.
func Dial(ctx context.Context, clusterFile string) (*Client, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	file, err := access.Load(clusterFile)
	if err != nil {
		return nil, classify(ctx, err)
	}
	session, err := remote.Dial(ctx, file, "gale")
	if err != nil {
		return nil, classify(ctx, err)
	}
	return &Client{session: session, readOnly: mark(file.Require(), ErrReadOnly)}, nil
}

// Close ends the connection. The topologies run on.
func (c *Client) Close() { c.session.Close() }

// ask makes a request, unless ctx has ended, and classifies its error.
func ask[T any](ctx context.Context, c *Client, request func(context.Context) (T, error)) (answer T, err error) {
	if ctx.Err() != nil {
		return answer, ctx.Err()
	}
	answer, err = remote.Ask(ctx, c.session, request)
	return answer, classify(ctx, err)
}

func checkName(topology string) error {
	if !spec.ValidName(topology) {
		return mark(fmt.Errorf("%.80q is not the name of a topology; %s", topology, spec.NameRule), ErrInvalid)
	}
	return nil
}

// about makes a request about the named topology.
func (c *Client) about(ctx context.Context, name string, request func(context.Context, string) (control.Status, error)) (*Status, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	status, err := ask(ctx, c, func(ctx context.Context) (control.Status, error) { return request(ctx, name) })
	if err != nil {
		return nil, err
	}
	return newStatus(&status), nil
}

// change makes a request that changes the named topology.
func (c *Client) change(ctx context.Context, name string, request func(context.Context, string) (control.Status, error)) (*Status, error) {
	if c.readOnly != nil {
		return nil, c.readOnly
	}
	return c.about(ctx, name, request)
}

// List returns the cluster's leader, supervisors and topologies, as gale status shows them.
func (c *Client) List(ctx context.Context) (*Cluster, error) {
	cluster, err := ask(ctx, c, func(ctx context.Context) (control.Cluster, error) { return c.session.Overview(ctx, false) })
	if err != nil {
		return nil, err
	}
	return newCluster(&cluster), nil
}

// Status returns the status of the version of a topology that is running, or else that ran last.
func (c *Client) Status(ctx context.Context, name string) (*Status, error) {
	return c.about(ctx, name, c.session.Status)
}

// Watch yields a topology's status at once, then whenever its state changes, and a few times a second
// in between. It follows the topology through replacements, and waits for nimbus for as long as ctx
// lasts. The last pair has either a status that has ended, or an error.
func (c *Client) Watch(ctx context.Context, name string) iter.Seq2[*Status, error] {
	return func(yield func(*Status, error) bool) {
		first, err := c.Status(ctx, name)
		if err != nil {
			yield(nil, err)
			return
		}
		watching, stop := context.WithCancel(ctx)
		defer stop()
		wanted := true
		for id := first.raw.ID; ; {
			last, err := c.session.Watch(watching, id, func(s control.Status) {
				if wanted && !yield(newStatus(&s), nil) {
					wanted = false
					stop()
				}
			})
			switch {
			case !wanted:
			case err != nil:
				yield(nil, classify(ctx, err))
			case last.ReplacedBy == "":
				yield(newStatus(&last), nil)
			default:
				id = last.ReplacedBy
				continue
			}
			return
		}
	}
}

// Pause stops a topology's spouts from admitting roots. The roots in flight finish, and the workers
// keep their slots and state.
func (c *Client) Pause(ctx context.Context, name string) (*Status, error) {
	return c.change(ctx, name, c.session.Pause)
}

// Resume lets a paused topology go on.
func (c *Client) Resume(ctx context.Context, name string) (*Status, error) {
	return c.change(ctx, name, c.session.Resume)
}

// PauseApplication pauses one application of a pool, while the others run on.
func (c *Client) PauseApplication(ctx context.Context, pool, application string) (*Status, error) {
	return c.change(ctx, pool, func(ctx context.Context, pool string) (control.Status, error) {
		return c.session.PauseApplication(ctx, pool, application, true)
	})
}

// ResumeApplication lets a paused application of a pool go on.
func (c *Client) ResumeApplication(ctx context.Context, pool, application string) (*Status, error) {
	return c.change(ctx, pool, func(ctx context.Context, pool string) (control.Status, error) {
		return c.session.PauseApplication(ctx, pool, application, false)
	})
}

// Resize is a change to the size or the placement of a topology. What it leaves at zero stays as it is.
type Resize struct {
	Workers int
	// Slots is how many each worker has.
	Slots int
	// Parallelism holds the number of tasks, by the name of the component.
	Parallelism map[string]int
	Placement   scheduler.Policy
}

// Rebalance hands a topology over to workers of another size, placed over the supervisors as they are now,
// and returns once those run. If they cannot start, it keeps its size, and the error is a [*Failure].
func (c *Client) Rebalance(ctx context.Context, name string, to Resize) (*Status, error) {
	if to.Workers < 0 || to.Workers > spec.MaxWorkers {
		return nil, mark(fmt.Errorf("the number of workers is %d; choose from 1 to %d, or 0 to keep it", to.Workers, spec.MaxWorkers), ErrInvalid)
	}
	if err := errors.Join(to.Placement.Validate(), control.ValidSlots(cmp.Or(to.Slots, 1))); err != nil {
		return nil, mark(err, ErrInvalid)
	}
	return c.change(ctx, name, func(ctx context.Context, name string) (control.Status, error) {
		return c.session.Rebalance(ctx, name, control.Resize{Workers: to.Workers, Slots: to.Slots, Parallelism: to.Parallelism, Policy: to.Placement})
	})
}

// Rollback replaces a topology by the version that it replaced, and returns once that runs.
// dropState is as in a [Submission].
func (c *Client) Rollback(ctx context.Context, name string, dropState ...string) (*Status, error) {
	return c.change(ctx, name, func(ctx context.Context, name string) (control.Status, error) {
		return c.session.Rollback(ctx, name, dropState)
	})
}

// Kill drains a topology, and returns once it has ended. Work that is unfinished after the time within,
// or after 30 s if that is 0, is given up, and [Status.Cut] is set. [Status.Troubles] says whether
// results may be missing.
func (c *Client) Kill(ctx context.Context, name string, within time.Duration) (*Status, error) {
	if within < 0 {
		return nil, mark(errors.New("the time to drain is negative"), ErrInvalid)
	}
	return c.change(ctx, name, func(ctx context.Context, name string) (control.Status, error) {
		return c.session.Kill(ctx, name, within)
	})
}
