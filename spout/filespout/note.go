package filespout

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/filespout/textfile"
)

// note is what a checkpoint holds of a text, beside its position.
type note struct {
	// place lies at the position, or a little before it.
	place
	// unread is how many records were known to follow the position, or spout.Unknown for some.
	unread int64
	// modified is the time of the file when the place was read, in Unix nanoseconds.
	modified int64
	// inode and origin, the path under which the text was first seen, help to find it. They prove nothing.
	inode  uint64
	origin string
	// since is the catalog's, and the same in every note.
	since int64
}

const noteFormat = "2 mark=%s line=%d unread=%d modified=%d since=%d inode=%d origin=%q"

func (n note) String() string {
	s := fmt.Sprintf(noteFormat, n.mark, n.line, n.unread, n.modified, n.since, n.inode, n.origin)
	if len(s) > spout.MaxNote {
		n.origin = ""
		return n.String()
	}
	return s
}

func parseNote(s string) (n note, err error) {
	var mark string
	if _, err := fmt.Sscanf(s, noteFormat, &mark, &n.line, &n.unread, &n.modified, &n.since, &n.inode, &n.origin); err != nil {
		return n, fmt.Errorf("the note %.200q cannot be read: %w", s, err)
	}
	n.mark, err = textfile.ParseMark(mark)
	return n, err
}

// partitionName matches ORIGIN#KEY.GENERATION. Format 1 has a path or "inode-N" as the origin, and no note.
// Since then it is a hash, so that the name says nothing that a rotation would make untrue.
var partitionName = regexp.MustCompile(`(?s)^((.*)#([0-9a-f]{16})\.)(\d+)$`)

// name is a partition's, in parts.
type name struct {
	stem, origin string
	key          key
	generation   int
}

func parseName(partition string) (n name, ok bool) {
	parts := partitionName.FindStringSubmatch(partition)
	if parts == nil {
		return n, false
	}
	k, _ := strconv.ParseUint(parts[3], 16, 64)
	generation, err := strconv.Atoi(parts[4])
	return name{stem: parts[1], origin: parts[2], key: key(k), generation: generation}, err == nil
}

// formerNote returns what a partition of format 1 says of its file.
func (n name) formerNote() note {
	digits, isInode := strings.CutPrefix(n.origin, "inode-")
	if inode, err := strconv.ParseUint(digits, 10, 64); isInode && err == nil {
		return note{inode: inode}
	}
	return note{origin: n.origin}
}
