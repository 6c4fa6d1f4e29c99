package control

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Protocol is the version of all that passes between a user's program and the daemons, and between
// workers. It rises with any change that the other side would misread.
const Protocol = 1

// The limits of a program.
const (
	// MaxSettings is the most bytes in its arguments, folder, environment and names together.
	MaxSettings = 256 << 10
	// MaxFiles is the most files that go with it.
	MaxFiles = 64
)

// Program is all that a supervisor needs to start a worker's process.
type Program struct {
	// Protocol is the version that the binary speaks.
	Protocol int `json:"protocol"`
	// Binary is the binary's SHA-256 in hex, and Platform is its GOOS/GOARCH.
	Binary   string   `json:"binary"`
	Platform string   `json:"platform"`
	Args     []string `json:"args,omitempty"`
	// Dir is the submitter's working folder.
	Dir string            `json:"dir,omitempty"`
	Env map[string]string `json:"env,omitempty"`
	// Files holds the SHA-256 of each file, by a name that is one element of a path.
	Files map[string]string `json:"files,omitempty"`
	// Secrets holds the names of variables whose values only supervisors know.
	Secrets []string `json:"secrets,omitempty"`
}

var (
	digestPattern   = regexp.MustCompile(`^[0-9a-f]{64}$`)
	platformPattern = regexp.MustCompile(`^[a-z0-9]{1,16}/[a-z0-9]{1,16}$`)
	variablePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,127}$`)
	filePattern     = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$`)
)

// Validate returns all that is wrong with p, but does not check its protocol.
func (p *Program) Validate() error {
	files := slices.Sorted(maps.Keys(p.Files))
	variables := slices.Concat(slices.Sorted(maps.Keys(p.Env)), p.Secrets)
	texts := slices.Concat(p.Args, []string{p.Dir}, slices.Collect(maps.Values(p.Env)), variables, files)
	all := strings.Join(texts, " ")
	switch {
	case len(all) > MaxSettings:
		return fmt.Errorf("the arguments and environment have %d bytes, and the limit is %d KiB; put them in a file", len(all), MaxSettings>>10)
	case len(files) > MaxFiles:
		return fmt.Errorf("there are %d files, and the limit is %d; pack them into an archive", len(files), MaxFiles)
	case strings.ContainsRune(all, 0):
		return errors.New("an argument or a variable holds a NUL byte, which no process can be given")
	}
	var faults []error
	check := func(pattern *regexp.Regexp, what, text, remedy string) {
		if !pattern.MatchString(text) {
			faults = append(faults, fmt.Errorf("the %s %.80q is not allowed; %s", what, text, remedy))
		}
	}
	check(platformPattern, "platform", p.Platform, "give GOOS/GOARCH, such as linux/amd64")
	for _, digest := range p.Blobs() {
		check(digestPattern, "SHA-256", digest, "give 64 lower-case hex digits")
	}
	for _, name := range variables {
		check(variablePattern, "variable's name", name, "use up to 128 ASCII messages, digits and '_', not starting with a digit")
	}
	for _, name := range files {
		check(filePattern, "file's name", name, "use up to 128 ASCII messages, digits, '_', '.' and '-', not starting with '.' or '-'")
	}
	return errors.Join(faults...)
}

// Blobs returns the SHA-256 of the binary and of each file.
func (p *Program) Blobs() []string {
	return append([]string{p.Binary}, slices.Sorted(maps.Values(p.Files))...)
}

// CheckProtocol refuses a program that does not speak this code's protocol.
func CheckProtocol(protocol int) error {
	if protocol == Protocol {
		return nil
	}
	return fmt.Errorf("the program speaks version %d of Gale's protocol, and the cluster version %d; "+
		"build the program with the version of Gale that the cluster runs, or upgrade the cluster", protocol, Protocol)
}
