package spout_test

import (
	"context"
	"fmt"
	"io"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// squares emits the same numbers at every start, so to skip some is all that it takes to be moved.
type squares struct{ emitted uint64 }

var _ spout.Replayer = (*squares)(nil)

func (s *squares) SkipFirst(n uint64) { s.emitted = n }

func (s *squares) Next(c *spout.Call[uint64]) error {
	if s.emitted == 3 {
		return io.EOF
	}
	s.emitted++
	c.Emit(s.emitted * s.emitted)
	return nil
}

func ExampleReplayer() {
	t, err := topology.Build("squares", func(b *topology.Builder) {
		numbers := topology.AddSpout(b, "numbers", func() *squares { return new(squares) })
		topology.AddSink(b, "print", numbers.Global(), bolt.Each(func(n uint64) error {
			_, err := fmt.Println(n)
			return err
		}))
	})
	if err == nil {
		_, err = gale.Run(context.Background(), t)
	}
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// 1
	// 4
	// 9
}
