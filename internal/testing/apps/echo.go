package apps

import (
	"context"
	"flag"
	"time"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/service"
	"github.com/gale-stream/gale/topology"
)

// Shout is a request to [Echo], which takes Delay to answer it.
type Shout struct {
	Text  string
	Delay time.Duration
}

// Echo answers with its --label and the request's text. The port "wide" has a task on each of its two workers,
// and the port "narrow" has only one.
func Echo() gale.App {
	var label string
	var opening time.Duration
	return gale.App{
		Name: "echo",
		Flags: func(f *flag.FlagSet) {
			f.StringVar(&label, "label", "", "begin each answer with this `text`")
			f.DurationVar(&opening, "open-delay", 0, "take this `long` to open")
		},
		Build: func(b *topology.Builder, _ []string) error {
			for i, name := range []string{"narrow", "wide"} {
				tasks := topology.Parallelism(i + 1)
				service.AddPort(b, name, func(shouts topology.Stream[Shout]) topology.Stream[string] {
					newWall := func() wall { return wall{label, opening} }
					return topology.AddBolt(b, name+"-wall", shouts.Shuffle(), newWall, tasks, topology.WaitsOnIO(64))
				}, tasks, topology.Deadline(20*time.Second))
			}
			return nil
		},
	}
}

type wall struct {
	label   string
	opening time.Duration
}

func (w wall) Open(ctx context.Context, _ bolt.Task) error {
	wait.For(ctx, w.opening)
	return nil
}

func (w wall) Execute(c *bolt.Call[string], s Shout) error {
	if !wait.For(c.Context(), s.Delay) {
		return c.Context().Err()
	}
	c.Emit(w.label + s.Text)
	return nil
}
