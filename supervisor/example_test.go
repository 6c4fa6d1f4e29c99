package supervisor_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/gale-stream/gale/nimbus"
	"github.com/gale-stream/gale/supervisor"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// This example offers four slots and a GPU to a cluster, and leaves again once nimbus lists them.
func ExampleRun() {
	dir := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir) //nolint:errcheck // It is temporary.
	ctx, leave := context.WithCancel(context.Background())
	defer leave()
	node := must(nimbus.Start(ctx, nimbus.Config{Dir: filepath.Join(dir, "nimbus")}))
	defer node.Close() //nolint:errcheck // It stores nothing of value.
	client := must(nimbus.Dial(ctx, node.ClusterFile()))
	defer client.Close()

	hardware := supervisor.ThisMachine()
	hardware.Slots, hardware.Tags = 4, []string{"gpu"}
	err := supervisor.Run(ctx, supervisor.Config{
		Dir: filepath.Join(dir, "supervisor"), ClusterFile: node.ClusterFile(), Name: "s1", Hardware: hardware,
		Ready: func() {
			for _, s := range must(client.List(ctx)).Supervisors {
				fmt.Println(s.Name, "offers", s.Slots, "slots, with", s.Tags)
			}
			leave()
		},
	})
	fmt.Println("error:", err)
	// Output:
	// s1 offers 4 slots, with [gpu]
	// error: <nil>
}
