package master

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/state"
	"github.com/gale-stream/gale/topology"
)

// tamper changes the state behind raft's back, as a bug might.
func (c *cluster) tamper(change func(*state.Cluster)) {
	c.fsm.mu.Lock()
	defer c.fsm.mu.Unlock()
	change(c.fsm.state)
}

// refile moves a topology to another key. Commands find it only under its id.
func refile(s *state.Cluster, from, to control.ID) {
	s.Topologies[to] = s.Topologies[from]
	delete(s.Topologies, from)
}

func TestACommandThatChangesNothingIsNotRepeated(t *testing.T) {
	onCluster(t, func(t *testing.T, c *cluster) {
		c.supervise("a")
		first, entries := c.submission("first", plain, topology.Workers(1)), c.raft.LastIndex()
		c.tamper(func(s *state.Cluster) {
			s.Apply(state.Submit{Submission: first})
			refile(s, "first", "elsewhere")
		})
		time.Sleep(10 * time.Second)
		assert.Equal(t, entries+1, c.raft.LastIndex())
		assert.Equal(t, 1, strings.Count(c.log.String(), "command=assign subject=first"))

		_, err := c.client.Submit(t.Context(), c.submission("second", plain, topology.Workers(1)))
		require.NoError(t, err)
		c.await("second", running) // in the slot that the first cannot take
		c.supervise("b")

		c.tamper(func(s *state.Cluster) { refile(s, "elsewhere", "first") })
		c.await("first", running)
		assert.Equal(t, 1, strings.Count(c.log.String(), "command=assign subject=first"))
	})
}
