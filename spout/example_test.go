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

// playlist emits its songs in order, and can go on from a checkpoint.
type playlist struct {
	songs []string
	next  int64
}

func newPlaylist() *playlist { return &playlist{songs: []string{"Blackbird", "Michelle"}} }

func (p *playlist) Resume(_ context.Context, from spout.Positions) error {
	p.next = from["songs"]
	return nil
}

func (p *playlist) Next(c *spout.Call[string]) error {
	if p.next >= int64(len(p.songs)) {
		return io.EOF
	}
	c.EmitAt(p.songs[p.next], spout.Position{Partition: "songs", Offset: p.next}, spout.Timing{})
	p.next++
	return nil
}

func Example() {
	t, err := topology.Build("radio", func(b *topology.Builder) {
		songs := topology.AddSpout(b, "songs", newPlaylist)
		topology.AddSink(b, "play", songs.Global(), bolt.Each(func(s string) error {
			_, err := fmt.Println(s)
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
	// Blackbird
	// Michelle
}
