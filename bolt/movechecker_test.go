package bolt_test

import (
	"errors"
	"fmt"

	"github.com/gale-stream/gale/bolt"
)

// labeller is a sink that can run anywhere, unless its printer is plugged into one machine.
type labeller struct{ device string }

func (*labeller) Execute(*bolt.SinkCall, string) error { return nil }

func (l *labeller) CheckMove() error {
	if l.device != "" {
		return errors.New("it prints on " + l.device)
	}
	return nil
}

func ExampleMoveChecker() {
	for _, sink := range []bolt.MoveChecker{&labeller{}, &labeller{device: "/dev/lp0"}} {
		fmt.Println(sink.CheckMove())
	}
	// Output:
	// <nil>
	// it prints on /dev/lp0
}
