package main

import (
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/examples/mobile/internal/milan"
	"github.com/gale-stream/gale/perfguard"
	"github.com/gale-stream/gale/topology"
)

var (
	_ bolt.Sink[piece]            = (*ranker)(nil)
	_ bolt.WithheldHandler[piece] = (*ranker)(nil)
	_ bolt.EpochEnder[bolt.None]  = (*ranker)(nil)
)

// piece is a part of what one of a counter's tasks has to say at the end of an epoch.
type piece struct {
	Rankings []ranking
	Activity milan.Activity
	// Tasks is how many the counter has, and Last is set on the last piece of each.
	Tasks int
	Last  bool
	// Census, under --block, comes in a piece of its own.
	Census *census
}

// gathering merges the pieces of one epoch.
type gathering struct {
	*board
	epoch        uint64
	tasks, heard [milan.Activities]int
}

func (g *gathering) take(p piece, epoch uint64) {
	if epoch != g.epoch { // a busy bolt does not hear of the end of each
		*g = gathering{board: newBoard(g.top), epoch: epoch}
	}
	g.add(p.Rankings...)
	if g.tasks[p.Activity] = p.Tasks; p.Last {
		g.heard[p.Activity]++
	}
}

// end returns the epoch's board, and starts on the next. It returns nil unless every task was heard,
// since pieces may have come from or gone to a worker that has died.
func (g *gathering) end() *board {
	ended := *g
	*g = gathering{board: newBoard(g.top)}
	for activity, tasks := range ended.tasks {
		if tasks == 0 || ended.heard[activity] != tasks {
			return nil
		}
	}
	return ended.board
}

// ranker merges the counters' rankings, and sends the result to whoever submitted the topology.
// It is shadowed, so it sees them only once their level is known.
type ranker struct {
	results   topology.Outbox[result]
	guarantee float64
	pieces    gathering
	blocks    bool
	census    *census
	level     float64
	withheld  bool
}

func (j *job) newRanker(results topology.Outbox[result]) func() *ranker {
	return func() *ranker {
		return &ranker{results: results, blocks: j.block > 0, guarantee: j.guarantee / 100, pieces: gathering{board: newBoard(j.top)}, level: 1}
	}
}

func (r *ranker) Execute(c *bolt.SinkCall, p piece) error {
	r.note(c, p)
	if p.Census == nil {
		r.pieces.take(p, c.Epoch())
	}
	return nil
}

func (r *ranker) note(c *bolt.SinkCall, p piece) {
	r.level = min(r.level, c.Level())
	if p.Census != nil {
		r.census = p.Census
	}
}

// Withheld holds back the whole result, since any part of it may change the rest.
func (r *ranker) Withheld(c *bolt.SinkCall, p piece) error {
	r.note(c, p)
	r.withheld = true
	return nil
}

func (r *ranker) EndEpoch(c *bolt.SinkCall, e bolt.Epoch) error {
	board, verdict := r.pieces.end(), result{Last: true, Running: !final(e), Level: r.level, Withheld: r.withheld}
	if r.census != nil {
		verdict.Level = r.census.level(r.level)
		verdict.Withheld = r.withheld || !perfguard.Meets(verdict.Level, r.guarantee)
	} else if r.blocks {
		board = nil // as when a counter has not been heard
	}
	r.level, r.withheld, r.census = 1, false, nil

	messages := []result{{First: true}}
	switch {
	case verdict.Withheld:
		messages = append(messages, verdict)
	case board != nil:
		for _, rankings := range board.pieces() {
			messages = append(messages, result{Piece: rankings})
		}
		messages = append(messages, verdict)
	case !final(e):
		return nil
	}
	for _, message := range messages {
		if err := r.results.Send(c.Context(), message); err != nil {
			return err
		}
	}
	return nil
}
