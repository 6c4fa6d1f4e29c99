package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gale-stream/gale/examples/mobile/internal/milan"
	"github.com/gale-stream/gale/spout/filespout/textfile"
)

const (
	stdinPath     = "-"
	syntheticSeed = 1
	unknownSize   = -1
)

// input is a file, standard input or the synthetic rows.
type input struct {
	// name is safe to print.
	name string
	// partition names it in checkpoints.
	partition string
	// size is unknownSize for a stream, which can be read only once.
	size func() (int64, error)
	// open's reader stops waiting when ctx ends.
	open func(ctx context.Context) (*textfile.Reader, error)
}

func inputsOf(paths []string) []input {
	if len(paths) == 0 {
		return []input{memoryInput("synthetic rows", milan.Synthetic(syntheticSeed))}
	}
	inputs, times := make([]input, len(paths)), map[string]int{}
	for i, path := range paths {
		if path == stdinPath {
			inputs[i] = stdinInput()
		} else {
			inputs[i] = fileInput(path)
		}
		name := milan.Printable(filepath.Clean(path))
		times[name]++ // a file that is named twice counts twice
		inputs[i].partition = fmt.Sprint(name, "#", times[name])
	}
	return inputs
}

func memoryInput(name string, text []byte) input {
	return input{
		name: name, partition: name,
		size: func() (int64, error) { return int64(len(text)), nil },
		open: func(context.Context) (*textfile.Reader, error) { return textfile.NewReader(bytes.NewReader(text)), nil },
	}
}

func stdinInput() input {
	return input{
		name: "standard input",
		size: func() (int64, error) { return unknownSize, nil },
		open: func(ctx context.Context) (*textfile.Reader, error) {
			return stream(ctx, func() (io.ReadCloser, error) { return io.NopCloser(os.Stdin), nil }), nil
		},
	}
}

func fileInput(path string) input {
	name := milan.Printable(path)
	size := func() (int64, error) {
		switch info, err := os.Stat(path); {
		case err != nil:
			return 0, fmt.Errorf("%s: %w", name, withoutPath(err))
		case info.IsDir():
			return 0, fmt.Errorf("%s: this is a directory: name the files in it", name)
		case info.Mode().IsRegular() && path != "/dev/stdin":
			return info.Size(), nil
		}
		return unknownSize, nil
	}
	return input{name: name, size: size, open: func(ctx context.Context) (*textfile.Reader, error) {
		if n, _ := size(); n != unknownSize {
			text, err := textfile.Open(path)
			return text, withoutPath(err)
		}
		return stream(ctx, func() (io.ReadCloser, error) {
			file, err := os.Open(path)
			return file, withoutPath(err)
		}), nil
	}}
}

// withoutPath strips the path from an error of package os, which does not make it safe to print.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// stream reads from a pipe or a terminal until ctx ends. Opening and reading those cannot be
// interrupted everywhere, so both are left to a goroutine that nothing waits for.
func stream(ctx context.Context, open func() (io.ReadCloser, error)) *textfile.Reader {
	r, w := io.Pipe()
	stop := context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		source, err := open()
		if err == nil {
			_, err = io.Copy(w, source)
			err = errors.Join(err, source.Close())
		}
		w.CloseWithError(err)
	}()
	return textfile.NewReader(r)
}
