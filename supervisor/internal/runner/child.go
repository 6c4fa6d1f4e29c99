// Package runner runs a supervisor's workers as child processes. It fetches their binaries and
// files, gives them their secrets, keeps their logs, and cleans up after them.
package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/agent"
	"github.com/gale-stream/gale/internal/control/launch"
	"github.com/gale-stream/gale/internal/observe/worklog"
)

// runner starts the processes of one supervisor. It is safe for concurrent use.
type runner struct {
	name    string
	system  system.System
	folder  *Folder
	cluster access.File
	// current returns cluster with the NATS servers that have joined since.
	current func() access.File
	secrets Secrets
	fetch   fetcher
	logs    *worklog.Store
	uses    uses
	counts  counts
	log     *slog.Logger
}

// run is [agent.Config.RunWorker].
func (r *runner) run(ctx context.Context, a control.Assignment, started func(agent.Process)) error {
	if a.Program == nil {
		return errors.New("the submission has no binary")
	}
	defer r.uses.hold(append(a.Program.Blobs(), string(a.Worker.Submission)))()
	r.counts.starts.Add(1)
	r.counts.workers.Add(1)
	defer r.counts.workers.Add(-1)
	log := r.log.With("topology", a.Name, "worker", a.Worker.Index)

	secrets, err := r.resolve(a.Program.Secrets)
	output := r.logs.Writer(a.Worker, worklog.Redactor(secrets))
	if err == nil {
		err = r.execute(ctx, a, secrets, output, func(pid int) {
			log.Info("a worker has started", "pid", pid)
			output.Note(fmt.Sprintf("started on %s with pid %d", r.name, pid))
			started(agent.Process{PID: pid, Output: output.Tail})
		})
	}
	if lost := output.Flush(); lost != nil {
		log.Warn("a worker's log is incomplete", "error", lost)
	}
	if ctx.Err() != nil {
		log.Info("a worker has been stopped")
		output.Note("stopped")
		return nil
	}
	r.counts.deaths.Add(1)
	log.Warn("a worker is gone", "error", err)
	output.Note(err.Error())
	return fmt.Errorf("worker %d on %s: %w", a.Worker.Index, r.name, err)
}

func (r *runner) resolve(names []string) (values []string, err error) {
	for _, name := range names {
		value, wrong := r.secrets.resolve(name, r.cluster)
		values, err = append(values, value), errors.Join(err, wrong)
	}
	return values, err
}

// execute returns why the worker's process could not start, or how it ended.
func (r *runner) execute(ctx context.Context, a control.Assignment, secrets []string, output *worklog.Writer, started func(pid int)) error {
	p, own := a.Program, r.folder.work(a.Worker)
	defer func() {
		if err := os.RemoveAll(own); err != nil {
			r.log.Warn("a worker's folder is left behind", "error", err)
		}
	}()
	if err := r.furnish(ctx, own, p.Files); err != nil {
		return err
	}
	c := system.Child{
		Args: []string{a.Name, launch.Role, a.Worker.String()}, Dir: workingDir(p, own), Env: baseEnv(own),
		Grace: launch.Grace + 100*time.Millisecond, Output: output, Started: started,
	}
	for name, value := range p.Env {
		c.Env = append(c.Env, name+"="+value)
	}
	for i, name := range p.Secrets {
		c.Env = append(c.Env, name+"="+secrets[i])
	}

	responder, err := r.current().ForResponder(a.Name)
	if err != nil {
		return err
	}
	ticket := launch.Ticket{Assignment: a, Responder: &responder}
	if ticket.Cluster, err = r.current().ForWorker(string(a.Worker.Submission)); err != nil {
		return err
	}
	if c.Input, err = ticket.Encode(); err != nil {
		return err
	}
	if c.Path, err = r.folder.blob(ctx, p.Binary, r.fetch); err != nil {
		return fmt.Errorf("the binary: %w", err)
	}
	switch ending, err := r.system.Run(ctx, &c); {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("the binary needs a loader that this machine lacks; build it with CGO_ENABLED=0: %w", err)
	case err != nil:
		return fmt.Errorf("the binary does not start: %w", err)
	default:
		return fmt.Errorf("the process ended (%s)", ending)
	}
}

// furnish makes a worker's own folder, with a copy of each of its files.
func (r *runner) furnish(ctx context.Context, own string, files map[string]string) error {
	if err := os.MkdirAll(own, 0o700); err != nil {
		return err
	}
	for name, digest := range files {
		blob, err := r.folder.blob(ctx, digest, r.fetch)
		if err != nil {
			return fmt.Errorf("the file %s: %w", name, err)
		}
		file, err := os.Create(filepath.Join(own, name))
		if err != nil {
			return err
		}
		if err := errors.Join(copyFrom(blob, file), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// workingDir is the submitter's where this machine has it, so that relative paths mean what they
// meant there. A program that brings its files runs where they are.
func workingDir(p *control.Program, own string) string {
	if len(p.Files) == 0 && filepath.IsAbs(p.Dir) {
		// Going through the dot takes the right to enter.
		if _, err := os.Stat(p.Dir + string(filepath.Separator) + "."); err == nil {
			return p.Dir
		}
	}
	return own
}

// sweep deletes the blobs that have not been used lately, and likewise the logs of the submissions
// that nimbus has forgotten.
func (r *runner) sweep(remembered []control.Status) error {
	return r.uses.whileStill(func(recent func(name string) bool) error {
		return errors.Join(r.folder.sweep(blobsDir, recent), r.folder.sweep(logsDir, func(id string) bool {
			return recent(id) || slices.ContainsFunc(remembered, func(s control.Status) bool { return string(s.ID) == id })
		}))
	})
}
