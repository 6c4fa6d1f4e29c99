package codec

import (
	"encoding/binary"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	_ "time/tzdata" // so that a zone's name means something on a host that has no zone files
)

// A zone describes the location of one time to another process.
type zone struct {
	kind zoneKind
	// offset is the time's, in seconds east of UTC.
	offset int
	text   string
}

// A zoneKind says what a zone's text is. Its values are stored.
type zoneKind uint8

const (
	utcZone   zoneKind = iota
	fixedZone          // the name given to time.FixedZone
	namedZone          // a name in the IANA database
	localZone          // the same for the writer's time.Local, or nothing if its host does not tell
	ownZone            // a name that the database lacks, a NUL, and the zone's rules as a TZif file
)

// zoneOf describes the location of a time that is not in UTC.
func zoneOf(t time.Time) zone {
	abbreviation, offset := t.Zone()
	if t.Location() == time.Local {
		return zone{localZone, offset, localName()}
	}
	name := t.Location().String()
	if name == abbreviation {
		if start, end := t.ZoneBounds(); start.IsZero() && end.IsZero() {
			return zone{fixedZone, offset, name}
		}
	}
	if known := locate(zone{kind: namedZone, text: name}); known != nil && offsetOf(t.In(known)) == offset {
		return zone{namedZone, offset, name}
	}
	return zone{ownZone, offset, name + "\x00" + string(rulesOf(t.Location()))}
}

// place returns an instant in the zone, and keeps no reference to its text. Where this host's rules
// would show another time of day than the writer's did, the result has a fixed offset.
func (z zone) place(t time.Time) time.Time {
	var rules *time.Location
	switch {
	case z.kind == localZone && (z.text == "" || z.text == localName()):
		rules = time.Local
	case z.kind == localZone, z.kind == namedZone:
		rules = locate(zone{kind: namedZone, text: z.text})
	case z.kind == ownZone:
		rules = locate(zone{kind: ownZone, text: z.text})
		z.text, _, _ = strings.Cut(z.text, "\x00")
	}
	if rules != nil && offsetOf(t.In(rules)) == z.offset {
		return t.In(rules)
	}
	return t.In(locate(zone{fixedZone, z.offset, z.text}))
}

func offsetOf(t time.Time) int {
	_, offset := t.Zone()
	return offset
}

// localName returns the database's name for time.Local, or "" if the host does not tell.
func localName() string {
	if name := time.Local.String(); name != "Local" {
		return name
	}
	return systemZone()
}

var systemZone = sync.OnceValue(func() string {
	target, _ := os.Readlink("/etc/localtime")
	_, name, _ := strings.Cut(target, "zoneinfo/")
	return name
})

// located holds what [locate] has returned. A map in it is never changed.
var located atomic.Pointer[map[zone]*time.Location]

// These bound the number of zones in located, and the text of each.
const (
	maxLocated     = 1024
	maxLocatedText = 16 << 10
)

// locate returns the location of a fixed, named or own zone, or nil if there is none.
func locate(z zone) *time.Location {
	var known map[zone]*time.Location
	if p := located.Load(); p != nil {
		known = *p
	}
	if location, ok := known[z]; ok {
		return location
	}
	z.text = strings.Clone(z.text)
	location := z.load()
	if len(z.text) <= maxLocatedText {
		more := map[zone]*time.Location{z: location}
		if len(known) < maxLocated {
			maps.Copy(more, known)
		}
		located.Store(&more)
	}
	return location
}

func (z zone) load() (location *time.Location) {
	switch {
	case z.kind == fixedZone:
		location = time.FixedZone(z.text, z.offset)
	case z.kind == ownZone:
		name, rules, _ := strings.Cut(z.text, "\x00")
		location, _ = time.LoadLocationFromTZData(name, []byte(rules))
	case z.text != "" && z.text != "Local": // which LoadLocation takes for UTC and time.Local
		location, _ = time.LoadLocation(z.text)
	}
	return location
}

// rulesOf returns a location's rules for the years 1800 to 2199 as a TZif file of version 2 (RFC 8536).
func rulesOf(location *time.Location) []byte {
	type period struct {
		abbreviation string
		offset       int
		summer       bool
	}
	var (
		periods                       []period
		starts, indexes, types, names []byte
	)
	t, start := time.Date(1800, time.January, 1, 0, 0, 0, 0, location), int64(math.MinInt64)
	for previous := -1; t.Year() < 2200; start = t.Unix() {
		p := period{summer: t.IsDST()}
		p.abbreviation, p.offset = t.Zone()
		if !slices.Contains(periods, p) {
			var summer byte
			if p.summer {
				summer = 1
			}
			types = append(binary.BigEndian.AppendUint32(types, uint32(p.offset)), summer, byte(len(names)))
			periods, names = append(periods, p), append(append(names, p.abbreviation...), 0)
		}
		if i := slices.Index(periods, p); i != previous {
			starts, indexes, previous = binary.BigEndian.AppendUint64(starts, uint64(start)), append(indexes, byte(i)), i
		}
		_, end := t.ZoneBounds()
		if end.IsZero() {
			break
		}
		if !end.After(t) { // ZoneBounds ends a leap year a day early
			end = t.Add(24 * time.Hour)
		}
		t = end
	}
	header := func(transitions, types, characters int) []byte {
		h := append([]byte("TZif2"), make([]byte, 15+3*4)...)
		for _, n := range []int{transitions, types, characters} {
			h = binary.BigEndian.AppendUint32(h, uint32(n))
		}
		return h
	}
	return slices.Concat(header(0, 0, 0), header(len(indexes), len(periods), len(names)), starts, indexes, types, names)
}
