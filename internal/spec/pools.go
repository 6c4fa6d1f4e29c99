package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gale-stream/gale/deadline"
)

// The limits of a pool.
const (
	MaxApplications = 256
	MinWeight       = 0.001
	MaxWeight       = 1000.0
)

// DefaultPolicy is the policy of a pool that does not set one.
const DefaultPolicy = deadline.EDF

// Application is one of the topologies in a pool. Its components are named as [Qualify] says.
type Application struct {
	Name string `json:"name"`
	// Weight sets its fair share of the slots, and is w in the weighted policies.
	Weight float64 `json:"weight"`
}

// ApplicationIndex returns the index of the named application, or -1.
func (s *Spec) ApplicationIndex(name string) int {
	return slices.IndexFunc(s.Applications, func(a Application) bool { return a.Name == name })
}

// Qualify returns "application.name", or name alone if application is empty.
func Qualify(application, name string) string {
	if application == "" {
		return name
	}
	return application + "." + name
}

func (v *validator) pool() {
	s := v.spec
	if s.Policy != "" {
		_, err := deadline.ParsePolicy(string(s.Policy))
		v.require(InvalidValue, err == nil, fmt.Sprintf("the policy is %.80q", s.Policy), "choose fifo, edf, weighted or estimated")
		v.require(InvalidOption, len(s.Applications) > 0, "there is a policy, but no pool", "add applications with AddApplication")
	}
	if !v.require(InvalidValue, len(s.Applications) <= MaxApplications, fmt.Sprintf("there are %d applications", len(s.Applications)), fmt.Sprintf("use at most %d", MaxApplications)) {
		return
	}
	for i, a := range s.Applications {
		v.about = a.Name
		v.require(InvalidName, ValidName(a.Name), fmt.Sprintf("the application's name %.80q is not allowed", a.Name), NameRule)
		v.require(DuplicateName, s.ApplicationIndex(a.Name) == i, "two applications have this name", "rename one")
		v.require(InvalidValue, a.Weight >= MinWeight && a.Weight <= MaxWeight, fmt.Sprintf("its weight is %v", a.Weight), fmt.Sprintf("choose from %v to %v", MinWeight, MaxWeight))
		v.require(InvalidWiring, slices.ContainsFunc(s.Components, func(c Component) bool { return c.Application == a.Name && c.Kind == Spout }),
			"the application has no spout", "add one with AddSpout")
	}
}

// membership checks a component's name, and that the component reads only from its own application.
func (v *validator) membership(c *Component) {
	own, qualified := strings.CutPrefix(c.Name, Qualify(c.Application, ""))
	v.require(InvalidName, qualified && ValidName(own), fmt.Sprintf("the name %.80q is not allowed", own), NameRule)
	if c.Application != "" || len(v.spec.Applications) > 0 {
		v.require(InvalidWiring, v.spec.ApplicationIndex(c.Application) >= 0, "it is in none of the pool's applications", "add it within AddApplication")
	}
	for _, in := range c.Inputs {
		if i, known := v.index[in.From]; known {
			v.require(InvalidWiring, v.spec.Components[i].Application == c.Application,
				fmt.Sprintf("it reads %q, which is in another application", in.From), "give each application its own spouts")
		}
	}
}
