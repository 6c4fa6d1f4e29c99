package appcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/roster"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/observe/view"
	"github.com/gale-stream/gale/topology"
)

// submitter sends one topology to a cluster.
type submitter struct {
	*process
	submission control.Submission
	program    *engine.Program
	client     control.Client
	// interrupted ends on the first signal.
	interrupted context.Context
}

func (p *process) submit(args []string) error {
	s := &submitter{process: p}
	parcel, err := s.prepare(args)
	if err != nil {
		return err
	}
	if s.client.Conn, err = p.connect(); err != nil {
		return err
	}
	defer s.client.Conn.Close()
	follow, onInterrupt := s.start, "withdrawing the topology"
	if p.flags.submit.wait {
		follow, onInterrupt = s.wait, sayDraining
	}
	var stop func()
	s.interrupted, stop = p.onSignal(p.signals(), onInterrupt, func() {})
	defer stop()

	if err := s.send(parcel); err != nil {
		return err
	}
	return follow()
}

// prepare builds the topology and its submission.
func (s *submitter) prepare(args []string) (parcel, error) {
	f := &s.flags.submit
	program, err := s.flags.program(args)
	if err != nil {
		return parcel{}, err
	}
	packed, err := pack(program, f.binary)
	if err != nil {
		return packed, err
	}
	f.findCluster()
	t, err := s.buildAs(program, args)
	if err != nil {
		return packed, err
	}
	s.program = (*engine.Program)(t)
	s.submission = control.Submission{
		ID: control.NewID(), Spec: specOf(t), Slots: cmp.Or(s.flags.slots, 1), Program: program, Replace: f.replace,
		DropState: s.flags.dropState, Fresh: s.flags.fresh,
	}
	s.submission.Spec.Name = f.name
	return packed, f.placement.apply(&s.submission)
}

// buildAs builds the topology with the variables that a program's workers have.
func (p *process) buildAs(program *control.Program, args []string) (*topology.Topology, error) {
	for name, value := range program.Env {
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
	}
	return p.build(args)
}

func (p *process) connect() (*nats.Conn, error) {
	cluster, err := access.Load(p.flags.submit.cluster)
	if errors.Is(err, access.ErrNoCluster) {
		return nil, Usagef("%w; 'gale dev --dir DIR' starts one on this machine", err)
	}
	if err == nil {
		err = cluster.Require()
	}
	if err != nil {
		return nil, err
	}
	conn, err := cluster.Connect(p.system, "submitter")
	if err == nil && p.connected != nil {
		p.connected(conn)
	}
	return conn, err
}

// send uploads the parcel, if the cluster can use it.
func (s *submitter) send(p parcel) error {
	ctx, stop := roster.Guard(s.interrupted, s.client.Conn)
	defer stop()
	cluster, err := s.client.List(ctx)
	if err == nil {
		err = p.checkPlatform(cluster.Supervisors)
	}
	if err != nil {
		return err
	}
	s.console.show("uploading")
	defer s.console.show("")
	return p.upload(ctx, s.client.Conn)
}

// start returns once the topology runs, and leaves it running.
func (s *submitter) start() error {
	if _, err := s.client.Submit(context.Background(), s.submission); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(s.interrupted, s.flags.submit.readyWithin, s.errLate())
	defer cancel()
	status, err := s.client.Ready(ctx, s.submission.ID, s.showStart)
	s.console.show("")
	if err != nil && ctx.Err() != nil {
		status, err = s.withdraw(err, &status)
	}
	if err == nil && s.submission.Steering.Benchmark {
		status, err = s.benchmark()
	}
	switch {
	case errors.Is(err, control.ErrUnavailable):
		return fmt.Errorf("%w\n%s is submitted, and may yet start; see 'gale status %[2]s'", err, s.submission.Spec.Name)
	case err != nil:
		return withRemedy(err)
	}
	if s.program.HasOutboxes() {
		defer s.console.say("for its results, run: %s", s.resultsLine())
	}
	switch {
	case s.flags.json:
		return writeJSON(s.stdout, view.Of(&status))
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

// withdraw takes back a submission that was last seen starting, and returns why, with its last
// output. One that has taken over meanwhile is kept, since nothing else would run.
func (s *submitter) withdraw(why error, seen *control.Status) (control.Status, error) {
	if seen.Waiting != "" {
		why = fmt.Errorf("%w\nit was waiting: %s", why, seen.Waiting)
	}
	status, err := s.client.Withdraw(context.Background(), s.submission.ID)
	switch {
	case err != nil:
		return status, fmt.Errorf("%w\nit could not be withdrawn: %w", why, err)
	case status.Failure != nil:
		return status, status.Failure
	case !status.Drained || !status.Started.IsZero():
		s.console.say("it is too late to withdraw %s; 'gale kill' stops it, and 'gale rollback' undoes a replacement", status.Name)
		return s.client.Ready(context.Background(), s.submission.ID, nil)
	}
	text := why.Error() + s.withdrawn(&status)
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	output := newRelay(s.client.Conn, s.submission.ID)
	output.note(seen)
	return status, &control.Failure{Text: text, Output: output.tail(ctx)}
}

// withdrawn says so, and what that has cost the version that the submission was to replace.
func (s *submitter) withdrawn(status *control.Status) string {
	const text = "\nit has been withdrawn"
	if status.Replaces == "" {
		return text
	}
	switch old, err := s.client.Status(context.Background(), status.Name); {
	case err != nil || old.ID != status.Replaces || old.Drained || old.State.Ended():
		return text
	case old.State == control.Running || old.State == control.Paused:
		return fmt.Sprintf("%s, and version %d runs on", text, old.Version)
	default:
		return fmt.Sprintf("%s; version %d is %s, and will then start again", text, old.Version, old.State)
	}
}

var unseenFile = regexp.MustCompile(`no such file or directory|cannot find the (file|path)|file does not exist|permission denied`)

// withRemedy adds to a worker's failure what is likely to mend it.
func withRemedy(err error) error {
	if _, failed := errors.AsType[*control.Failure](err); failed && unseenFile.MatchString(err.Error()) {
		return fmt.Errorf("%w\nworkers look for files on their own machines; to send one along, add --file PATH", err)
	}
	return err
}
