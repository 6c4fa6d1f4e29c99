// Package keyed holds one task's keyed state: values, maps, lists and timers whose latest writes can be undone, and
// whose changes can be snapshotted and stored while they stay in use.
//
// There is one mechanism, the [table], and a [Store] is a few of those. A value is one entry of a table, and so is
// each entry of a map, each element of a list and each timer. So undoing, expiry, checkpoints, rescaling and the disk
// are the same for all of them. With a disk, a table in memory is only a cache.
package keyed

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/disk"
)

// Config describes a [Store].
type Config struct {
	// First and End bound the key groups that the task owns.
	First, End int
	// TTL, if not 0, is how long an entry lives after it was last set: by the clock, or with EventTime by the watermark.
	TTL       time.Duration
	EventTime bool
	Timers    bool
	// Saved is set if [Store.Cut] will be called.
	Saved bool
	// Spends is set if [Store.Spent] will be called.
	Spends bool
	// Disk, if not nil, keeps what does not fit in memory. Fail is then told of any error of the disk.
	Disk *disk.Backend
	Fail func(error)
}

// Store is the keyed state of one task. It belongs to the bolt's [Session] while a call runs, and to the task otherwise.
// Its methods run no user code and wait for no disk, unless they say so.
type Store struct {
	Config
	parts []part
	// values is the first of the parts.
	values interface {
		part
		len() int
	}
	root    root
	agendas [2]interface{ next() (at int64, ok bool) }
	// lastTimer is, for each clock, the latest time at which a timer may be set.
	lastTimer [2]int64
	// closed is the time that the bolt has last given to [State.CloseUpTo].
	closed time.Time
	// collections holds the maps and lists, by their names.
	collections map[string]collection
	// own is the session through which the store uses its tables itself.
	own   Session
	ages  eventAges
	cache *cache // nil without a disk
	least leastRange
	spent spendings
	// altered is set if the entries are more than a checkpoint's layers make them, so that no later one can be applied to them.
	altered bool
}

// part is a [table] of any types.
type part interface {
	partName() string
	setTime(now, expiry int64)
	undo(call int32)
	written() bool
	confirm()
	untidy() bool
	tidy(all bool) error
	endEpoch()
	cut(brief bool) storer
	load(ctx context.Context, from *Source, layers []checkpoint.Layer) error
	// loaded follows a load of all parts, and forgetProgress makes the next load whole.
	loaded()
	forgetProgress()
	findSpent(marks, owners map[uint64]bool)
	drop(chosen func(owner uint64) bool)
}

// root is what a store needs of the table of values, which alone knows the type of the keys.
type root interface {
	copyTo(into any) error
	lookUp(q Query, found *Found) error
	timeAll()
}

// collection is a store's own view of some maps or lists.
type collection interface {
	// find adds the rows of a key, which has the type of the store's keys.
	find(key any, found *Found) error
	// loaded follows a load.
	loaded()
}

// NewStore returns an empty store. [Store.Open] must follow.
func NewStore[K comparable, V any](kind Kind[K, V], cfg Config) *Store {
	s := &Store{Config: cfg, collections: map[string]collection{}, lastTimer: [2]int64{never, never}, ages: eventAges{ttl: cfg.TTL}, least: usualRange}
	s.own.Bind(s, new(int32), func() int { return 0 })
	if cfg.Disk != nil {
		s.cache = new(cache)
	}
	t := kind.newTable(s, "", expiring)
	s.values, s.root = t, values[K, V]{t}
	for clock := range Clock(len(s.agendas)) {
		if cfg.Timers {
			s.agendas[clock] = newAgenda[K](s, clock)
		}
	}
	return s
}

// Open opens the disk, if there is one and it is not open yet.
func (s *Store) Open() (err error) {
	if s.cache != nil && s.cache.db == nil {
		s.cache.db, err = s.Disk.Open()
	}
	return err
}

// Close deletes what is on disk.
func (s *Store) Close() error {
	if s.cache == nil || s.cache.db == nil {
		return nil
	}
	return s.cache.db.Close()
}

// Len returns the number of keys that have a value, including expired keys that have not yet been removed.
func (s *Store) Len() int { return s.values.len() }

// HasCollections reports whether the store has maps or lists.
func (s *Store) HasCollections() bool { return len(s.collections) > 0 }

// Begin comes before calls that are made at a time, on tuples of an epoch. Only a store with a TTL needs it.
func (s *Store) Begin(now time.Time, epoch uint64) {
	clock, expiry := now.UnixNano(), now.UnixNano()+min(int64(s.TTL), never-now.UnixNano())
	if s.EventTime {
		clock, expiry = int64(s.ages.Through), int64(epoch)
	}
	for _, p := range s.parts {
		p.setTime(clock, expiry)
	}
}

// Undo takes back the writes of a stride's calls, from the given call on.
func (s *Store) Undo(call int32) {
	s.spent.dropFrom(call)
	for _, p := range s.parts {
		p.undo(call)
	}
}

// Written reports whether there are writes that have been neither confirmed nor undone.
func (s *Store) Written() bool { return slices.ContainsFunc(s.parts, part.written) }

// Confirm makes the writes so far final. If it returns true, [Store.Tidy] must come before any other use.
func (s *Store) Confirm() (untidy bool) {
	s.spent.dropFrom(0)
	for _, p := range s.parts {
		p.confirm()
		untidy = untidy || p.untidy()
	}
	return untidy || s.cache != nil && s.cache.bytes > s.Disk.Cache
}

// Tidy rebuilds the values that an undone call has changed in place, and moves entries to the disk: with all, every
// one that has changed. It runs user code, and waits for the disk. After an error the store must not be used.
func (s *Store) Tidy(all bool) error {
	full := s.cache != nil && s.cache.bytes > s.Disk.Cache
	for _, p := range s.parts {
		if err := p.tidy(all || full); err != nil {
			return err
		}
	}
	if full {
		s.cache.evict(s.Disk.Cache)
	}
	return nil
}

// settle is what follows a call, for the store's own writes.
func (s *Store) settle() {
	if s.Confirm() {
		if err := s.Tidy(false); err != nil {
			panic(err)
		}
	}
}

// EndEpoch comes at the end of each epoch, with the event time that the epoch has reached. If it returns true,
// Tidy(true) must come before any other use.
func (s *Store) EndEpoch(now time.Time, epoch uint64, watermark, horizon time.Time) (untidy bool) {
	if s.EventTime {
		s.ages.endEpoch(epoch, watermark, horizon)
	}
	s.Begin(now, epoch)
	for _, p := range s.parts {
		p.endEpoch()
	}
	return s.cache != nil
}

// storer stores one table's cut, and returns all the layers that make up the table.
type storer func(ctx context.Context, to checkpoint.Store, epoch uint64) ([]checkpoint.Layer, error)

// Cut takes an incremental snapshot, and returns the function that stores it and completes a piece. That may run
// while the store is in use. Cuts must be stored in order, and none may be left out.
//
// A cut that another worker waits for should be brief. It then holds only the changes, and does nothing to shorten the chain.
func (s *Store) Cut(epoch uint64, brief bool) func(context.Context, checkpoint.Store, *checkpoint.Piece) error {
	storers := make([]storer, len(s.parts))
	for i, p := range s.parts {
		storers[i] = p.cut(brief)
	}
	expiry, closed := s.ages.snapshot(s.EventTime), s.closed
	return func(ctx context.Context, to checkpoint.Store, piece *checkpoint.Piece) error {
		piece.Expiry, piece.Timers, piece.Closed = expiry, s.Timers, closed
		for _, store := range storers {
			layers, err := store(ctx, to, epoch)
			if err != nil {
				return err
			}
			piece.Layers = append(piece.Layers, layers...)
		}
		return nil
	}
}

// Source is what a store is loaded from.
type Source struct {
	Store checkpoint.Store
	// Piece has the layers of any tasks. It is of Epoch, and is loaded at the time Now.
	Piece *checkpoint.Piece
	Epoch uint64
	Now   time.Time
	// Expendable names the stored fields, maps and lists that may be dropped. "timers" stands for those.
	Expendable []string
	// TimeAll gives each key a timer of event time that is due at once.
	TimeAll bool
	// Tentative is set if a later source will be loaded in its place.
	Tentative bool
}

// Load replaces the state by the task's key groups of a source. The bolt's maps and lists must have been declared.
// It runs user code, and waits for the disk. After an error the store must not be used.
//
// A stored field that the types lack is a [*stored.LossError], unless it may be dropped. The next cut then
// replaces all the layers, so that no later version finds the field again.
func (s *Store) Load(ctx context.Context, from *Source) error {
	s.altered = true
	return s.Follow(ctx, from)
}

// Follow is Load for a store that has not been used since it was made or loaded. It reads only the layers that it has
// not applied yet. After [checkpoint.ErrMissing], it may be called again with another source.
//
// Entries that lose their expiry, or lists that gain one, depend on when they are loaded. A store that has such is loaded whole,
// so it ignores any further source that is tentative.
func (s *Store) Follow(ctx context.Context, from *Source) error {
	if s.ignores(from) {
		return nil
	}
	if err := s.loadParts(ctx, from); err != nil {
		return err
	}
	for _, c := range s.collections {
		c.loaded()
	}
	for _, p := range s.parts {
		p.loaded()
	}
	if from.TimeAll {
		s.altered = true
		s.root.timeAll()
	}
	for _, a := range s.agendas {
		if a != nil {
			a.next() // which drops the times of timers that have gone, so that the first call need not
		}
	}
	return nil
}

func (s *Store) ignores(from *Source) bool { return s.altered && from.Tentative }

func (s *Store) loadParts(ctx context.Context, from *Source) error {
	byPart := map[string][]checkpoint.Layer{}
	for _, layer := range from.Piece.Layers {
		byPart[layer.Part] = append(byPart[layer.Part], layer)
	}
	for _, name := range slices.Sorted(maps.Keys(byPart)) {
		what, label := describePart(name)
		if s.part(name) == nil && !slices.Contains(from.Expendable, label) {
			return &OrphanError{What: what, Name: label}
		}
	}
	for i := 0; s.altered && i < len(s.parts); i++ {
		s.parts[i].forgetProgress()
	}
	s.closed, s.altered = from.Piece.Closed, false
	s.ages.restore(from.Piece.Expiry, s.EventTime, from.Piece.Horizon)
	for _, p := range s.parts {
		if err := p.load(ctx, from, byPart[p.partName()]); err != nil {
			return err
		}
	}
	s.Begin(from.Now, from.Epoch+1)
	return nil
}

func (s *Store) part(name string) part {
	if i := slices.IndexFunc(s.parts, func(p part) bool { return p.partName() == name }); i >= 0 {
		return s.parts[i]
	}
	return nil
}

// OrphanError is the error of stored maps, lists or timers that the bolt no longer has. Name may be made expendable.
type OrphanError struct{ What, Name string }

func (e *OrphanError) Error() string {
	return fmt.Sprintf("it holds %s, for which this version has no place", e.What)
}

// CopyTo adds the keys to a map, with copies of their values. It fails unless into is a map of the store's
// types. It runs user code, and waits for the disk.
func (s *Store) CopyTo(into any) error { return s.root.copyTo(into) }
