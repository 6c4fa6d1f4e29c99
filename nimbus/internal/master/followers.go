package master

import (
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// Transport carries raft's messages between the nodes.
type Transport interface {
	raft.Transport
	raft.WithPreVote
	raft.WithClose
}

// followers is a transport that notes when each node last accepted this one as its leader. Raft can tell that too, but
// not while it waits for its disk. Its heartbeats go on meanwhile.
type followers struct {
	Transport

	mu     sync.Mutex
	latest map[raft.ServerID]acceptance
}

// acceptance describes a message that a follower has accepted.
type acceptance struct {
	term uint64
	sent time.Time
}

// AppendEntries sends entries or a heartbeat.
func (f *followers) AppendEntries(id raft.ServerID, to raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	sent := time.Now()
	if err := f.Transport.AppendEntries(id, to, request, response); err != nil || !response.Success {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if sent.After(f.latest[id].sent) {
		f.latest[id] = acceptance{request.Term, sent}
	}
	return nil
}

// quorum reports whether a majority of the voters, with self, has followed it in a term within electionTimeout. No other node
// can have been elected since then.
func (f *followers) quorum(self raft.ServerID, term uint64, members []raft.Server) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	voters, following := 0, 0
	for _, m := range members {
		if m.Suffrage != raft.Voter {
			continue
		}
		voters++
		if a := f.latest[m.ID]; m.ID == self || a.term == term && time.Since(a.sent) < electionTimeout {
			following++
		}
	}
	return following > voters/2
}
