package engine

import (
	"errors"
	"fmt"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/spec"
)

// Refusals returns a fault for each option of a component that its instance refuses.
func Refusals(c *spec.Component, instance any) (faults spec.Faults) {
	checker, ok := instance.(bolt.OptionChecker)
	if !ok {
		return nil
	}
	for _, r := range checker.CheckOptions(bolt.Options{
		Parallelism: c.Parallelism,
		WaitsOnIO:   c.Calls.Waits, Retry: c.Calls.Retries, HangAfter: c.Calls.HangAfter,
		TickEvery: c.Calls.Tick, ExpireAfter: c.Calls.Expiry, Shadowed: c.Calls.Shadow > 0,
		Deadline: c.Source.Deadline, Guarantee: c.Source.Guarantee, Live: c.Source.Live, AtLeastOnce: c.Source.AtLeastOnce,
	}) {
		faults = append(faults, spec.Fault{Component: c.Name, Problem: fmt.Sprintf("it refuses %s, because %s", r.Option, r.Reason), Remedy: r.Remedy})
	}
	return faults
}

// checkOptions returns the error of an instance that refuses the task's options.
func (t *task) checkOptions(instance any) error {
	var errs []error
	for _, f := range Refusals(&t.w.program.spec.Components[t.c.id], instance) {
		errs = append(errs, fmt.Errorf("%s; %s", f.Problem, f.Remedy))
	}
	return errors.Join(errs...)
}
