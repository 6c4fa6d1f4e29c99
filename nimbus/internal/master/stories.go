package master

import (
	"slices"
	"time"

	"github.com/hashicorp/raft"
	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/explain"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// maxUnarchived is how many bytes of workers' stories may wait for a node.
const maxUnarchived = 16 << 20

// archiveStories has the node keep what workers tell of roots with ids, until stop is called. Every node does, so that
// the next leader has them too.
func (n *Node) archiveStories() (stop func()) {
	sub, err := n.cfg.Conn.Subscribe(control.StoriesSubjects, n.archive)
	if err != nil {
		n.halt(err)
		return func() {}
	}
	_ = sub.SetPendingLimits(backlog, maxUnarchived) // it fails only if the connection has been closed since
	return func() { control.Unsubscribe(sub) }
}

func (n *Node) archive(msg *nats.Msg) {
	s, err := control.Decode[control.Stories](msg.Data)
	if err != nil || msg.Subject != s.Worker.StoriesSubject() {
		return
	}
	n.stories.Add(string(s.Worker.Submission), s.Worker.String(), &s.Batch)
	n.fsm.read(func(c *state.Cluster) {
		n.stories.Retain(func(run string) bool { return c.Topologies[control.ID(run)] != nil })
	})
	if n.raft.State() == raft.Leader {
		_ = control.Publish(n.cfg.Conn, s.Worker.ArchivedSubject(), s.Batch.Number) // without it, the worker sends the batch again
	}
}

func (l leader) story(q control.StoryQuery) (answer control.Answer, err error) {
	err = l.decideAndCommit(func(s *state.Cluster) ([]state.Command, error) {
		found, err := s.Find(control.Query{Name: q.Name, Run: q.Run})
		if err == nil {
			others := func(t *state.Topology) bool { return t.Spec.Name != q.Name || q.Run != "" && t != found }
			answer.Story = l.search(s, slices.DeleteFunc(s.OldestFirst(), others), q)
		}
		return nil, err
	})
	return answer, err
}

// search looks in some runs, of which the latest comes last.
func (l leader) search(s *state.Cluster, runs []*state.Topology, q control.StoryQuery) control.FoundStory {
	found := control.FoundStory{Story: explain.Story{Name: q.Name}}
	var roots []explain.NamedRoot
	for i, t := range slices.Backward(runs) {
		records, gaps := l.stories.Find(string(t.ID), q.Key, explain.MaxNamed+1)
		if i == len(runs)-1 {
			found.Gaps = gaps
		}
		if len(records) > 0 {
			status := l.view.Status(s, t, time.Now())
			roots = append(roots, explain.Named(&t.Spec, &status.Stats, string(t.ID), records)...)
		}
	}
	slices.SortStableFunc(roots, func(a, b explain.NamedRoot) int { return b.At.Compare(a.At) })
	found.Story.Roots, found.Story.More = roots[:min(len(roots), explain.MaxNamed)], len(roots) > explain.MaxNamed
	return found
}
