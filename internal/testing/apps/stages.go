package apps

import (
	"context"
	"time"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/topology"
)

// Stages is a movable topology whose input never runs out, so its bolts set its rate. Their calls are
// quicker on the class gpu than on any other.
//
//	numbers ── parse ── features ── store
func Stages() gale.App {
	return gale.App{Name: "stages", Build: func(b *topology.Builder, _ []string) error {
		two, movable := topology.Parallelism(2), topology.Movable()
		in := topology.AddSpout(b, "numbers", func() *sequence { return &sequence{batch: 1} })
		parsed := topology.AddBolt(b, "parse", in.Shuffle(), newStage(8*time.Millisecond, 15*time.Millisecond), two, movable)
		features := topology.AddBolt(b, "features", parsed.Shuffle(), newStage(3*time.Millisecond, 20*time.Millisecond), two, movable)
		topology.AddBolt(b, "store", features.Shuffle(), newStage(time.Millisecond, 2*time.Millisecond), movable)
		return nil
	}}
}

type stage struct{ onGPU, length time.Duration }

var _ bolt.Opener = (*stage)(nil)

func newStage(onGPU, elsewhere time.Duration) func() *stage {
	return func() *stage { return &stage{onGPU, elsewhere} }
}

func (s *stage) Open(_ context.Context, t bolt.Task) error {
	if t.Class == "gpu" {
		s.length = s.onGPU
	}
	return nil
}

func (s *stage) Execute(c *bolt.Call[int], n int) error {
	time.Sleep(s.length)
	c.Emit(n)
	return nil
}
