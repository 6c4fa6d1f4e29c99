package topology

import (
	"errors"
	"slices"
	"strings"

	"github.com/gale-stream/gale/internal/spec"
)

// Faults is the error that [Build] returns. It lists everything that is wrong with the topology.
// Get it with [errors.As] or [errors.AsType].
type Faults []Fault

// Error shows each fault on a line of its own.
func (fs Faults) Error() string {
	shown := make(spec.Faults, len(fs))
	for i, f := range fs {
		shown[i] = f.internal()
	}
	return shown.Error()
}

// Fault is one thing that is wrong with a topology.
type Fault struct {
	// Component names the component, outbox or application at fault. It is empty for a fault of the whole topology.
	Component string
	Kind      FaultKind
	// Problem and Remedy are for people to read. Their wording may change, so compare Kind instead.
	Problem, Remedy string
}

// String shows the component, the problem and the remedy.
func (f Fault) String() string { return f.internal().String() }

func (f Fault) internal() spec.Fault {
	return spec.Fault{Component: f.Component, Problem: f.Problem, Remedy: f.Remedy}
}

// FaultKind classifies a [Fault].
type FaultKind string

const (
	// InvalidName means that a name is empty, too long, or has a character that is not allowed.
	InvalidName FaultKind = "invalid-name"
	// DuplicateName means that two components, outboxes, applications or mappings have the same name.
	DuplicateName FaultKind = "duplicate-name"
	// InvalidValue means that an option, a setting or a count is outside its range.
	InvalidValue FaultKind = "invalid-value"
	// InvalidOption means that an option does not apply to the component, or conflicts with another option.
	InvalidOption FaultKind = "invalid-option"
	// InvalidWiring means that a spout or an input is missing, or that a stream is used where it cannot be.
	InvalidWiring FaultKind = "invalid-wiring"
	// InvalidBranch means that a branch of a race, join or gather holds a component that it may not hold, or that a
	// stream crosses the branch's border.
	InvalidBranch FaultKind = "invalid-branch"
	// InvalidType means that the type of a tuple, key or state cannot be encoded, or that two types must match
	// and do not.
	InvalidType FaultKind = "invalid-type"
	// InvalidMethod means that an optional method would never be called, or that a required one is missing.
	InvalidMethod FaultKind = "invalid-method"
	// NilFunction means that a constructor or another function is nil.
	NilFunction FaultKind = "nil-function"
	// Unrecoverable means that the component cannot recover from a failure in the way that was asked for.
	Unrecoverable FaultKind = "unrecoverable"
	// Refused means that the component's own code objects, through [bolt.OptionChecker] or [Builder.Refuse], or
	// panicked when it was asked.
	Refused FaultKind = "refused"
)

// Refuse makes [Build] fail with a [Refused] fault for the named component. It is for functions that add
// components on the caller's behalf, as those of package window do.
func (b *Builder) Refuse(component, problem, remedy string) {
	b.fault(Refused, component, problem, remedy)
}

// fault records a fault, unless the same fault has been recorded already.
func (b *Builder) fault(kind FaultKind, component, problem, remedy string) {
	if !strings.Contains(component, ".") {
		component = spec.Qualify(b.application, component)
	}
	f := Fault{Component: component, Kind: kind, Problem: problem, Remedy: remedy}
	if !slices.Contains(b.faults, f) {
		b.faults = append(b.faults, f)
	}
}

// validate returns the faults that show in the spec alone, without the components' code.
func validate(s *spec.Spec) (faults Faults) {
	found, _ := errors.AsType[spec.Faults](s.Validate())
	for _, f := range found {
		faults = append(faults, Fault{Component: f.Component, Kind: FaultKind(f.Kind), Problem: f.Problem, Remedy: f.Remedy})
	}
	return faults
}
