package spec

import (
	"fmt"
	"strings"
)

// FaultKind classifies a [Fault].
type FaultKind string

// The kinds of fault that [Spec.Validate] finds. Package topology has the same values, and describes them.
const (
	InvalidName   FaultKind = "invalid-name"
	DuplicateName FaultKind = "duplicate-name"
	InvalidValue  FaultKind = "invalid-value"
	InvalidOption FaultKind = "invalid-option"
	InvalidWiring FaultKind = "invalid-wiring"
	InvalidBranch FaultKind = "invalid-branch"
	Unrecoverable FaultKind = "unrecoverable"
)

// Fault is one thing wrong with a topology.
type Fault struct {
	// Component is empty for a fault of the whole topology.
	Component string
	Kind      FaultKind
	Problem   string
	Remedy    string
}

func (f Fault) String() string {
	if f.Component == "" {
		return f.Problem + "; " + f.Remedy
	}
	return fmt.Sprintf("%q: %s; %s", f.Component, f.Problem, f.Remedy)
}

// Faults is the error of an invalid topology. It lists all that is wrong.
type Faults []Fault

func (fs Faults) Error() string {
	var b strings.Builder
	b.WriteString("the topology is invalid:")
	for _, f := range fs {
		b.WriteString("\n  - " + f.String())
	}
	return b.String()
}
