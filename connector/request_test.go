package connector_test

import (
	"context"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// oneQuestion is a port that takes a single request, and prints its reply.
type oneQuestion struct {
	connector.Port[string, int]
	replied chan error
}

func (s *oneQuestion) Next(c *spout.Call[string]) error {
	request := s.Emit(c, "gale", spout.Timing{})
	go func() {
		s.replied <- request.Await(context.Background(), func(length int, root spout.Root[string]) error {
			_, err := fmt.Println(root.Value, length, root.Outcome)
			return err
		})
	}()
	return io.EOF
}

func (s *oneQuestion) Close() error { return <-s.replied }

func newOneQuestion() *oneQuestion { return &oneQuestion{replied: make(chan error, 1)} }

func addLengths(b *topology.Builder, words topology.Stream[string]) topology.Stream[int] {
	return topology.AddBolt(b, "length", words.Shuffle(), bolt.Map(func(word string) (int, error) { return len(word), nil }))
}

func buildAndRun(build func(*topology.Builder)) error {
	built, err := topology.Build("words", build, topology.Workers(1))
	if err == nil {
		_, err = gale.Run(context.Background(), built)
	}
	return err
}

func ExamplePort() {
	fmt.Println(buildAndRun(func(b *topology.Builder) {
		words := topology.AddSpout(b, "words", newOneQuestion)
		topology.Reply(words, addLengths(b, words))
	}))
	// Output:
	// gale 4 complete
	// <nil>
}

// careless is a port that emits an ordinary tuple.
type careless struct{ connector.Port[string, int] }

func (*careless) Next(c *spout.Call[string]) error {
	c.Emit("gale")
	return io.EOF
}

func TestAPortThatIsMisusedSaysSo(t *testing.T) {
	err := buildAndRun(func(b *topology.Builder) {
		words := topology.AddSpout(b, "words", func() *careless { return new(careless) })
		topology.Reply(words, addLengths(b, words))
	})
	assert.ErrorContains(t, err, "words: it has emitted a tuple that is no request")

	err = buildAndRun(func(b *topology.Builder) { addLengths(b, topology.AddSpout(b, "words", newOneQuestion)) })
	assert.ErrorContains(t, err, "nothing answers its requests")

	err = buildAndRun(func(b *topology.Builder) {
		words := topology.AddSpout(b, "words", newOneQuestion)
		topology.Reply(words, words)
	})
	require.ErrorContains(t, err, "it takes no requests that have answers of type string")
}
