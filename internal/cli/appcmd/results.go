package appcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/outbox"
	"github.com/gale-stream/gale/internal/state/store"
)

// fetcher prints the results of an earlier submission, as if it had been its submitter and had waited.
type fetcher struct {
	submitter
	// id and partial are its flags.
	id      string
	partial bool

	store *store.Store
	sieve *outbox.Sieve
	// position is that of the latest value that has been dealt with. Of those, missing counts the ones that
	// the store does not have, and unread those that an outbox did not take, the first for the reason in cause.
	position, missing, unread uint64
	cause                     error
}

func (p *process) resultsCommand() *cobra.Command {
	f := &fetcher{submitter: submitter{process: p}}
	command := &cobra.Command{
		Use: "results", Short: "Print the results of a submitted topology, once it has ended", Args: p.checkArgs,
		RunE: func(_ *cobra.Command, args []string) error { return f.fetch(args) },
	}
	set := command.Flags()
	set.SortFlags = false
	p.flags.submit.defineTarget(set, p.app.Name)
	set.StringVar(&f.id, "id", "", "print the results of the submission with this `ID` (default: the latest of the name)")
	set.BoolVar(&f.partial, "partial", false, "print the results so far, even if the topology still runs, has failed or lacks values")
	return command
}

func (f *fetcher) fetch(args []string) (err error) {
	query, err := f.query()
	if err != nil {
		return err
	}
	f.flags.submit.findCluster()
	if f.cluster, err = f.connect(); err != nil {
		return err
	}
	defer f.cluster.Close()
	if f.store, err = store.Open(f.cluster.Conn); err != nil {
		return err
	}
	ctx := f.ctx
	r, err := f.cluster.Results(ctx, query)
	if err != nil {
		return err
	}
	if err := f.rebuild(r, args); err != nil {
		return err
	}
	if r, err = f.follow(ctx, r); err != nil {
		return err
	}
	return f.finish(r)
}

// query checks the flags, and returns the query that they make.
func (f *fetcher) query() (control.Query, error) {
	for _, name := range []string{"state", "drop-state", "fresh", "ui"} {
		if f.flags.set.Changed(name) {
			return control.Query{}, exit.Usagef("--%s is for starting a topology, and results starts none", name)
		}
	}
	switch name := f.flags.submit.name; {
	case !spec.ValidName(name):
		return control.Query{}, exit.Usagef("--name is %.80q; %s", name, spec.NameRule)
	case f.id != "" && !spec.ValidName(f.id):
		return control.Query{}, exit.Usagef("--id is %.80q; 'gale list --all --json' shows the ids", f.id)
	default:
		return control.Query{ID: control.ID(f.id), Name: name}, nil
	}
}

// rebuild builds the topology as its submitter did, for the functions that receive its outboxes.
func (f *fetcher) rebuild(r *control.Results, args []string) error {
	args, err := f.flags.adopt(&r.Program, args)
	if err != nil {
		return err
	}
	t, err := f.buildAs(&r.Program, args)
	if err == nil {
		if built := t.Spec(); control.Fingerprint(&built) != r.Graph {
			err = fmt.Errorf("this program builds another graph than %s has; use the one that was submitted. In this one:%s",
				r.Status.Name, control.Difference(&r.Spec, &built))
		}
	}
	if err != nil && len(r.Program.Files) > 0 {
		return fmt.Errorf("%w\nif Build reads a file that was sent along, give the arguments as they were given to submit", err)
	}
	f.program, f.submission.Spec = t, r.Spec
	return err
}

// follow passes the values on as they come, and returns the results with which there is no more to wait for.
func (f *fetcher) follow(ctx context.Context, r *control.Results) (*control.Results, error) {
	defer f.console.show("")
	f.sieve = outbox.NewSieve(func(name string, data []byte) error {
		f.noteUnread(f.program.Receive(name, data))
		return nil
	})
	f.cluster.Patient = true // like the topology, it outlasts nimbus
	for first := true; ; first = false {
		if err := f.catchUp(ctx, r); err != nil {
			return nil, err
		}
		f.progress(&r.Spec, &r.Status)
		if r.Status.State.Ended() || f.partial || f.holes() != nil {
			return r, nil
		}
		if first {
			f.console.say("%s is %s; waiting for its end. Ctrl-C leaves it running, and --partial prints what there is now", r.Status.Name, r.Status.State)
		}
		time.Sleep(control.Period)
		var err error
		if r, err = f.cluster.Results(ctx, control.Query{ID: r.Status.ID}); err != nil {
			return nil, err
		}
	}
}

// catchUp passes on the values that are new in r. It passes on none after a hole, unless that was asked for.
func (f *fetcher) catchUp(ctx context.Context, r *control.Results) error {
	f.noteUnread(f.sieve.Settle(r.Status.Checkpoint.Epoch, r.Status.Rewinds))
	if dropped := r.Values.Dropped; dropped > f.position {
		f.position, f.missing = dropped, f.missing+dropped-f.position
	}
	for f.position < r.Values.Sent && (f.partial || f.holes() == nil) {
		f.position++
		kept, err := f.store.Value(ctx, r.Status.ID, f.position)
		if errors.Is(err, store.ErrNotFound) { // it has been dropped since
			f.missing++
			continue
		} else if err != nil {
			return err
		}
		f.noteUnread(f.sieve.Take(kept.Generation, kept.Value))
	}
	return nil
}

func (f *fetcher) noteUnread(err error) {
	if err != nil {
		f.unread, f.cause = f.unread+1, cmp.Or(f.cause, err)
	}
}

// holes returns what the outboxes have not received of the values so far, or nil.
func (f *fetcher) holes() (err error) {
	if f.missing > 0 {
		err = fmt.Errorf("the results lack %s, since the cluster keeps only a topology's latest %s, up to %d MiB",
			table.Counted(f.missing, "value"), table.Count(store.OutboxBound.Values), store.OutboxBound.Bytes>>20)
	}
	if f.unread > 0 {
		err = errors.Join(err, fmt.Errorf("the results lack %s that this program could not receive: %w", table.Counted(f.unread, "value"), f.cause))
	}
	return err
}

// finish prints the results, unless they would mislead and --partial was not given.
func (f *fetcher) finish(r *control.Results) error {
	status, flaw := r.Status, f.holes()
	switch {
	case status.Failure != nil && !status.Failure.Withholding():
		flaw = errors.Join(flaw, withRemedy(status.Failure))
	case !status.State.Ended() && f.partial:
		flaw = errors.Join(flaw, fmt.Errorf("%s is still %s, so these are only its results so far", status.Name, status.State))
	case status.State.Ended() && status.Started.IsZero():
		return control.NeverStarted(status.Name)
	}
	// What a waiting submitter has missed is in the store, unless the workers stored nothing.
	if n := status.Stats.Undelivered; n > r.Values.Sent {
		flaw = errors.Join(flaw, fmt.Errorf("the results lack %s that the workers did not store", table.Counted(n-r.Values.Sent, "value")))
	}
	status.Stats.Undelivered = 0
	switch {
	case flaw != nil && !f.partial && r.Values.Sent > 0:
		return fmt.Errorf("%w\n--partial prints what there is", flaw)
	case flaw != nil && !f.partial:
		return flaw
	case status.Replaces != "":
		f.console.say("these are the results of version %d; --id %s prints the results of the version that it replaced", status.Version, status.Replaces)
	}
	explain(f.console, &r.Spec, &status, 1)
	report := f.app.Report(&r.Spec, &status)
	return f.conclude(report, errors.Join(flaw, shortfall(&r.Spec, &status, report)))
}
