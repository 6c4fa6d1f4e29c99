// Package supervisor offers a machine's slots to a cluster, and runs the workers that nimbus places there.
//
// [Run] runs a supervisor inside your process, as the command gale supervisor does. Its workers are child
// processes that run as the same user, and are not sandboxed. They end when the supervisor does, however it ends.
package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/observe/web"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/supervisor/internal/hardware"
	"github.com/gale-stream/gale/supervisor/internal/runner"
)

// Errors of [Run] match these with [errors.Is], and have texts of their own.
var (
	// ErrInvalid means that the configuration is wrong. Nothing was started or written.
	ErrInvalid = errors.New("invalid configuration")
	// ErrSuperseded means that a later supervisor has joined the cluster under the same name.
	ErrSuperseded = errors.New("another supervisor has taken the name")
)

// Config holds the settings of a supervisor. Only Dir is required. Errors name each setting by its
// flag of the command gale supervisor.
type Config struct {
	// Dir is the folder for binaries and logs. It is made if it does not exist, and is locked against
	// other supervisors.
	Dir string
	// ClusterFile is the path of a cluster file with the full credential. The default is the value of
	// the variable GALE_CLUSTER.
	ClusterFile string
	// Name must differ from the names of all other supervisors. The default is the host's name.
	Name string
	// Hardware is what the supervisor offers. The default is [ThisMachine].
	Hardware *Hardware
	Secrets  Secrets
	// HTTP is the [IP]:PORT at which /metrics, /healthz and /readyz are served. By default they are not.
	HTTP string
	// HTTPTLSDir is a folder with tls.crt and tls.key for that listener. It is required off loopback.
	// A new pair in the folder is taken up within seconds.
	HTTPTLSDir string
	// Log is the supervisor's own log. By default nothing is logged. What workers print goes to Dir.
	Log *slog.Logger
	// Ready, if set, is called once nimbus knows the supervisor, on the goroutine that called [Run].
	Ready func()
}

// Hardware is what a supervisor offers to topologies.
type Hardware struct {
	// Slots is how many executors its workers may have in all. It must be at least 1.
	Slots int
	// Class names its kind of hardware. Nimbus takes a component to run equally fast on all supervisors of a class.
	Class string
	// Tags name what it has that components may require, such as "gpu".
	Tags []string
	// Memory is how many bytes tasks may reserve.
	Memory int64
}

// ThisMachine returns a slot for each whole CPU that the process may use, the memory within its
// cgroup's limit (0 except on Linux), and a class that is made from these and the CPU's model.
func ThisMachine() *Hardware {
	m := hardware.ThisMachine()
	return &Hardware{Slots: m.CPUs, Class: m.Class, Memory: m.Memory}
}

// Secrets says where a supervisor finds the values of the secrets that submissions name.
type Secrets struct {
	// Dir is a folder with a file for each secret. A last newline is not part of the value.
	Dir string
	// Env names the variables of this process that may be handed out. They take precedence over files.
	Env []string
}

// Run runs a supervisor until ctx ends. It then has nimbus move the work to other supervisors, and
// returns nil once no worker is left. If the cluster cannot be reached yet, Run waits for it.
func Run(ctx context.Context, cfg Config) error {
	settings, err := cfg.settings()
	if err != nil {
		return err
	}
	if settings.HTTP.TLS, err = cfg.certificate(); err != nil {
		return err
	}
	settings.Cluster, err = access.Load(cfg.ClusterFile)
	if errors.Is(err, access.ErrNoCluster) {
		return invalid{err}
	}
	if err := cmp.Or(err, settings.Cluster.Require()); err != nil {
		return err
	}
	if settings.Folder, err = runner.OpenFolder(cfg.Dir); err != nil {
		return err
	}
	err = runner.Run(ctx, settings)
	if errors.Is(err, runner.ErrSuperseded) {
		err = fmt.Errorf("%w %s; give each its own --name", ErrSuperseded, settings.Name)
	}
	return errors.Join(err, settings.Folder.Close())
}

// Validate returns the [ErrInvalid] that [Run] would, apart from one for the cluster file.
func (c *Config) Validate() error {
	_, err := c.settings()
	return err
}

// invalid is an [ErrInvalid] with a text of its own.
type invalid struct{ error }

func (e invalid) Unwrap() []error { return []error{e.error, ErrInvalid} }

// settings fills in the defaults, and checks the result.
func (c *Config) settings() (runner.Config, error) {
	host, _ := os.Hostname() // without one, a name must be given
	h := c.Hardware
	if h == nil {
		h = ThisMachine()
	}
	s := runner.Config{
		Name: cmp.Or(c.Name, strings.ReplaceAll(host, ".", "-")), Slots: h.Slots,
		Hardware: control.Hardware{Class: h.Class, Tags: h.Tags, Memory: h.Memory},
		Secrets:  runner.Secrets(c.Secrets), Log: cmp.Or(c.Log, slog.New(slog.DiscardHandler)), Joined: c.Ready,
	}
	var faults []error
	if !spec.ValidName(s.Name) {
		faults = append(faults, fmt.Errorf("--name is %.80q; %s", s.Name, spec.NameRule))
	}
	if c.Dir == "" {
		faults = append(faults, errors.New("--dir is needed: name a folder for binaries and logs"))
	}
	if control.ValidSlots(s.Slots) != nil {
		faults = append(faults, fmt.Errorf("--slots is %d; choose from 1 to %d", s.Slots, control.MaxSlots))
	}
	var wrongAddress error
	s.HTTP.Address, wrongAddress = c.httpAddress()
	if err := errors.Join(append(faults, s.Hardware.Validate(), s.Secrets.Validate(), wrongAddress)...); err != nil {
		return s, invalid{err}
	}
	return s, nil
}

func (c *Config) httpAddress() (string, error) {
	if c.HTTP == "" && c.HTTPTLSDir == "" {
		return "", nil
	}
	address, loopback, err := web.ParseAddress(c.HTTP)
	switch {
	case err != nil:
		return "", fmt.Errorf("--http: %w", err)
	case !loopback && c.HTTPTLSDir == "":
		return "", fmt.Errorf("%s is not on loopback, so it needs TLS; give --http-tls", address)
	}
	return address, nil
}

// certificate returns nil if the listener has no TLS.
func (c *Config) certificate() (id *access.Identity, err error) {
	if c.HTTPTLSDir != "" {
		id, err = access.LoadServer(c.HTTPTLSDir)
	}
	return id, err
}
