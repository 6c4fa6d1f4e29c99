package remote

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/state/store"
)

// Program describes what each worker of a submission runs.
type Program struct {
	// Binary is a path. If it is empty, it is this process's binary.
	Binary string
	Args   []string
	Env    map[string]string
	// Files holds paths, and Secrets the names of variables.
	Files, Secrets []string
}

// Invalid is the error of a [Program] that is wrong in itself, whatever its files hold.
type Invalid struct{ error }

// Package is a program that has been checked, and is ready to be uploaded.
type Package struct {
	// Program gets the digests of the binary and the files when they are uploaded.
	Program *control.Program
	binary  string
	paths   map[string]string // of the files, by the names that they have on the workers
}

// Pack checks all that can be checked without a cluster.
func Pack(from Program) (p Package, err error) {
	pending := strings.Repeat("0", 64) // a valid digest
	p = Package{binary: from.Binary, paths: map[string]string{}, Program: &control.Program{
		Protocol: control.Protocol, Binary: pending, Args: from.Args, Env: from.Env, Files: map[string]string{}, Secrets: from.Secrets,
	}}
	if err := from.check(); err != nil {
		return p, Invalid{err}
	}
	if dir, err := os.Getwd(); err == nil && utf8.ValidString(dir) { // else the workers do without
		p.Program.Dir = dir
	}
	if p.binary == "" {
		if p.binary, err = os.Executable(); err != nil {
			return p, fmt.Errorf("this program's own file cannot be found; name it with --binary: %w", err)
		}
	}
	err = withFile(p.binary, func(file *os.File) (err error) {
		p.Program.Platform, err = platformOf(file)
		return err
	})
	if err != nil {
		return p, fmt.Errorf("the binary %s: %w", p.binary, err)
	}
	for _, path := range from.Files {
		if err := withFile(path, func(*os.File) error { return nil }); err != nil {
			return p, fmt.Errorf("the file %s: %w", path, err)
		}
		name := filepath.Base(path)
		p.paths[name], p.Program.Files[name] = path, pending
	}
	if err := p.Program.Validate(); err != nil {
		return p, Invalid{err}
	}
	return p, nil
}

// check finds the mistakes that would no longer show in a [control.Program], or that its errors would leak.
func (p *Program) check() error {
	for _, name := range p.Secrets {
		if name, _, valued := strings.Cut(name, "="); valued {
			return fmt.Errorf("give only a secret's name, such as %.80q: its value is kept on the supervisors", name)
		}
		if _, both := p.Env[name]; both {
			return fmt.Errorf("%.80q is given both as a variable and as a secret; choose one", name)
		}
	}
	for name, value := range p.Env {
		if !utf8.ValidString(value) {
			return fmt.Errorf("the variable %.80q is not UTF-8, and cannot be sent to the workers", name)
		}
	}
	for _, arg := range p.Args {
		if !utf8.ValidString(arg) {
			return fmt.Errorf("the argument %.80q is not UTF-8, and cannot be sent to the workers", arg)
		}
	}
	paths := map[string]string{}
	for _, path := range p.Files {
		name := filepath.Base(path)
		if other, taken := paths[name]; taken && filepath.Clean(other) != filepath.Clean(path) {
			return fmt.Errorf("the files %.80q and %.80q would have the same name on the workers; rename one", other, path)
		}
		paths[name] = path
	}
	return nil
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

// WrongPlatform is the error of a binary that none of the supervisors can run.
type WrongPlatform struct{ error }

func checkPlatform(platform string, supervisors []control.SupervisorStatus) error {
	if len(supervisors) == 0 || slices.ContainsFunc(supervisors, func(s control.SupervisorStatus) bool { return s.Platform == platform }) {
		return nil
	}
	wanted := supervisors[0].Platform
	goos, goarch, _ := strings.Cut(wanted, "/")
	return WrongPlatform{fmt.Errorf("the binary is for %s, and the supervisors run %s; build one with\n"+
		"CGO_ENABLED=0 GOOS=%s GOARCH=%s go build -o FILE\nand submit it with --binary FILE", platform, wanted, goos, goarch)}
}

// Upload stores a package's binary and files, if the cluster can run it, and puts their digests in its program.
func (s Session) Upload(ctx context.Context, p Package) error {
	_, err := Ask(ctx, s, func(ctx context.Context) (struct{}, error) { return struct{}{}, s.upload(ctx, p) })
	return err
}

func (s Session) upload(ctx context.Context, p Package) error {
	cluster, err := s.List(ctx)
	if err != nil {
		return err
	}
	if err := checkPlatform(p.Program.Platform, cluster.Supervisors); err != nil {
		return err
	}
	blobs, err := store.Open(s.Conn)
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
		if p.Program.Files[name], err = put(path); err != nil {
			return err
		}
	}
	p.Program.Binary, err = put(p.binary)
	return err
}
