package appcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/remote"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/observe/view"
)

// submitter sends one topology to a cluster.
type submitter struct {
	*process
	submission control.Submission
	program    *engine.Program
	cluster    remote.Session
	// interrupted ends on the first signal.
	interrupted context.Context
}

func (p *process) submit(args []string) error {
	s := &submitter{process: p}
	packed, err := s.prepare(args)
	if err != nil {
		return err
	}
	if s.cluster, err = p.connect(); err != nil {
		return err
	}
	defer s.cluster.Close()
	follow, onInterrupt := s.start, "withdrawing the topology"
	if p.flags.submit.wait {
		follow, onInterrupt = s.wait, sayDraining
	}
	var stop func()
	s.interrupted, stop = p.onSignal(p.signals(), onInterrupt, func() {})
	defer stop()
	p.console.show("uploading")
	err = s.cluster.Upload(s.interrupted, packed)
	p.console.show("")
	if err != nil {
		return err
	}
	return follow()
}

// prepare builds the topology and its submission.
func (s *submitter) prepare(args []string) (packed remote.Package, err error) {
	f := &s.flags.submit
	program, err := s.flags.program(args)
	if err == nil {
		packed, err = remote.Pack(program)
	}
	if _, invalid := errors.AsType[remote.Invalid](err); invalid {
		err = exit.With(exit.Usage, err)
	}
	if err != nil {
		return packed, err
	}
	f.findCluster()
	if s.program, err = s.buildAs(packed.Program, args); err != nil {
		return packed, err
	}
	s.submission = control.Submission{
		ID: control.NewID(), Spec: s.program.Spec(), Slots: cmp.Or(s.flags.slots, 1), Program: packed.Program, Replace: f.replace,
		DropState: s.flags.dropState, Fresh: s.flags.fresh,
	}
	s.submission.Spec.Name = f.name
	return packed, f.placement.apply(&s.submission)
}

// buildAs builds the topology with the variables that a program's workers have.
func (p *process) buildAs(program *control.Program, args []string) (*engine.Program, error) {
	for name, value := range program.Env {
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
	}
	return p.build(args)
}

func (p *process) connect() (session remote.Session, err error) {
	file, err := access.Load(p.flags.submit.cluster)
	if errors.Is(err, access.ErrNoCluster) {
		return session, exit.Usagef("%w; 'gale dev --dir DIR' starts one on this machine", err)
	}
	if err := cmp.Or(err, file.Require()); err != nil {
		return session, err
	}
	session, err = remote.Dial(p.ctx, file, "submitter")
	if err == nil {
		context.AfterFunc(p.alive, session.Close) // or a dead process's goroutines would wait for the cluster for ever
	}
	return session, err
}

// start returns once the topology runs, and leaves it running.
func (s *submitter) start() error {
	name := s.submission.Spec.Name
	if _, err := s.cluster.Submit(context.Background(), s.submission); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(s.interrupted, s.flags.submit.readyWithin, s.errLate())
	defer cancel()
	status, err := s.cluster.AwaitStart(ctx, s.submission.ID, s.showStart, func() {
		s.console.say("it is too late to withdraw %s; 'gale kill' stops it, and 'gale rollback' undoes a replacement", name)
	})
	s.console.show("")
	if err == nil && s.submission.Steering.Benchmark {
		status, err = s.benchmark()
	}
	switch {
	case errors.Is(err, control.ErrUnavailable):
		return fmt.Errorf("%w\n%s is submitted, and may yet start; see 'gale status %[2]s'", err, name)
	case err != nil:
		return withRemedy(err)
	}
	if s.program.HasOutboxes() {
		defer s.console.say("for its results, run: %s", s.resultsLine())
	}
	switch {
	case s.flags.json:
		return table.WriteJSON(s.stdout, view.Of(&status))
	case s.submission.Steering.Benchmark:
		fmt.Fprintln(s.stdout, view.Matrix(status.Placement.Rates))
	}
	_, err = fmt.Fprintln(s.stdout, view.Started(&status))
	return err
}

// resultsLine returns the command that prints the submission's results.
func (s *submitter) resultsLine() string {
	f := &s.flags.submit
	line := s.app.Name + " results --name " + f.name
	if f.set.Changed("cluster") {
		line += " --cluster " + shellWord(f.cluster)
	}
	return table.Safe(line)
}

func (s *submitter) showStart(status control.Status) {
	s.console.show(table.Safe(cmp.Or(status.Waiting, string(status.State))))
}

func (s *submitter) errLate() error {
	return fmt.Errorf("%s has not started within %v; if its tasks need longer to open, raise --ready-within",
		s.submission.Spec.Name, s.flags.submit.readyWithin)
}

// benchmark waits for the benchmark that a submission begins with.
func (s *submitter) benchmark() (control.Status, error) {
	said := ""
	status, err := s.cluster.Settle(s.interrupted, s.submission.ID, func(status control.Status) {
		if line := view.Trial(&status); line != said {
			s.console.say("%s", line)
			said = line
		}
	})
	if err != nil && s.interrupted.Err() != nil {
		err = fmt.Errorf("interrupted; %s runs on, and nimbus finishes the benchmark", s.submission.Spec.Name)
	}
	return status, err
}

var unseenFile = regexp.MustCompile(`no such file or directory|cannot find the (file|path)|file does not exist|permission denied`)

// withRemedy adds a likely remedy to a worker's failure.
func withRemedy(err error) error {
	if _, failed := errors.AsType[*control.Failure](err); failed && unseenFile.MatchString(err.Error()) {
		return fmt.Errorf("%w\nworkers look for files on their own machines; to send one along, add --file PATH", err)
	}
	return err
}
