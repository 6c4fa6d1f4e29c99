package daemon

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/gale-stream/gale/internal/access"
)

const (
	// peerProtocol is the version of hello and greeting.
	peerProtocol = 1
	maxHello     = 16 << 10
	// helloTimeout bounds the exchange of the two.
	helloTimeout = 5 * time.Second
	// maxHellos is how many connections may be in that exchange at once. More wait.
	maxHellos = 256
)

// hello opens every connection to a peer port.
type hello struct {
	Protocol int           `json:"protocol"`
	Token    access.Secret `json:"token"`
	// Raft, if set, hands the connection to the raft of this very node.
	Raft nodeID `json:"raft,omitempty"`
	// Join, if set, is for the leader.
	Join *application `json:"join,omitempty"`
}

// greeting answers a hello. With a refusal it holds nothing else.
type greeting struct {
	Refusal string `json:"refusal,omitempty"`
	// Removed answers an application from a node that is a member no longer.
	Removed bool      `json:"removed,omitempty"`
	From    member    `json:"from,omitzero"`
	Cluster string    `json:"cluster,omitempty"`
	Peers   []address `json:"peers,omitempty"`
	Leads   bool      `json:"leads,omitempty"`
	Members []member  `json:"members,omitempty"`
}

// refusal is what a peer said, and will say again.
type refusal struct{ error }

// member is a node in raft's configuration.
type member struct {
	ID      nodeID  `json:"id"`
	Address address `json:"address"`
	Voter   bool    `json:"voter,omitempty"`
}

// String returns the address by which raft knows the member. The id in it keeps a successor at the
// same place from answering for it.
func (m member) String() string { return string(m.ID) + "@" + m.Address.String() }

// Network makes a member a [net.Addr].
func (member) Network() string { return "tcp" }

func (m member) raftAddress() raft.ServerAddress { return raft.ServerAddress(m.String()) }

func parseMember(a raft.ServerAddress) (member, error) {
	id, place, _ := strings.Cut(string(a), "@")
	at, err := parseAddress(place, 0)
	return member{ID: nodeID(id), Address: at}, err
}

// peering is both ends of the connections between nodes, and raft's stream layer.
type peering struct {
	self  member
	token access.Secret
	tls   *tls.Config // or nil
	// greet answers a hello that has the token.
	greet func(hello) greeting

	listener net.Listener
	forRaft  chan net.Conn
	ctx      context.Context
	stop     context.CancelFunc
	serving  sync.WaitGroup
}

func (p *peering) listen(at address) (err error) {
	if p.listener, err = listen(at.at(peerPort), p.tls); err != nil {
		return err
	}
	p.forRaft = make(chan net.Conn)
	p.ctx, p.stop = context.WithCancel(context.Background())
	p.serving.Go(func() {
		for turns := make(chan struct{}, maxHellos); p.ctx.Err() == nil; {
			conn, err := p.listener.Accept()
			if err != nil { // such as for want of file descriptors
				sleep(p.ctx, hurry)
				continue
			}
			turns <- struct{}{}
			p.serving.Go(func() {
				if !p.serve(conn) {
					_ = conn.Close()
				}
				<-turns
			})
		}
	})
	return nil
}

func listen(address string, config *tls.Config) (net.Listener, error) {
	l, err := net.Listen("tcp", address)
	if err == nil && config != nil {
		l = tls.NewListener(l, config)
	}
	return l, err
}

// serve reports whether raft has taken the connection.
func (p *peering) serve(conn net.Conn) bool {
	ctx, cancel := context.WithTimeout(p.ctx, helloTimeout)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	h, err := receive[hello](conn)
	if err != nil {
		return false
	}
	var g greeting
	switch {
	case subtle.ConstantTimeCompare([]byte(h.Token), []byte(p.token)) != 1:
		g.Refusal = "the credential is not that of its cluster"
	case h.Protocol != peerProtocol:
		g.Refusal = fmt.Sprintf("it speaks version %d to other nodes, not %d; run the same Gale on all", peerProtocol, h.Protocol)
	case h.Raft == "":
		g = p.greet(h)
	case h.Raft != p.self.ID:
		g.Refusal = "another node has taken the place of " + string(h.Raft)
	}
	if send(conn, g) != nil || g.Refusal != "" || h.Raft == "" || !keep() {
		return false
	}
	select {
	case p.forRaft <- conn:
		return true
	case <-ctx.Done():
		return false
	}
}

// call exchanges a hello for a greeting.
func (p *peering) call(ctx context.Context, to address, h hello) (greeting, error) {
	conn, g, err := p.dial(ctx, to, h)
	if err == nil {
		_ = conn.Close()
	}
	return g, err
}

func (p *peering) dial(ctx context.Context, to address, h hello) (net.Conn, greeting, error) {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if p.tls != nil {
		dial = (&tls.Dialer{Config: p.tls}).DialContext
	}
	var g greeting
	conn, err := dial(ctx, "tcp", to.String())
	if err != nil {
		return nil, g, err
	}
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	h.Protocol, h.Token = peerProtocol, p.token
	if err = send(conn, h); err == nil {
		g, err = receive[greeting](conn)
	}
	switch {
	case !keep():
		err = ctx.Err()
	case errors.Is(err, io.EOF):
		err = errors.New("it hung up; does it have --tls, where this node has not?")
	case g.Refusal != "":
		err = refusal{fmt.Errorf("the node at %s refuses this one: %s", to, g.Refusal)}
	}
	if err != nil {
		_ = conn.Close()
		return nil, g, err
	}
	return conn, g, nil
}

// Dial implements [raft.StreamLayer], as do Accept, Addr and Close.
func (p *peering) Dial(to raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	m, err := parseMember(to)
	if err != nil {
		return nil, err
	}
	conn, _, err := p.dial(p.ctx, m.Address, hello{Raft: m.ID})
	return conn, err
}

func (p *peering) Accept() (net.Conn, error) {
	select {
	case conn := <-p.forRaft:
		return conn, nil
	case <-p.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (p *peering) Addr() net.Addr { return p.self }

func (p *peering) Close() error {
	p.stop()
	_ = p.listener.Close() // which fails only the second time
	return nil
}

// send writes a message's length and its JSON.
func send[M hello | greeting](w io.Writer, message M) error {
	data, err := json.Marshal(message)
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...))
	}
	return err
}

// receive reads one message, and not a byte more.
func receive[M hello | greeting](r io.Reader) (message M, err error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return message, err
	}
	if size > maxHello {
		return message, errors.New("it does not speak as a nimbus node does on its first port")
	}
	data := make([]byte, size)
	if _, err = io.ReadFull(r, data); err == nil {
		err = json.Unmarshal(data, &message)
	}
	return message, err
}
