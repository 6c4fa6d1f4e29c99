// Package jsonlsink writes tuples as JSON Lines, at the end of each epoch.
package jsonlsink

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/connector"
)

// Config says where and how tuples are written.
type Config[T any] struct {
	// Path names the file to append to, on the task's host. With several tasks it must contain {task}, which is
	// replaced by the task's index.
	//
	// A second file, with .epoch added to the name, records the last epoch, so that a shadowed sink writes exactly
	// once. A third, with .lock added, keeps two workers from writing at the same time.
	Path string
	// Writer, such as os.Stdout, is an alternative to Path for a sink with one task. The sink does not close it,
	// and may write an epoch to it twice.
	Writer io.Writer
	// WithLevel writes each tuple as {"level":1,"value":...}.
	WithLevel bool
	// DeadLetter is given each tuple that has no JSON form, such as one with a NaN. If it is nil or
	// fails, the cause is logged, and the epoch fails once its other tuples are written.
	DeadLetter func(v T, cause error) error
}

// New returns the constructor of the sink.
func New[T any](c Config[T]) func() bolt.Sink[T] {
	return connector.NewSink(func() connector.Target[T, []byte] { return &output[T]{config: c} }, c.DeadLetter)
}

type line = connector.Item[[]byte]

type output[T any] struct {
	config Config[T]
	path   string
}

func (o *output[T]) CheckOptions(options bolt.Options) []bolt.Refusal {
	if options.Parallelism <= 1 || strings.Contains(o.config.Path, "{task}") {
		return nil
	}
	return []bolt.Refusal{{
		Option: fmt.Sprintf("Parallelism(%d)", options.Parallelism), Reason: "its tasks would write over each other",
		Remedy: "give it a Path with {task} in it, or one task",
	}}
}

func (o *output[T]) CheckMove() error {
	if o.config.Writer == os.Stdout || o.config.Writer == os.Stderr { // the topology's log has those of all workers
		return nil
	}
	return errors.New("it writes to a file on its supervisor's machine")
}

// Timeout is zero, since a write to a file waits for no server.
func (o *output[T]) Timeout() time.Duration { return 0 }

func (o *output[T]) Open(ctx context.Context, t bolt.Task) error {
	switch {
	case (o.config.Path == "") == (o.config.Writer == nil):
		return errors.New("the JSON Lines sink needs either a Path or a Writer")
	case o.config.Writer != nil:
		return nil
	}
	o.path = strings.ReplaceAll(o.config.Path, "{task}", strconv.Itoa(t.Index))
	if info, err := os.Stat(o.path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; to write to a pipe or a device, set Writer", o.path)
	}
	return withJournal(ctx, o.path, func(*journal) error { return nil })
}

func (o *output[T]) Close() error { return nil }

func (o *output[T]) Prepare(v T, level float64) ([]byte, error) {
	var text []byte
	var err error
	if o.config.WithLevel {
		text, err = connector.EncodeJSON(struct {
			Level float64 `json:"level"`
			Value T       `json:"value"`
		}{level, v})
	} else {
		text, err = connector.EncodeJSON(v)
	}
	return append(text, '\n'), err
}

func (o *output[T]) Write(ctx context.Context, key connector.Key, lines []line) error {
	if o.config.Writer != nil {
		return writeTo(o.config.Writer, lines)
	}
	err := withJournal(ctx, o.path, func(j *journal) error { return j.append(key, lines) })
	if err == nil {
		connector.AllWritten(lines)
	}
	return err
}

// writeTo leaves in lines exactly what w did not take.
func writeTo(w io.Writer, lines []line) error {
	counted := &counter{Writer: w}
	err := copyLines(counted, lines)
	for i := 0; counted.bytes > 0; i++ {
		n := min(counted.bytes, len(lines[i].Data))
		counted.bytes -= n
		lines[i].Data = lines[i].Data[n:]
		lines[i].Written = len(lines[i].Data) == 0
	}
	return err
}

func copyLines(w io.Writer, lines []line) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	for _, l := range lines {
		if _, err := buffered.Write(l.Data); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

type counter struct {
	io.Writer
	bytes int
}

func (c *counter) Write(p []byte) (int, error) {
	n, err := c.Writer.Write(p)
	c.bytes += n
	return n, err
}
