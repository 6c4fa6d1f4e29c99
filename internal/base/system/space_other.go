//go:build !linux && !darwin && !freebsd

package system

func (machine) Space(string) Space { return Space{} }
