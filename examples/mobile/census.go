package main

import "github.com/gale-stream/gale/bolt"

// census counts the rows of the blocks that the splitter has passed on.
type census struct {
	// Room is how many rows the blocks would have if all were full.
	Rows, Room, Bad uint64
}

// level turns the mean level of the blocks into a lower bound on the fraction of rows in the answer.
//
// Blocks count equally in their mean, so a short one counts for too much. But no block lacks more than its
// shortfall times the rows of a full one. That is exactly what it lacks if it is full or complete, which is why only
// full blocks stop early. Blocks that the census has not seen have level 0, and counting them as full would only
// raise the bound.
func (n census) level(ofBlocks float64) float64 {
	if n.Rows == 0 {
		return ofBlocks
	}
	missing := (1-ofBlocks)*float64(n.Room) + float64(n.Bad)
	return max(0, 1-missing/float64(n.Rows))
}

var (
	_ bolt.Bolt[census, piece] = (*censusTaker)(nil)
	_ bolt.EpochEnder[piece]   = (*censusTaker)(nil)
)

// censusTaker keeps the census in its state, and gives it to the ranker along with the counters' rankings.
type censusTaker struct {
	total  *bolt.State[bool, census]
	follow bool
}

func (j *job) newCensusTaker(total *bolt.State[bool, census]) *censusTaker {
	return &censusTaker{total: total, follow: j.follow}
}

// all is the one key of the census.
func (census) all() bool { return true }

func (k *censusTaker) Execute(_ *bolt.Call[piece], n census) error {
	sum := k.total.Get(true)
	k.total.Set(true, census{Rows: sum.Rows + n.Rows, Room: sum.Room + n.Room, Bad: sum.Bad + n.Bad})
	return nil
}

func (k *censusTaker) EndEpoch(c *bolt.Call[piece], e bolt.Epoch) error {
	if final(e) || k.follow {
		c.Cumulative()
		total, _ := k.total.Peek(true)
		c.Emit(piece{Census: &total})
	}
	return nil
}
