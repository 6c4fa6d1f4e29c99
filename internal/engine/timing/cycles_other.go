//go:build !amd64

package timing

const countsCycles = false

func cycles() uint64 { return 0 }
