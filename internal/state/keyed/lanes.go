package keyed

// lanes threads some of a table's slots into lists, one for each owner, in the order in which they were added.
//
// Each list is a ring through a head of its own, so only adding to it and emptying it need the map.
type lanes[Owner comparable] struct {
	heads map[Owner]slot
	// links holds the links of each slot, and ends those of each head. The head of ends[i] is ^i, and so negative.
	links, ends []link
	// spare is the first head that is not in use, or 0. The others follow it by their next links.
	spare slot
}

type link struct{ previous, next slot }

// none is no slot.
const none slot = -1

func (l *lanes[Owner]) link(s slot) *link {
	if s < 0 {
		return &l.ends[^s]
	}
	return &l.links[s]
}

// add appends a slot to an owner's list, and reports whether that is new.
func (l *lanes[Owner]) add(owner Owner, s slot) (first bool) {
	if grow := int(s) + 1 - len(l.links); grow > 0 {
		l.links = append(l.links, make([]link, grow)...)
	}
	head, known := l.heads[owner]
	if !known {
		head = l.begin(owner)
	}
	last := l.ends[^head].previous
	l.links[s] = link{previous: last, next: head}
	l.link(last).next, l.ends[^head].previous = s, s
	return !known
}

// begin gives an owner an empty list, and returns its head.
func (l *lanes[Owner]) begin(owner Owner) (head slot) {
	if head = l.spare; head < 0 {
		l.spare = l.ends[^head].next
	} else {
		head, l.ends = ^slot(len(l.ends)), append(l.ends, link{})
	}
	if l.heads == nil {
		l.heads = map[Owner]slot{}
	}
	l.heads[owner], l.ends[^head] = head, link{head, head}
	return head
}

func (l *lanes[Owner]) remove(owner Owner, s slot) {
	own := l.links[s]
	if head := own.next; head == own.previous {
		delete(l.heads, owner)
		l.ends[^head].next, l.spare = l.spare, head
		return
	}
	l.link(own.previous).next, l.link(own.next).previous = own.next, own.previous
}

// first returns the first slot of an owner's list, or none.
func (l *lanes[Owner]) first(owner Owner) slot {
	if head, known := l.heads[owner]; known {
		return l.ends[^head].next
	}
	return none
}

// slots returns a copy of an owner's list.
func (l *lanes[Owner]) slots(owner Owner) (all []slot) {
	for s := l.first(owner); s >= 0; s = l.links[s].next {
		all = append(all, s)
	}
	return all
}
