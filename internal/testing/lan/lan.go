// Package lan makes a private network of hosts on one Linux machine, and cuts links in it. Each host is a network
// namespace on a bridge, which lies in a namespace of its own, so the machine's network is never touched.
//
// It needs unshare, nsenter, ip and nft, and either root or user namespaces.
package lan

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// Network is a hub and its hosts. Its namespaces end with the last process in them.
type Network struct {
	// Hub has the bridge.
	Hub   Host
	Hosts []Host

	holders []*exec.Cmd
	inputs  []io.Closer
}

// Host is a network namespace with one address.
type Host struct {
	Address string
	// Holder is the id of a process that is in the namespace.
	Holder int
}

const subnet = "10.77.0."

// New returns a network with so many hosts, all of which reach each other and the hub.
func New(hosts int) (n *Network, err error) {
	n = &Network{}
	unshare := []string{"unshare", "--net"}
	if os.Geteuid() != 0 {
		unshare = append(unshare, "--map-root-user")
	}
	if n.Hub, err = n.hold(subnet+"254", unshare); err == nil {
		err = errors.Join(n.Hub.Mend(), n.Hub.ip("link add br0 type bridge", "addr add "+n.Hub.Address+"/24 dev br0", "link set br0 up"))
	}
	for i := 1; i <= hosts && err == nil; i++ {
		err = n.add(i)
	}
	if err != nil {
		n.Close()
		return nil, fmt.Errorf("making network namespaces, which needs Linux, iproute2, nftables, and root or user namespaces: %w", err)
	}
	return n, nil
}

func (n *Network) add(i int) error {
	h, err := n.hold(subnet+strconv.Itoa(i), n.Hub.Enter("unshare", "--net"))
	if err != nil {
		return err
	}
	n.Hosts = append(n.Hosts, h)
	err = n.Hub.ip(fmt.Sprintf("link add v%d type veth peer name eth0 netns %d", i, h.Holder), fmt.Sprintf("link set v%d master br0 up", i))
	return errors.Join(err, h.ip("addr add "+h.Address+"/24 dev eth0", "link set eth0 up"))
}

// hold starts a process in a new namespace, which lasts until its input is closed. It returns once that process has
// echoed a line, and so has left the namespace that it started in.
func (n *Network) hold(address string, unshare []string) (Host, error) {
	cmd := exec.Command(unshare[0], append(unshare[1:], "cat")...)
	var complaint strings.Builder
	cmd.Stderr = &complaint
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return Host{}, err
	}
	if err := cmd.Start(); err != nil {
		return Host{}, err
	}
	_, writeErr := io.WriteString(in, "\n")
	if _, err := bufio.NewReader(out).ReadString('\n'); err != nil || writeErr != nil {
		return Host{}, fmt.Errorf("%w: %s", cmd.Wait(), &complaint)
	}
	n.holders, n.inputs = append(n.holders, cmd), append(n.inputs, in)
	return Host{Address: address, Holder: cmd.Process.Pid}, nil
}

// Close lets go of the namespaces.
func (n *Network) Close() {
	for i, holder := range n.holders {
		_ = n.inputs[i].Close() // if that fails, the holder has exited
		_ = holder.Wait()
	}
}

// Enter returns the arguments of a command that runs a program on the host, with the same process id.
func (h Host) Enter(args ...string) []string {
	enter := []string{"nsenter", "--target", strconv.Itoa(h.Holder), "--net"}
	if os.Geteuid() != 0 { // which it is inside the network's user namespace
		enter = append(enter, "--user", "--preserve-credentials")
	}
	return slices.Concat(enter, []string{"--"}, args)
}

// Cut has the host drop all that it would get from the others, or send to them, until Mend. Nobody is told.
func (h Host) Cut(others ...Host) error {
	var addresses []string
	for _, other := range others {
		addresses = append(addresses, other.Address)
	}
	return h.run(fmt.Sprintf(`table ip cuts {
		chain incoming { type filter hook input priority 0; ip saddr { %[1]s } drop; }
		chain outgoing { type filter hook output priority 0; ip daddr { %[1]s } drop; }
	}`, strings.Join(addresses, ", ")), "nft", "--file", "-")
}

// Mend undoes the host's cuts.
func (h Host) Mend() error { return h.run("table ip cuts\ndelete table ip cuts", "nft", "--file", "-") }

func (h Host) ip(commands ...string) error {
	return h.run(strings.Join(append(commands, "link set lo up"), "\n"), "ip", "-batch", "-")
}

func (h Host) run(script string, args ...string) error {
	args = h.Enter(args...)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Env = strings.NewReader(script+"\n"), append(os.Environ(), "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", strings.Join(args, " "), err, out)
	}
	return nil
}
