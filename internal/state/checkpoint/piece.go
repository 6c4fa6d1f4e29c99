package checkpoint

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/state/stored"
	"github.com/gale-stream/gale/perfguard"
)

// Format is the version of the indexes, and of all that they refer to, that this code writes, and
// the highest that it reads.
const Format = 2

// Piece is what one task keeps. The names of its fields are stored.
type Piece struct {
	Component string
	Task      int
	// Finished says that the task's input had ended for good.
	Finished bool `cbor:",omitempty"`

	// Positions are a spout's positions, by partition. Roots counts the records before those positions.
	Positions map[string]Position `cbor:",omitempty"`
	Roots     uint64              `cbor:",omitempty"`
	// Replayed counts the tuples that a spout which replays its input had emitted when it was drained.
	Replayed uint64 `cbor:",omitempty"`
	// Unsent is the stored form of the tuples that it had left then, if it is a list.
	Unsent []byte `cbor:",omitempty"`
	// CaughtUp says that a spout of a table that is loaded first had caught up with its source.
	CaughtUp bool `cbor:",omitempty"`

	// Layers are a bolt's keyed state, oldest first.
	Layers    []Layer   `cbor:",omitempty"`
	Watermark time.Time `cbor:",omitzero"`
	Horizon   time.Time `cbor:",omitzero"`
	// Dated is the horizon of a bolt's output, if it gives that event time.
	Dated time.Time `cbor:",omitzero"`
	// Lost holds epochs that the state lacks. The sinks downstream may not have been told of them.
	Lost perfguard.Span `cbor:",omitzero"`
	// Window is the shape of the windows that the state holds, if it does.
	Window string `cbor:",omitempty"`
	// Closed is how far the bolt has said that its windows have closed.
	Closed time.Time `cbor:",omitzero"`
	// Timers says that the bolt had an OnTimer method. Expiry is set if its keys expired by event time.
	Timers bool    `cbor:",omitempty"`
	Expiry *Expiry `cbor:",omitempty"`
	// Unticked is the first epoch that the bolt's next Tick covers.
	Unticked uint64 `cbor:",omitempty"`
	// Recalled says that the state was built from results of other keyed state.
	Recalled bool `cbor:",omitempty"`

	// Overtakers is set if live tuples of later epochs have reached the bolt.
	Overtakers []Overtaker `cbor:",omitempty"`

	// Held and Histories belong to a shadowed sink. It has a history for each spout upstream, by name.
	Held      []Held                       `cbor:",omitempty"`
	Histories map[string]perfguard.History `cbor:",omitempty"`
	// History replaces Histories in format 1: one history for all the spouts together.
	History *perfguard.History `cbor:",omitempty"`
}

// HistoryOf returns a shadowed sink's history of a spout, if it has one.
func (p *Piece) HistoryOf(spout string) (h perfguard.History, ok bool) {
	if p.History != nil {
		return *p.History, true
	}
	h, ok = p.Histories[spout]
	return h, ok
}

// Position is how far a partition has been read, and in which epoch that offset was reached. Partitions move
// between tasks, so the later of two positions counts.
type Position struct {
	Offset int64
	Epoch  uint64
	// Note is what the spout has attached to the partition.
	Note string `cbor:",omitempty"`
}

// Overtaker says how far a task of a live spout had read when a bolt took its piece. Its other fields are as in [Piece].
type Overtaker struct {
	Spout     string
	Task      int
	Roots     uint64
	Positions map[string]Position
	// Uncounted is what Roots was just after the spout's latest loss of unknown size, or 0.
	Uncounted uint64 `cbor:",omitempty"`
}

// Layer holds changes to keyed state. Only its key groups from First on, and before End, count.
type Layer struct {
	Object     Object
	First, End int
	// Part names the maps, lists or timers that it is of. It is empty for the keys' values.
	Part string `cbor:",omitempty"`
}

// Expiry says how far state has expired by event time. Its layers give each entry's expiry as the epoch in which
// the entry was last set, and not as a time.
type Expiry struct {
	// Through is the latest epoch whose entries have expired.
	Through uint64
	// Horizons has some of the later epochs, in order.
	Horizons []Horizon `cbor:",omitempty"`
}

// Horizon is the latest event time of any tuple up to an epoch.
type Horizon struct {
	Epoch uint64
	Time  time.Time
}

// Held is an epoch whose results wait for its commit, or may not have been released since.
type Held struct {
	Writer        string
	Epoch         uint64
	Last, Resumes bool
	Watermark     time.Time `cbor:",omitzero"`
	Horizon       time.Time `cbor:",omitzero"`
	Missing       float64   `cbor:",omitempty"`
	Results       Object
}

type index struct {
	Format int
	Pieces []Piece
}

// EncodeIndex returns the stored form of a worker's pieces.
func EncodeIndex(pieces []Piece) ([]byte, error) {
	return stored.Encode(&index{Format: Format, Pieces: pieces})
}

// Pieces returns the pieces of the components that have not been dropped, by component name.
func (r *Record) Pieces(ctx context.Context, s Store) (map[string][]Piece, error) {
	pieces, err := r.read(ctx, s)
	byName := map[string][]Piece{}
	for _, p := range pieces {
		if !slices.Contains(r.Dropped, p.Component) {
			byName[p.Component] = append(byName[p.Component], p)
		}
	}
	return byName, err
}

// DroppedFields returns the stored fields that a component may drop. Dropped lists each as COMPONENT:FIELD.
func (r *Record) DroppedFields(component string) (fields []string) {
	for _, dropped := range r.Dropped {
		if field, ok := strings.CutPrefix(dropped, component+":"); ok {
			fields = append(fields, field)
		}
	}
	return fields
}

func (r *Record) read(ctx context.Context, s Store) (pieces []Piece, err error) {
	for _, o := range r.Indexes {
		data, err := Read(ctx, s, o)
		if err != nil {
			return nil, err
		}
		var in index
		if err := stored.Decode(data, &in); in.Format > Format {
			return nil, fmt.Errorf("its format is %d, and this program reads up to %d; build it with a newer Gale", in.Format, Format)
		} else if err != nil {
			return nil, fmt.Errorf("it is damaged: %w", err)
		}
		pieces = append(pieces, in.Pieces...)
	}
	return pieces, nil
}
