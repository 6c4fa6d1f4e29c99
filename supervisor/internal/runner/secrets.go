package runner

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/observe/worklog"
)

// Secrets says where a supervisor finds the secrets that submissions name.
type Secrets struct {
	// Dir, if set, holds a file for each. A last newline is not part of the secret.
	Dir string
	// Env names the variables of the supervisor's environment that may be handed out. They come
	// before the files.
	Env []string
}

// Validate checks that the folder and the variables exist.
func (s Secrets) Validate() (err error) {
	if s.Dir != "" {
		if _, err = os.ReadDir(s.Dir); err != nil {
			err = fmt.Errorf("--secrets: %w", err)
		}
	}
	for _, name := range s.Env {
		if _, set := os.LookupEnv(name); !set {
			// What is not a variable's name may be a secret that was given by mistake.
			name, _, _ = strings.Cut(name, "=")
			err = errors.Join(err, fmt.Errorf("--secret-env takes the name of a variable that is set, which %.40q is not", name))
		}
	}
	return err
}

// resolve returns a secret, unless it holds a credential of the cluster. The name must be that of a
// variable.
func (s Secrets) resolve(name string, cluster access.File) (string, error) {
	value, err := s.read(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("there is no secret %s; put a file of that name in the supervisor's --secrets folder, "+
			"or set the variable and start the supervisor with --secret-env %[1]s", name)
	case err != nil:
		return "", fmt.Errorf("the secret %s: %w", name, err)
	case len(value) > worklog.MaxSecret || strings.Contains(value, "\x00"):
		return "", fmt.Errorf("the secret %s must be text of at most %d KiB", name, worklog.MaxSecret>>10)
	case slices.ContainsFunc(credentials(cluster), func(c string) bool { return strings.Contains(value, c) }):
		return "", fmt.Errorf("the secret %s holds the supervisor's own credential, which no worker may have", name)
	}
	return value, nil
}

func (s Secrets) read(name string) (string, error) {
	if slices.Contains(s.Env, name) {
		return os.Getenv(name), nil
	}
	if s.Dir == "" {
		return "", fs.ErrNotExist
	}
	file, err := os.Open(filepath.Join(s.Dir, name))
	if err != nil {
		return "", err
	}
	data, err := io.ReadAll(io.LimitReader(file, worklog.MaxSecret+3)) // too long even without \r\n
	text, cut := strings.CutSuffix(string(data), "\n")
	if cut {
		text = strings.TrimSuffix(text, "\r")
	}
	return text, errors.Join(err, file.Close())
}

// credentials returns all that is secret in a cluster file.
func credentials(f access.File) []string {
	all := []string{string(f.Credential)}
	if e := f.External; e != nil {
		all = append(all, string(e.Password), string(e.Creds), string(e.Key))
	}
	return slices.DeleteFunc(all, func(s string) bool { return s == "" })
}
