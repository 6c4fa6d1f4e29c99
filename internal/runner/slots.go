package runner

import (
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// DefaultSlots returns how many whole CPUs this process may use, and at least 1.
func DefaultSlots() int { return slots(os.DirFS("/"), runtime.NumCPU()) }

// slots lowers cpus to the tightest quota of the process's cgroup and those above it. It does not
// ask GOMAXPROCS, which rounds a quota up, and to at least 2.
func slots(root fs.FS, cpus int) int {
	read := func(elem ...string) string {
		text, _ := fs.ReadFile(root, path.Join(elem...)) // what is not there sets no limit
		return string(text)
	}
	for line := range strings.Lines(read("proc/self/cgroup")) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(line, ":")
		for group = path.Join("/", group); ; group = path.Dir(group) {
			var limit string
			if controllers == "" {
				limit = read("sys/fs/cgroup", group, "cpu.max")
			} else if slices.Contains(strings.Split(controllers, ","), "cpu") {
				dir := path.Join("sys/fs/cgroup/cpu", group)
				limit = read(dir, "cpu.cfs_quota_us") + " " + read(dir, "cpu.cfs_period_us")
			}
			cpus = min(cpus, wholeCPUs(limit, cpus))
			if group == "/" {
				break
			}
		}
	}
	return max(1, cpus)
}

// wholeCPUs reads "QUOTA PERIOD".
func wholeCPUs(limit string, unlimited int) int {
	fields := strings.Fields(limit)
	if len(fields) != 2 {
		return unlimited
	}
	quota, _ := strconv.Atoi(fields[0]) // "max" or -1 for none
	period, _ := strconv.Atoi(fields[1])
	if quota <= 0 || period <= 0 {
		return unlimited
	}
	return quota / period
}
