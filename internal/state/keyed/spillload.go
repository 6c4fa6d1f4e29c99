package keyed

import "errors"

func (s *spill[K, V]) clear() error {
	s.logged, s.walked, s.swept = 0, nil, nil
	return s.cache.db.DeleteRange(s.appendPrefix(nil, 0), s.appendPrefix(nil, s.generation+1))
}

// replace loads an entry into a table whose entries have been counted, and reports whether the key had a value.
func (s *spill[K, V]) replace(e *entry[K, V]) (was bool, err error) {
	was, known := s.replaced[e.key]
	if !known {
		if _, was, err = s.cache.db.Get(s.recordKey(e.key)); err != nil {
			return false, err
		}
	}
	if s.replaced == nil {
		s.replaced = map[K]bool{}
	}
	s.replaced[e.key] = e.live
	if was {
		s.table.live--
	}
	if e.live {
		s.arrived(e.key)
	}
	_, err = s.add(e, false)
	return was, err
}

// arrived counts an entry that is on the disk alone.
func (s *spill[K, V]) arrived(key K) {
	s.table.live++
	if s.evicted != nil {
		s.evicted(key)
	}
}

// endLayer follows the entries of each layer.
func (s *spill[K, V]) endLayer() error {
	s.replaced = nil
	return s.flush()
}

// eachKey yields the keys on disk, with their groups.
func (s *spill[K, V]) eachKey(yield func(K, uint16) bool) error {
	var damage error
	from, to := s.bounds(0, nil)
	err := s.cache.db.ScanKeys(from, to, func(record []byte) bool {
		var e entry[K, V]
		e, damage = s.decode(record, nil)
		return damage == nil && yield(e.key, e.group)
	})
	return errors.Join(err, damage)
}

// loaded follows the last layer. With count, the entries have yet to be counted.
func (s *spill[K, V]) loaded(rewrite, count bool) error {
	t := s.table
	s.whole = rewrite
	if !count {
		return nil
	}
	t.live = 0
	from, to := s.bounds(0, nil)
	return s.cache.db.ScanKeys(from, to, func(record []byte) bool {
		if t.live > 0 {
			t.live++
		} else { // the others come after the first, so evicted need not hear of them
			first, _ := t.keys.Read(record[prefixSize:])
			s.arrived(first)
		}
		return true
	})
}
