package keyed

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"unsafe"

	"github.com/gale-stream/gale/internal/state/disk"
)

// cache is what the tables of a store with a disk have in common.
type cache struct {
	db disk.DB
	// bytes is about what the clean entries in memory take.
	bytes  int64
	spills []interface{ evict(share float64) }
}

// evict brings the cache a little under a limit. All tables give up the same share of their entries, which must be clean.
func (c *cache) evict(limit int64) {
	share := 1 - float64(limit-min(limit/16, evictAtOnce))/float64(c.bytes)
	for _, s := range c.spills {
		s.evict(share)
	}
}

// Tidying holds up the task's tuples, so it takes on about so many entries, or so many bytes, at a time.
const (
	writeAtOnce = 1024
	evictAtOnce = 1 << 20
)

// spill keeps a table on disk. The table in memory is then a cache, whose changes are written back between calls.
//
// A record's key is the table's number, a generation, and the bytes of the entry's key. Its value is the expiry, and
// then the entry's value. Generation 0 holds the entries. Generation 1 repeats only their expiries, so that looking for
// expired entries reads no values. Each later one logs the changes for one cut, where an empty value is a removal.
type spill[K comparable, V any] struct {
	table *table[K, V]
	cache *cache
	id    uint16

	// weights holds what each slot takes in memory, and weight their sum. hand is the next slot to be evicted.
	weights []uint32
	weight  int64
	hand    slot
	// quota is how many entries may be dirty.
	quota int
	// evicted, if set, hears of each entry that is left to the disk alone.
	evicted func(key K)

	// generation is that of the next cut, and logged how many bytes of changes it has. With whole, that cut must have all entries.
	generation uint64
	logged     int
	whole      bool
	// walked is how far the walk for expired entries has come, and unwalked how many records it is behind.
	walked   []byte
	unwalked int
	// swept is how far the round of cuts has come. It belongs to whoever stores them.
	swept []byte

	// replaced says which of the keys that a layer has set or removed so far have values. The disk may not know yet.
	replaced map[K]bool

	records []disk.Record
	arena   []byte
}

func newSpill[K comparable, V any](t *table[K, V], id int) *spill[K, V] {
	s := &spill[K, V]{table: t, cache: t.store.cache, id: uint16(id), quota: 16, generation: expiries + 1}
	s.cache.spills = append(s.cache.spills, s)
	return s
}

const (
	prefixSize = 2 + 8
	// expiries is the generation that has nothing else.
	expiries = 1
)

func (s *spill[K, V]) appendPrefix(dst []byte, generation uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint16(dst, s.id), generation)
}

// bounds returns the range of a generation's records whose keys' bytes have a prefix.
func (s *spill[K, V]) bounds(generation uint64, prefix []byte) (from, to []byte) {
	from = append(s.appendPrefix(nil, generation), prefix...)
	to = bytes.Clone(from)
	for to[len(to)-1] == 0xff {
		to = to[:len(to)-1]
	}
	to[len(to)-1]++
	return from, to
}

// recordKey returns the key of an entry's record.
func (s *spill[K, V]) recordKey(key K) []byte {
	return s.table.keys.Append(s.appendPrefix(make([]byte, 0, 64), 0), key)
}

// decode returns the entry of a record. It runs user code.
func (s *spill[K, V]) decode(key, value []byte) (e entry[K, V], err error) {
	t := s.table
	if e.key, err = t.keys.Read(key[prefixSize:]); err != nil {
		return e, err
	}
	if e.group, err = t.groupOf(e.key); err != nil || len(value) == 0 {
		return e, err
	}
	expires, n := binary.Varint(value)
	e.expires, e.live, e.stored = expires, true, true
	return e, t.codec.Decode(value[max(n, 0):], &e.value, nil)
}

// fail fails the worker, and the call: no tuple is to blame, and the state can no longer be trusted.
func (s *spill[K, V]) fail(err error) {
	err = fmt.Errorf("reading its state from disk: %w", err)
	s.table.store.Fail(err)
	panic(err)
}

// fetch brings a key's entry into memory, or returns nil if the table cannot have the key. It lets go of the session's
// lock meanwhile. A key that is absent gets a dead entry, so that the write which follows need not look again.
func (s *spill[K, V]) fetch(session *Session, key K) (*entry[K, V], slot) {
	t := s.table
	group, err := t.groupOf(key)
	if err != nil {
		return nil, 0
	}
	session.unlock()
	var read entry[K, V]
	name := s.recordKey(key)
	value, found, err := s.cache.db.Get(name)
	if found {
		read, err = s.decode(name, value)
	}
	if err != nil {
		s.fail(err)
	}
	session.lock()
	if found {
		return s.admit(&read, len(name)+len(value))
	}
	e, at := t.insert(key, group)
	t.touch(e, at)
	return e, at
}

// admit caches an entry that was read from a record of some size.
func (s *spill[K, V]) admit(read *entry[K, V], size int) (*entry[K, V], slot) {
	t := s.table
	e, at := t.insert(read.key, read.group)
	e.stored, t.live = true, t.live-1 // it is counted already
	t.assign(e, at, read.value, read.expires, true)
	s.weigh(at, size)
	return e, at
}

// weigh sets what a slot takes in memory, from the size of its record, which is 0 if it has none.
func (s *spill[K, V]) weigh(at slot, size int) {
	const bookkeeping = 48
	var weight uint32
	if size > 0 {
		weight = uint32(int(unsafe.Sizeof(entry[K, V]{})) + bookkeeping + size + size/4)
	}
	if grow := int(at) + 1 - len(s.weights); grow > 0 {
		s.weights = append(s.weights, make([]uint32, grow)...)
	}
	more := int64(weight) - int64(s.weights[at])
	s.weights[at], s.weight, s.cache.bytes = weight, s.weight+more, s.cache.bytes+more
}

// evict takes the slots in turn, which is as good as choosing at random, and costs a lookup nothing.
func (s *spill[K, V]) evict(share float64) {
	t := s.table
	for keep := int64(float64(s.weight) * (1 - share)); s.weight > max(keep, 0); s.hand = (s.hand + 1) % t.used {
		if e := t.at(s.hand); e.live {
			if s.evicted != nil {
				s.evicted(e.key)
			}
			t.remove(s.hand)
			t.live++ // it is still on disk
		}
	}
}

// each yields the entries on disk whose keys' bytes have a prefix, as they are in memory if they are. It reports
// whether yield wants more.
func (s *spill[K, V]) each(session *Session, prefix []byte, yield func(K, V) bool) (more bool) {
	t := s.table
	var damage error
	from, to := s.bounds(0, prefix)
	more = true
	err := s.cache.db.Scan(from, to, func(key, value []byte) bool {
		var e entry[K, V]
		if e, damage = s.decode(key, value); damage != nil {
			return false
		}
		session.lock()
		if cached, _ := t.find(e.key); cached != nil {
			e = *cached
		}
		present := t.present(&e)
		session.unlock()
		more = !present || yield(e.key, e.value)
		return more
	})
	if err := errors.Join(err, damage); err != nil {
		s.fail(err)
	}
	return more
}

func (s *spill[K, V]) due() bool { return len(s.table.dirty) >= s.quota }

// add queues the record of an entry, and with log that of its change too. It returns the record's size.
func (s *spill[K, V]) add(e *entry[K, V], log bool) (size int, err error) {
	start := len(s.arena)
	s.arena = s.table.keys.Append(s.appendPrefix(s.arena, 0), e.key)
	record := disk.Record{Key: s.arena[start:]}
	if e.live {
		if s.arena, err = s.table.codec.Append(binary.AppendVarint(s.arena, e.expires), &e.value); err != nil {
			return 0, unstorable(e.key, err)
		}
		record.Value = s.arena[start+len(record.Key):]
	}
	s.records, size = append(s.records, record), len(s.arena)-start
	if s.table.traits&expiring != 0 {
		_, n := binary.Varint(record.Value)
		s.addTo(expiries, record.Key, record.Value[:n])
	}
	if log {
		if !e.live {
			record.Value = []byte{}
		}
		s.addTo(s.generation, record.Key, record.Value)
		s.logged += size
	}
	if len(s.arena) >= evictAtOnce {
		err = s.flush()
	}
	return size, err
}

// addTo queues a record for the same entry as another's key, in a given generation.
func (s *spill[K, V]) addTo(generation uint64, other, value []byte) {
	start := len(s.arena)
	s.arena = append(s.appendPrefix(s.arena, generation), other[prefixSize:]...)
	s.records = append(s.records, disk.Record{Key: s.arena[start:], Value: value})
}

// flush writes the records that have been queued.
func (s *spill[K, V]) flush() error {
	if len(s.records) == 0 {
		return nil
	}
	err := s.cache.db.Write(s.records)
	clear(s.records)
	if s.records, s.arena = s.records[:0], s.arena[:0]; cap(s.arena) > maxBuffer {
		s.arena = nil
	}
	if err != nil {
		return fmt.Errorf("writing its state to disk: %w", err)
	}
	return nil
}

// writeBack writes all dirty entries to the disk. It runs user code.
func (s *spill[K, V]) writeBack() error {
	t, written := s.table, 0
	for _, at := range t.dirty {
		if e := t.at(at); e.live || e.stored {
			size, err := s.add(e, t.saved())
			if err != nil {
				return err
			}
			s.weigh(at, size)
			written += size
		}
		t.clean(at, true)
	}
	if written > 0 {
		s.quota = min(max(len(t.dirty)*evictAtOnce/written, 1), 2*s.quota, writeAtOnce)
	}
	s.unwalked, t.dirty = s.unwalked+2*len(t.dirty), t.dirty[:0]
	if err := s.flush(); err != nil {
		return err
	}
	return s.expire()
}

// expire deletes the expired entries among the next records. The walk goes twice as fast as entries are written,
// so the expired ones never outnumber the others by much.
func (s *spill[K, V]) expire() error {
	t, left := s.table, s.unwalked
	if s.unwalked = 0; t.traits&expiring == 0 || left == 0 {
		return nil
	}
	from, to := s.bounds(expiries, nil)
	if s.walked != nil {
		from, s.walked = s.walked, nil
	}
	var damage error
	err := s.cache.db.Scan(from, to, func(key, value []byte) bool {
		if left--; left < 0 {
			s.walked = bytes.Clone(key)
			return false
		}
		if expires, _ := binary.Varint(value); expires != 0 && expires <= t.now {
			damage = s.drop(key)
		}
		return damage == nil
	})
	return errors.Join(err, damage, s.flush())
}

// drop deletes the records of an expired entry.
func (s *spill[K, V]) drop(record []byte) error {
	t := s.table
	key, err := t.keys.Read(record[prefixSize:])
	if e, at := t.find(key); e != nil {
		t.remove(at)
	} else {
		t.live--
	}
	s.addTo(0, record, nil)
	s.addTo(expiries, record, nil)
	return err
}
