package source

import "github.com/gale-stream/gale/internal/observe/stats"

// reportBacklog adds what has yet to be admitted: the records that the spout has not read, and the tuples that
// it has emitted. A live spout's tuples count only once they are roots.
func (s *source[T]) reportBacklog(c *stats.Component) {
	age, told := s.partitions.LagAge(s.Env.Now())
	c.Lag, c.LagAge, c.TellsLag = c.Lag+s.partitions.Lag(), max(c.LagAge, age), c.TellsLag || told
	c.Queue += uint64(s.feed.Backlog())
	if !s.Component.Source.Live {
		s.intake.mu.Lock()
		defer s.intake.mu.Unlock()
		c.Queue, c.Blocked = c.Queue+uint64(s.intake.arrivals.Len()), c.Blocked || s.intake.blocked
	}
}
