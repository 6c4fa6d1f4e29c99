package spout_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// hook emits the bodies that are posted to it.
type hook struct {
	bound  chan<- net.Addr
	bodies chan string
}

func (h *hook) Listen(context.Context) (stop func(), err error) {
	port, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	h.bound <- port.Addr()
	server := &http.Server{Handler: h}
	go func() { _ = server.Serve(port) }()
	// Shutdown lets go of the port at once, and returns when every handler has.
	return func() { _ = server.Shutdown(context.Background()) }, nil
}

func (h *hook) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	if body, err := io.ReadAll(r.Body); err == nil {
		h.bodies <- string(body)
	}
}

func (h *hook) Next(c *spout.Call[string]) error {
	select {
	case body := <-h.bodies:
		c.Emit(body)
	case <-c.Context().Done():
	}
	return nil
}

func ExampleListener() {
	bound := make(chan net.Addr, 1)
	t, err := topology.Build("hooks", func(b *topology.Builder) {
		posts := topology.AddSpout(b, "posts", func() *hook { return &hook{bound: bound, bodies: make(chan string)} })
		topology.AddSink(b, "print", posts.Global(), bolt.Each(func(s string) error {
			_, err := fmt.Println(s)
			return err
		}))
	})
	if err != nil {
		panic(err)
	}
	run, err := gale.Start(context.Background(), t)
	if err != nil {
		panic(err)
	}
	reply, err := http.Post(fmt.Sprint("http://", <-bound), "text/plain", strings.NewReader("a push to main"))
	if err != nil {
		panic(err)
	}
	_ = reply.Body.Close()
	run.Drain()
	if _, err := run.Wait(); err != nil {
		panic(err)
	}
	// Output: a push to main
}
