package filespout

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
)

// file is a file that a task reads.
//
// It is a partition, whose offsets are line numbers. So that a position is never applied to other
// text, the partition is named ORIGIN#HASH.GENERATION. The hash is that of the first line that is
// neither header nor blank. The generation rises if other text begins with that line again.
type file struct {
	layout
	path   string
	info   fs.FileInfo
	origin string   // its path or, if it is followed, what stays the same when it is renamed
	handle *os.File // nil until it is read

	tail      tail
	partition string // empty until that line is read
	lines     int64  // read so far
	from      int64  // the first line to pass on

	retired bool      // no path names it any more
	active  time.Time // when it last grew, or was retired
	final   bool      // it will grow no more
}

// layout says how to read a file.
type layout struct {
	header  int64
	maxLine int
}

func isBlank(text []byte) bool {
	return !slices.ContainsFunc(text, func(b byte) bool { return b != ' ' && b != '\t' })
}

func fingerprint(firstLine []byte) string {
	return fmt.Sprintf("#%016x.", xxhash.Sum64(firstLine[:min(len(firstLine), 1024)]))
}

// generations knows where to go on in each file, by its partition's name without the generation.
type generations map[string]generation

type generation struct {
	number int
	from   int64
}

func (g generations) learn(partition string, from int64) {
	cut := strings.LastIndexByte(partition, '.') + 1
	if n, err := strconv.Atoi(partition[cut:]); err == nil && n >= g[partition[:cut]].number {
		g[partition[:cut]] = generation{n, from}
	}
}

func (f *file) name(firstLine []byte, known generations) {
	stem := f.origin + fingerprint(firstLine)
	f.partition, f.from = stem+strconv.Itoa(known[stem].number), known[stem].from
}

// read passes on the new lines of the next block.
func (f *file) read(b *buffers, known generations, each eachLine) (more bool, err error) {
	more, err = f.tail.read(f.handle, b, f.final, func(text []byte, tooLong bool) {
		if f.lines++; f.lines <= f.header || !tooLong && isBlank(text) {
			return
		}
		if f.partition == "" {
			f.name(text, known)
		}
		if f.lines >= f.from {
			each(text, tooLong)
		}
	})
	if more {
		f.active = time.Now()
	} else if err == nil && f.lines+1 < f.from && len(f.tail.splitter.partial) == 0 {
		err = errRewritten // since its position was saved
	}
	return more, err
}

// restart makes the file a new partition, to be read from its start.
func (f *file) restart(known generations) {
	if cut := strings.LastIndexByte(f.partition, '.') + 1; cut > 0 {
		stem := f.partition[:cut]
		known[stem] = generation{number: known[stem].number + 1}
	}
	f.tail, f.partition, f.lines, f.from = newTail(f.maxLine), "", 0, 0
}

// unread estimates the lines that are left, from the length of those so far.
func (f *file) unread(more bool) int64 {
	if !more {
		return 0
	}
	left := float64(f.info.Size() - f.tail.offset)
	return max(1, int64(left*float64(f.lines)/float64(f.tail.offset)))
}
