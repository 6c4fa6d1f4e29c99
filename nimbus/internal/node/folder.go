package node

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gofrs/flock"

	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/spec"
)

// What a node's folder holds.
const (
	// ClusterFile is the cluster file with the full credential, MonitorFile the read-only one, and CallerFile the
	// one that can only ask ports.
	ClusterFile = "cluster.json"
	MonitorFile = "monitor.json"
	CallerFile  = "caller.json"

	recordFile = "node.json"
	lockFile   = "lock"
	probeFile  = "probe"
	raftDir    = "raft"
	spoolDir   = "spool"
	// JetStream cannot turn the store of a lone server into that of a clustered one, so each has a folder.
	loneDir = "jetstream-lone"
	meshDir = "jetstream"
)

// format is the version of the folder that this code writes, and the highest that it reads.
const format = 1

// nodeID is a node's name and a random suffix. It is made with the folder, so a node that has lost
// its disk is a new one, and is not held to the votes and entries that it has forgotten.
type nodeID string

const suffixLength = 8

func newID(name string) nodeID { return nodeID(name + "-" + rand.Text()[:suffixLength]) }

func (id nodeID) name() string { return string(id[:max(0, len(id)-1-suffixLength)]) }

func (id nodeID) valid() bool {
	return spec.ValidName(id.name()) && spec.ValidName(string(id[len(id)-suffixLength:]))
}

// record is what a node stores about itself, in node.json.
type record struct {
	Format int    `json:"format"`
	ID     nodeID `json:"id"`
	// Port is the first of the ports that the node last listened on.
	Port int `json:"port"`
	// Cluster is the cluster's id. It is empty until the node has founded or joined a cluster.
	Cluster string `json:"cluster,omitempty"`
	Founder bool   `json:"founder,omitempty"`
	// Voted is set before the node may first vote. From then on it must not start without its raft log.
	Voted bool `json:"voted,omitempty"`
	// Meshed is set once its NATS server is part of a cluster of servers.
	Meshed bool `json:"meshed,omitempty"`
	// Known holds the members' addresses as of the last check.
	Known []address `json:"known,omitempty"`
}

// lock makes the folder, and keeps other nodes out of it until unlock is called or the process ends.
func lock(dir string) (unlock func() error, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	l := flock.New(filepath.Join(dir, lockFile))
	locked, err := l.TryLock()
	if err == nil && !locked {
		err = errors.New("another nimbus is using it")
	}
	return l.Unlock, err
}

// readRecord returns the folder's record, or a new one with the given name, or else the fallback.
func readRecord(dir, name, fallback string) (record, error) {
	const remedy = "restore the whole folder, or empty it for the node to join anew"
	var r record
	data, err := os.ReadFile(filepath.Join(dir, recordFile))
	if errors.Is(err, fs.ErrNotExist) {
		if exists(filepath.Join(dir, raftDir)) {
			return r, fmt.Errorf("it has a raft log but no %s; %s", recordFile, remedy)
		}
		return record{Format: format, ID: newID(cmp.Or(name, fallback))}, nil
	} else if err != nil {
		return r, err
	}
	switch err := json.Unmarshal(data, &r); {
	case r.Format > format:
		return r, fmt.Errorf("its format is %d, and this nimbus reads up to %d: a newer version of Gale wrote it; upgrade this one", r.Format, format)
	case err != nil || r.Format < 1 || !r.ID.valid():
		return r, fmt.Errorf("its %s is damaged; %s", recordFile, remedy)
	case name != "" && name != r.ID.name():
		return r, fmt.Errorf("it belongs to the node %s, not to %s", r.ID.name(), name)
	case r.Voted && !exists(filepath.Join(dir, raftDir, "raft.db")):
		return r, fmt.Errorf("its raft log is gone; %s", remedy)
	}
	return r, nil
}

func (r record) write(dir string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return access.WritePrivate(filepath.Join(dir, recordFile), append(data, '\n'))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// defaultName names a node after its address.
func defaultName(a address) string {
	if a.Port == 0 {
		return "nimbus"
	}
	name := strings.Trim(notInName.ReplaceAllString(a.Host, "-"), "-")
	name = name[:min(len(name), 56)]
	if a.Port != DefaultPort || name == "" {
		name = fmt.Sprint(cmp.Or(name, "nimbus"), "-", a.Port)
	}
	return name
}
