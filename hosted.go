package gale

import (
	"context"
	"io"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/cli/hosted"
	"github.com/gale-stream/gale/internal/control/launch"
	"github.com/gale-stream/gale/internal/spec"
)

func init() { hosted.Main = hostedMain }

// hostedMain is [Main] in a simulated process. That shares the Go runtime with others, so it tunes nothing.
func hostedMain(given any, on hosted.Process, args []string, stdout, stderr io.Writer) int {
	app := given.(App)
	p := &process{
		app: app, system: on, stdout: stdout, console: &console{name: app.Name, out: stderr},
		signals: on.Signals, tune: func(*spec.Spec, int) {}, exit: on.Exit,
		// The goroutines of a dead process would otherwise wait for the cluster for ever.
		connected: func(conn *nats.Conn) { context.AfterFunc(on.Context(), conn.Close) },
	}
	if len(args) > 0 && args[0] == launch.Role {
		return on.Work(p.work)
	}
	return p.main(args)
}
