package master

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	singleNodeID  = "nimbus"
	logFile       = "raft.db"
	keptSnapshots = 2
	// A snapshot is taken when so many entries have come since the last, and as many are kept after it.
	snapshotEntries = 1024
	// electionTimeout is how long a follower waits for a leader.
	electionTimeout = 500 * time.Millisecond
)

// openLog opens, or makes, the raft log in the node's folder.
func openLog(cfg *Config) (*raftboltdb.BoltStore, error) {
	if err := os.MkdirAll(cfg.Dir, 0o700); err != nil {
		return nil, err
	}
	store, err := raftboltdb.New(raftboltdb.Options{
		Path: filepath.Join(cfg.Dir, logFile), NoSync: cfg.NoSync,
		// The time-out is that of the file's lock, which is tried once.
		BoltOptions: &bbolt.Options{Timeout: time.Nanosecond, NoGrowSync: cfg.NoSync},
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, errors.New("another nimbus is using it")
	}
	return store, err
}

// startRaft runs raft. In an empty folder it founds a cluster of one, unless it is to join another.
func startRaft(ctx context.Context, cfg *Config, store *raftboltdb.BoltStore, machine raft.FSM, transport raft.Transport) (*raft.Raft, error) {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(raftLog{cfg.Log})
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(cfg.Dir, keptSnapshots, logger)
	if err != nil {
		return nil, err
	}
	var log raft.LogStore = store
	if cfg.wrapLog != nil {
		log = cfg.wrapLog(log)
	}

	conf := raft.DefaultConfig()
	conf.LocalID, conf.Logger, conf.ShutdownOnRemove = cfg.ID, logger, false
	conf.HeartbeatTimeout, conf.ElectionTimeout, conf.LeaderLeaseTimeout = 2*electionTimeout, 2*electionTimeout, electionTimeout
	conf.SnapshotThreshold, conf.TrailingLogs, conf.SnapshotInterval = snapshotEntries, snapshotEntries, 30*time.Second

	if !cfg.Join {
		voters := raft.Configuration{Servers: []raft.Server{{ID: cfg.ID, Address: transport.LocalAddr()}}}
		err = raft.BootstrapCluster(conf, store, store, snapshots, transport, voters)
		if err != nil && !errors.Is(err, raft.ErrCantBootstrap) {
			return nil, err
		}
	}
	r, err := raft.NewRaft(conf, machine, log, patientVotes{store, ctx}, snapshots, transport)
	if err != nil {
		return nil, err
	}
	// A follower whose time-out is lowered checks it at once. It has not heard of a leader yet, so
	// a lone node elects itself without waiting. Among others, the pre-vote keeps it from deposing one.
	lowered := r.ReloadableConfig()
	lowered.HeartbeatTimeout, lowered.ElectionTimeout = electionTimeout, electionTimeout
	if err := r.ReloadConfig(lowered); err != nil {
		return nil, errors.Join(err, r.Shutdown().Error())
	}
	return r, nil
}

// raftLog passes on what raft logs. Raft warns of every election, so only its errors are logged as errors,
// apart from those that merely say that a peer is down or has taken over.
type raftLog struct{ log *slog.Logger }

var aboutPeer = regexp.MustCompile(`^(failed to (heartbeat|appendEntries|make requestVote|pipeline|start pipeline)|peer has newer term)`)

func (l raftLog) Accept(_ string, level hclog.Level, msg string, args ...any) {
	write := l.log.Debug
	if level >= hclog.Error && !aboutPeer.MatchString(msg) {
		write = l.log.Error
	}
	texts := make([]any, len(args))
	for i, arg := range args {
		if format, ok := arg.(hclog.Format); ok {
			arg = format[1:]
		}
		texts[i] = fmt.Sprint(arg)
	}
	write("raft: "+msg, texts...)
}
