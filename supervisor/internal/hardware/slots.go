package hardware

import (
	"io/fs"
	"iter"
	"path"
	"slices"
	"strconv"
	"strings"
)

// slots lowers cpus to the tightest quota of the process's cgroup and those above it. It does not
// ask GOMAXPROCS, which rounds a quota up, and to at least 2.
func slots(root fs.FS, cpus int) int {
	for version, dir := range cgroups(root, "cpu") {
		limit := readText(root, path.Join(dir, "cpu.max"))
		if version == 1 {
			limit = readText(root, path.Join(dir, "cpu.cfs_quota_us")) + " " + readText(root, path.Join(dir, "cpu.cfs_period_us"))
		}
		cpus = min(cpus, wholeCPUs(limit, cpus))
	}
	return max(1, cpus)
}

// cgroups yields the version and folder of the process's cgroup for a controller, and of those above it.
func cgroups(root fs.FS, controller string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for line := range strings.Lines(readText(root, "proc/self/cgroup")) {
			_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
			controllers, group, _ := strings.Cut(line, ":")
			version, base := 2, "sys/fs/cgroup"
			if slices.Contains(strings.Split(controllers, ","), controller) {
				version, base = 1, path.Join(base, controller)
			} else if controllers != "" {
				continue
			}
			for group = path.Join("/", group); ; group = path.Dir(group) {
				if !yield(version, path.Join(base, group)) {
					return
				}
				if group == "/" {
					break
				}
			}
		}
	}
}

// readText returns "" for a file that is not there, which sets no limit.
func readText(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, name)
	return string(text)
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
