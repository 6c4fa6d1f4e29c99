package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/service"
	"github.com/gale-stream/gale/topology"
)

// command is one run of the program.
type command struct {
	forever bool
	port    int
	demo    demo

	out       io.Writer
	checks    *service.Port[payment, verdict]
	stopMocks func()
}

func (c *command) app() gale.App {
	return gale.App{
		Name:    "fraud",
		Summary: "Answers card payments over HTTP within 50 ms, even when its back ends hang.",
		Flags: func(flags *flag.FlagSet) {
			flags.BoolVar(&c.forever, "serve", false, "serve until interrupted, and generate no payments")
			flags.IntVar(&c.port, "port", 0, "listen on this `PORT` of 127.0.0.1 (default: a free one)")
			flags.IntVar(&c.demo.payments, "payments", 1000, "generate `N` payments")
			flags.IntVar(&c.demo.rate, "rate", 250, "send `N` payments a second")
			flags.Uint64Var(&c.demo.seed, "seed", 1, "draw the payments and the back ends' delays from this `number`")
		},
		Running: func(w io.Writer) { c.out = w },
		Build:   c.build,
		Serve:   c.serve,
		Print:   c.demo.print,
	}
}

func (c *command) build(b *topology.Builder, _ []string) error {
	const most = 1_000_000
	switch {
	case c.demo.payments < 1 || c.demo.payments > most:
		return gale.Usagef("--payments must be from 1 to %d, not %d", most, c.demo.payments)
	case c.demo.rate < 1 || c.demo.rate > most:
		return gale.Usagef("--rate must be from 1 to %d, not %d", most, c.demo.rate)
	case c.port < 0 || c.port > 65535:
		return gale.Usagef("--port must be from 0 to 65535, not %d", c.port)
	}
	var to backEnds
	to, c.stopMocks = serveMocks(drawDelays(c.demo.seed)) // so each worker of a cluster has its own
	c.checks = addChecks(b, to)
	return nil
}

// serve returns once the requests in progress are answered. Only then does the topology drain.
func (c *command) serve(ctx context.Context, run *gale.Handle) error {
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(run.Collector())
	routes := http.NewServeMux()
	routes.Handle("/check", c.checks.Handler())
	routes.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	// The longest Gale-Timeout that a port grants is 30 s.
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute}

	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", c.port))
	if err != nil {
		return fmt.Errorf("%w; choose another --port", err)
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()

	url := "http://" + listener.Addr().String()
	if c.forever {
		fmt.Fprintf(c.out, "Serving %s/check\n", url)
		select {
		case <-ctx.Done():
		case err = <-failed:
		}
	} else {
		err = c.demo.send(ctx, url)
	}
	return errors.Join(err, server.Shutdown(context.WithoutCancel(ctx)))
}
