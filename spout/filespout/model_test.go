//go:build unix

package filespout_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

// style is how a log makes way for a new one, or reaches the folder.
type style string

const (
	create       style = "create"
	copyTruncate style = "copytruncate"
	// leaveHoles is copytruncate under a writer without O_APPEND.
	leaveHoles style = "holes"
	rsync      style = "rsync"
)

// world is a folder of logs, and a spout that is started, stopped and killed while they are written.
type world struct {
	*rapid.T
	dir     string
	rig     *rig
	written []string
}

// writer is a program that logs, with its rotation.
type writer struct {
	*world
	path  string
	style style
	// packFrom is the number of the first rotated file that is compressed, or 0.
	packFrom int
	// banner is set if each file begins with the same line.
	banner bool

	rotations int
	empty     bool
	offset    int64
	// rest is what has yet to be written of the last line.
	rest string
}

func (w *world) must(err error) { require.NoError(w.T, err) }

func (w *world) read(path string) string {
	text, err := os.ReadFile(path)
	w.must(err)
	return string(text)
}

// put writes to a file, and gives it the fake clock's time.
func (w *world) put(path string, offset int64, text string) {
	time.Sleep(time.Millisecond)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	w.must(err)
	_, err = file.WriteAt([]byte(text), offset)
	w.must(err)
	w.must(file.Close())
	w.must(os.Chtimes(path, time.Time{}, time.Now()))
}

// meanwhile may let a spout that follows look at the files in the middle of a change.
func (w *world) meanwhile() {
	if w.rig.config.Follow {
		for range rapid.SampledFrom([]int{0, 0, 1, 3}).Draw(w.T, "steps") {
			w.rig.step()
		}
	}
}

// putSlowly makes a file in two writes.
func (w *world) putSlowly(path, text string) {
	w.put(path, 0, text[:len(text)/2])
	w.meanwhile()
	w.put(path, int64(len(text)/2), text[len(text)/2:])
	w.meanwhile()
}

func (w *writer) write() {
	var lines []string
	if w.empty && w.banner {
		lines = append(lines, "# opened")
	}
	n, padding := rapid.SampledFrom([]int{1, 2, 5, 80}).Draw(w.T, "lines"), rapid.SampledFrom([]int{0, 20, 1000}).Draw(w.T, "padding")
	for range n {
		lines = append(lines, fmt.Sprint(strings.Repeat(".", padding), len(w.written)+len(lines)))
	}
	w.written = append(w.written, lines...)
	text, held := w.rest+strings.Join(lines, "\n")+"\n", 0
	if w.rig.config.Follow && rapid.Bool().Draw(w.T, "half a line") {
		held = 2
	}
	w.add(w.path, text[:len(text)-held])
	w.rest, w.empty = text[len(text)-held:], false
}

func (w *writer) add(path, text string) {
	switch {
	case text == "":
	case w.style == rsync && w.offset > 0:
		part := filepath.Join(w.dir, ".part")
		w.putSlowly(part, w.read(path)+text)
		w.must(os.Rename(part, path))
	default:
		w.put(path, w.offset, text)
	}
	w.offset, w.rest = w.offset+int64(len(text)), ""
}

func (w *writer) rotated(n int) string {
	if w.packFrom > 0 && n >= w.packFrom {
		return fmt.Sprint(w.path, ".", n, ".gz")
	}
	return fmt.Sprint(w.path, ".", n)
}

// rotate takes logrotate's steps.
func (w *writer) rotate() {
	if w.empty || w.style == rsync {
		return
	}
	first := w.path + ".1"
	if w.packFrom == 2 && w.rotations > 0 {
		w.pack(first)
	}
	for n := w.rotations; n > 0; n-- {
		suffix := strings.Repeat(".gz", min(w.packFrom, 1))
		w.must(os.Rename(fmt.Sprint(w.path, ".", n, suffix), w.rotated(n+1)))
		w.meanwhile()
	}
	if w.style == create {
		w.must(os.Rename(w.path, first))
		w.meanwhile()
		w.put(w.path, 0, "")
		w.meanwhile()
		w.add(first, w.rest)
	} else {
		w.add(w.path, w.rest)
		w.putSlowly(first, w.read(w.path))
		w.must(os.Truncate(w.path, 0))
		w.put(w.path, 0, "")
	}
	if w.style != leaveHoles {
		w.offset = 0
	}
	w.rotations, w.empty = w.rotations+1, true
	if w.packFrom == 1 {
		w.meanwhile()
		w.pack(first)
	}
}

func (w *world) pack(path string) {
	info, err := os.Stat(path)
	w.must(err)
	w.putSlowly(path+".gz", zipped(w.T, w.read(path)))
	w.must(os.Chtimes(path+".gz", time.Time{}, info.ModTime()))
	w.must(os.Remove(path))
}

func (w *world) act(writers []*writer) {
	switch rapid.SampledFrom([]string{"write", "write", "rotate", "read", "read", "wait", "stop", "crash"}).Draw(w.T, "action") {
	case "write":
		writers[rapid.IntRange(0, len(writers)-1).Draw(w.T, "log")].write()
	case "rotate":
		writers[rapid.IntRange(0, len(writers)-1).Draw(w.T, "log")].rotate()
	case "wait":
		time.Sleep(6 * time.Second)
	case "stop":
		w.rig.stop()
	case "crash":
		w.rig.crash(func(n int) int { return rapid.IntRange(0, n).Draw(w.T, "committed") })
	default:
		if w.rig.tasks == nil {
			w.rig.start(rapid.IntRange(1, 2).Draw(w.T, "tasks"))
		}
		for range rapid.IntRange(1, 6).Draw(w.T, "steps") {
			w.rig.step()
		}
	}
}

func TestEveryLineArrivesOnceThroughWritesRotationsAndCrashes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { rapid.SyncTest(t, liveThrough) })
}

func liveThrough(t *rapid.T) {
	dir, err := os.MkdirTemp("", "logs")
	require.NoError(t, err)
	w := &world{T: t, dir: dir}
	w.rig = newRig(t, config{
		Paths:  []string{filepath.Join(dir, rapid.SampledFrom([]string{"*.log", "*.log*"}).Draw(t, "pattern"))},
		Follow: rapid.IntRange(0, 3).Draw(t, "follow") < 3,
	})
	defer func() {
		w.rig.stop()
		w.must(os.RemoveAll(dir))
	}()
	var writers []*writer
	for i := range rapid.IntRange(1, 2).Draw(t, "logs") {
		writers = append(writers, &writer{
			world: w, path: filepath.Join(dir, fmt.Sprint(i, ".log")), empty: true,
			style:    rapid.SampledFrom([]style{create, copyTruncate, leaveHoles, rsync}).Draw(t, "style"),
			packFrom: rapid.IntRange(0, 2).Draw(t, "compress from"), banner: rapid.Bool().Draw(t, "banner"),
		})
		writers[i].write()
		writers[i].add(writers[i].path, writers[i].rest)
	}
	w.rig.start(1) // What is rotated before there is a position is history.
	for range 4 {
		w.rig.step()
	}
	w.rig.stop()

	for range rapid.IntRange(5, 40).Draw(t, "actions") {
		w.act(writers)
	}
	for _, one := range writers {
		one.add(one.path, one.rest)
	}
	if !w.rig.config.Follow || w.rig.tasks == nil {
		w.rig.stop()
		w.rig.start(1)
	}
	w.rig.finish()

	require.Empty(t, w.rig.missed)
	require.Empty(t, miscounted(w.written, w.rig.lines))
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.LessOrEqual(t, len(w.rig.positions), len(files))
}

// miscounted says which lines were not read as often as they were written.
func miscounted(written, read []string) (wrong []string) {
	surplus := map[string]int{}
	for _, line := range read {
		surplus[line]++
	}
	for _, line := range written {
		surplus[line]--
	}
	for line, n := range surplus {
		if n != 0 {
			wrong = append(wrong, fmt.Sprintf("%q %+d", strings.TrimLeft(line, "."), n))
		}
	}
	slices.Sort(wrong)
	return wrong[:min(len(wrong), 20)]
}
