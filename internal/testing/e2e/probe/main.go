// Probe is [apps.Probe] as a real program.
package main

import (
	"context"
	"os"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/internal/testing/apps"
)

func main() { gale.Main(apps.Probe(process{}, os.Stderr)) }

type process struct{}

func (process) PID() int                 { return os.Getpid() }
func (process) Context() context.Context { return context.Background() }
func (process) Proceed() error           { return nil }
func (process) Exit(status int)          { os.Exit(status) }
