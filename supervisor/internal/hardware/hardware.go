// Package hardware finds out what CPUs and memory this process may use.
package hardware

import (
	"cmp"
	"fmt"
	"io/fs"
	"math"
	"os"
	"regexp"
	"runtime"
	"strings"

	"github.com/gale-stream/gale/internal/base/cgroup"
)

// Machine describes the machine that this process runs on.
type Machine struct {
	// CPUs is how many whole CPUs the process may use, and at least 1.
	CPUs int
	// Class is made of the CPU's model, the cores and the memory, so machines of one kind have the same class.
	Class string
	// Memory is in bytes, within the cgroup's limit. It is 0 if unknown, as it is except on Linux.
	Memory int64
}

// ThisMachine reads /proc and the cgroups.
func ThisMachine() Machine {
	root := os.DirFS("/")
	return machine(root, runtime.GOARCH, cgroup.CPUs(root, runtime.NumCPU()))
}

var (
	cpuModel = regexp.MustCompile(`(?m)^(?:model name|CPU part)\s*:\s*(.+)$`)
	// padding is what a model's name has that does not tell it from another.
	padding = regexp.MustCompile(`\((r|tm)\)|\b(cpu|processor|\d+-core)\b|@.*`)
	word    = regexp.MustCompile(`[a-z0-9]+`)
)

func machine(root fs.FS, arch string, cores int) (m Machine) {
	m.CPUs, m.Memory = cores, cgroup.Memory(root)
	info, _ := fs.ReadFile(root, "proc/cpuinfo") // which only Linux has
	name := append(cpuModel.FindStringSubmatch(string(info)), "", "")[1]
	model := strings.Join(word.FindAllString(padding.ReplaceAllString(strings.ToLower(name), " "), -1), "-")
	m.Class = fmt.Sprintf("%.40s-%dc", cmp.Or(model, arch), cores)
	if m.Memory > 0 { // to a power of two, since kernels keep different amounts back
		m.Class += fmt.Sprintf("-%.0fg", max(1, math.Exp2(math.Round(math.Log2(float64(m.Memory)/(1<<30))))))
	}
	return m
}
