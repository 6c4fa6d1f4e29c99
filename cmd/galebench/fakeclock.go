package main

import (
	"errors"
	"flag"
	"sync"
	"testing"

	"github.com/gale-stream/gale/topology/topotest"
)

// simulate runs the engine on topotest's fake clock, where calls take exactly as long as they sleep.
func simulate(f func(*topotest.Harness)) error {
	if !hostTest().Run("galebench", func(t *testing.T) { topotest.Run(t, func(_ *testing.T, h *topotest.Harness) { f(h) }) }) {
		return errors.New("the topology failed, or did not finish, on the fake clock")
	}
	return nil
}

// hostTest returns a running test, since Go offers its fake clock only to tests. That test never ends, so it
// neither prints nor exits.
var hostTest = sync.OnceValue(func() *testing.T {
	_ = flag.CommandLine.Parse(nil) // or package testing would parse the command line
	running := make(chan *testing.T)
	host := testing.InternalTest{Name: "host", F: func(t *testing.T) {
		running <- t
		select {}
	}}
	go testing.Main(func(string, string) (bool, error) { return true, nil }, []testing.InternalTest{host}, nil, nil)
	return <-running
})
