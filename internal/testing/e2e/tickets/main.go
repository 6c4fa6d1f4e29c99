// Tickets is [apps.Tickets] as a real program.
package main

import (
	"context"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/internal/testing/apps"
)

func main() { gale.Main(apps.Tickets(context.Background())) }
