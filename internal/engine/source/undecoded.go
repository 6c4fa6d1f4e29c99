package source

import (
	"fmt"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/engine/recovery"
)

// maxUndecoded is how many of a source's first records may fail in a row before it halts.
const maxUndecoded = 100

// undecoded counts a source's first records, as far as they have all failed. Such a spout is most
// likely reading the wrong format.
type undecoded struct {
	records uint64
	// recordless counts the notices that stand for no record.
	recordless uint64
	firstCause string
}

// add records that the record with an ordinal has failed.
func (u *undecoded) add(ordinal uint64, cause string) {
	if ordinal != u.records+u.recordless {
		return
	}
	if u.records == 0 {
		u.firstCause = cause
	}
	u.records++
}

// all reports whether there have been records among so many ordinals, and all have failed.
func (u *undecoded) all(taken uint64) bool { return u.records > 0 && u.records+u.recordless == taken }

func (s *source[T]) haltUndecoded() {
	u := &s.undecoded
	h := &recovery.Halt{Text: fmt.Sprintf("%q has read %s and could decode none; the first: %s\n"+
		"Check its source and its Decode, or give it a DeadLetter handler.", s.Component.Name, table.Counted(u.records, "record"), u.firstCause)}
	s.HaltWith(func() *recovery.Halt { return h })
}
