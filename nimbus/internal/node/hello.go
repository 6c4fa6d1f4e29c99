package node

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/gale-stream/gale/internal/control/access"
)

const (
	// peerProtocol is the version of hello and greeting.
	peerProtocol = 1
	maxHello     = 16 << 10
)

// hello opens every connection to a peer port. More hellos may follow, unless the first is refused or is for raft.
type hello struct {
	Protocol int           `json:"protocol"`
	Token    access.Secret `json:"token"`
	// Raft, if set, hands the connection to raft, provided that the receiver has this id.
	Raft nodeID `json:"raft,omitempty"`
	// Vigil asks for nothing but that the connection stay open. See [exits].
	Vigil bool `json:"vigil,omitempty"`
	// Join, if set, is a request to the leader.
	Join *joinRequest `json:"join,omitempty"`
}

// greeting answers a hello. With a refusal it holds nothing else.
type greeting struct {
	Refusal string `json:"refusal,omitempty"`
	// Removed answers a join request from a node that is no longer a member.
	Removed bool      `json:"removed,omitempty"`
	From    member    `json:"from,omitzero"`
	Cluster string    `json:"cluster,omitempty"`
	Peers   []address `json:"peers,omitempty"`
	Leads   bool      `json:"leads,omitempty"`
	Members []member  `json:"members,omitempty"`
	// Lone is set while the node still has the store that it kept as a cluster's only node.
	Lone bool `json:"lone,omitempty"`
}

// refusal is a peer's final answer: asking again will not help.
type refusal struct{ error }

// member is a node in raft's configuration.
type member struct {
	ID      nodeID  `json:"id"`
	Address address `json:"address"`
	Voter   bool    `json:"voter,omitempty"`
}

// String returns the address by which raft knows the member. The id in it keeps a replacement at the
// same address from answering for it.
func (m member) String() string { return string(m.ID) + "@" + m.Address.String() }

// Network makes a member a [net.Addr].
func (member) Network() string { return "tcp" }

func (m member) raftAddress() raft.ServerAddress { return raft.ServerAddress(m.String()) }

func parseMember(a raft.ServerAddress) (member, error) {
	id, place, _ := strings.Cut(string(a), "@")
	at, err := parseAddress(place, 0)
	return member{ID: nodeID(id), Address: at}, err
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
		return message, errors.New("it does not speak the protocol of a nimbus node's first port")
	}
	data := make([]byte, size)
	if _, err = io.ReadFull(r, data); err == nil {
		err = json.Unmarshal(data, &message)
	}
	return message, err
}
