//go:build unix

package e2e

import (
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"testing"
)

var nodeAddresses atomic.Int64

// nodeAddress returns a loopback address from which the four ports of a nimbus node are free. They
// lie below those that the system hands out, so they stay free while the node is down.
func nodeAddress(t testing.TB) string {
	const first, ports, rows = 10_000, 4, 2000
	for range rows {
		port := first + ports*((os.Getpid()*61+int(nodeAddresses.Add(1)))%rows)
		free := true
		for i := range ports {
			l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port+i))
			free = err == nil && l.Close() == nil && free
		}
		if free {
			return fmt.Sprint("127.0.0.1:", port)
		}
	}
	t.Fatal("no ports are free")
	return ""
}
