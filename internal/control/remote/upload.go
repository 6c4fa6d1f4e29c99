package remote

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/cli/executable"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/state/store"
)

// parcel is a program whose binary and files are yet to be uploaded.
type parcel struct {
	*control.Program
	binary string
	paths  map[string]string // of the files, by name
}

// pack checks all that can be checked without a cluster. It takes the program of [flags.program],
// and the path of the binary, or "" for this process's.
func pack(program *control.Program, binary string) (p parcel, err error) {
	if binary == "" {
		if binary, err = os.Executable(); err != nil {
			return p, fmt.Errorf("this program's own file cannot be found; name it with --binary: %w", err)
		}
	}
	p = parcel{Program: program, binary: binary, paths: maps.Clone(program.Files)}
	err = withFile(binary, func(file *os.File) (err error) {
		p.Platform, err = executable.Platform(file)
		return err
	})
	if err != nil {
		return p, fmt.Errorf("the binary %s: %w", binary, err)
	}
	p.Binary = strings.Repeat("0", 64) // until it is uploaded
	for name, path := range p.paths {
		if err := withFile(path, func(*os.File) error { return nil }); err != nil {
			return p, fmt.Errorf("--file %s: %w", path, err)
		}
		p.Files[name] = p.Binary
	}
	if err := p.Validate(); err != nil {
		return p, usageError{err}
	}
	return p, nil
}

// withFile calls f with a file that the store can take.
func withFile(path string, f func(*os.File) error) error {
	switch info, err := os.Stat(path); {
	case err != nil:
		return errors.Unwrap(err)
	case !info.Mode().IsRegular():
		return errors.New("it is not a plain file")
	case info.Size() > store.MaxBlob:
		return fmt.Errorf("it has %d bytes, and the limit is %d MiB", info.Size(), store.MaxBlob>>20)
	}
	file, err := os.Open(path)
	if err != nil {
		return errors.Unwrap(err)
	}
	return errors.Join(f(file), file.Close())
}

// checkPlatform refuses a binary that none of the supervisors can run.
func (p parcel) checkPlatform(supervisors []control.SupervisorStatus) error {
	if len(supervisors) == 0 || slices.ContainsFunc(supervisors, func(s control.SupervisorStatus) bool { return s.Platform == p.Platform }) {
		return nil
	}
	wanted := supervisors[0].Platform
	goos, goarch, _ := strings.Cut(wanted, "/")
	return fmt.Errorf("the binary is for %s, and the supervisors run %s; build one with\n"+
		"CGO_ENABLED=0 GOOS=%s GOARCH=%s go build -o FILE\nand submit it with --binary FILE", p.Platform, wanted, goos, goarch)
}

// upload stores the binary and the files, and puts their digests in the program.
func (p parcel) upload(ctx context.Context, conn *nats.Conn) error {
	blobs, err := store.Open(conn)
	if err != nil {
		return err
	}
	put := func(path string) (digest string, err error) {
		err = withFile(path, func(file *os.File) (err error) {
			digest, err = blobs.Put(ctx, file)
			return err
		})
		if err != nil {
			err = fmt.Errorf("uploading %s: %w", path, err)
		}
		return digest, err
	}
	for name, path := range p.paths {
		if p.Files[name], err = put(path); err != nil {
			return err
		}
	}
	p.Binary, err = put(p.binary)
	return err
}
