package jsonlsink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/gale-stream/gale/connector"
)

// mark says which epoch was last appended to a file. It is a stored format.
type mark struct {
	Version int    `json:"version"`
	Writer  string `json:"writer"`
	Epoch   uint64 `json:"epoch"`
	// Done is false while the epoch is being appended, from the byte Start up to End.
	Done  bool  `json:"done"`
	Start int64 `json:"start"`
	End   int64 `json:"end"`
	// Earlier holds the last epochs of the writers before, whose epochs a restart may release again too.
	Earlier []written `json:"earlier,omitempty"`
}

type written struct {
	Writer string `json:"writer"`
	Epoch  uint64 `json:"epoch"`
}

const markVersion = 1

// maxEarlier is how many earlier writers a mark remembers.
const maxEarlier = 64

// journal is a file that grows by whole epochs.
type journal struct {
	file *os.File
	size int64
	last mark
}

// lockEvery is how often a lock that is taken is tried again.
const lockEvery = 2 * time.Millisecond

// withJournal opens a file for one use, so that it may be rotated between epochs, and takes back any
// half of an epoch that a crash or a full disk has left. It waits for any other use, since in a hand-over two
// workers have the file. The lock is a file of its own, because Windows lets nobody write to a locked one.
func withJournal(ctx context.Context, path string, use func(*journal) error) (err error) {
	lock := flock.New(path+".lock", flock.SetPermissions(0o666))
	if _, err := lock.TryLockContext(ctx, lockEvery); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	j := &journal{}
	if j.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, j.file.Close()) }()
	if j.size, err = j.file.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	if err := j.load(); err != nil {
		return err
	}
	if !j.last.Done && j.last.Start < j.size && j.size < j.last.End {
		if err := j.file.Truncate(j.last.Start); err != nil {
			return err
		}
		j.size = j.last.Start
	}
	return use(j)
}

func (j *journal) markPath() string { return j.file.Name() + ".epoch" }

func (j *journal) load() error {
	text, err := os.ReadFile(j.markPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	switch err := json.Unmarshal(text, &j.last); {
	case j.last.Version > markVersion:
		return fmt.Errorf("%s has version %d, and this program reads up to %d; upgrade it to a newer Gale", j.markPath(), j.last.Version, markVersion)
	case err != nil || j.last.Version != markVersion:
		return fmt.Errorf("%s is damaged; remove it to go on, at the risk of repeating an epoch", j.markPath())
	}
	return nil
}

func (j *journal) save(m mark) error {
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return connector.ReplaceFile(j.markPath(), append(text, '\n'))
}

// writers returns how far each has been written, the latest last.
func (j *journal) writers() []written {
	if j.last.Writer == "" {
		return nil
	}
	latest := written{j.last.Writer, j.last.Epoch}
	if !j.last.Done && j.size < j.last.End {
		latest.Epoch--
	}
	return append(j.last.Earlier, latest)
}

func (j *journal) append(key connector.Key, lines []line) error {
	writers := j.writers()
	if slices.ContainsFunc(writers, func(w written) bool { return w.Writer == key.Writer && w.Epoch >= key.Epoch }) {
		return nil
	}
	writers = slices.DeleteFunc(writers, func(w written) bool { return w.Writer == key.Writer })
	if err := j.endLine(); err != nil {
		return err
	}
	m := mark{Version: markVersion, Writer: key.Writer, Epoch: key.Epoch, Start: j.size, End: j.size}
	m.Earlier = writers[max(0, len(writers)-maxEarlier):]
	for _, l := range lines {
		m.End += int64(len(l.Data))
	}
	if err := j.save(m); err != nil {
		return err
	}
	if err := errors.Join(copyLines(io.NewOffsetWriter(j.file, j.size), lines), j.file.Sync()); err != nil {
		return errors.Join(err, j.file.Truncate(m.Start))
	}
	m.Done = true
	return j.save(m)
}

// endLine finishes a last line that someone else has left open.
func (j *journal) endLine() error {
	if j.size == 0 {
		return nil
	}
	var last [1]byte
	if _, err := j.file.ReadAt(last[:], j.size-1); err != nil || last[0] == '\n' {
		return err
	}
	_, err := j.file.WriteAt([]byte{'\n'}, j.size)
	j.size++
	return err
}
