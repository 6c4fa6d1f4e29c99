// Package cgroup reads the limits that Linux sets on this process. Its functions take the root of the file system.
package cgroup

import (
	"io/fs"
	"iter"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// CPUs lowers cpus to the tightest quota of the process's cgroup and those above it. It does not
// ask GOMAXPROCS, which rounds a quota up, and to at least 2.
func CPUs(root fs.FS, cpus int) int {
	for version, dir := range cgroups(root, "cpu") {
		limit := readText(root, path.Join(dir, "cpu.max"))
		if version == 1 {
			limit = readText(root, path.Join(dir, "cpu.cfs_quota_us")) + " " + readText(root, path.Join(dir, "cpu.cfs_period_us"))
		}
		cpus = min(cpus, wholeCPUs(limit, cpus))
	}
	return max(1, cpus)
}

var memoryTotal = regexp.MustCompile(`(?m)^MemTotal:\s*(\d+) kB`)

// Memory returns the machine's bytes of memory, within the tightest limit of the process's cgroup and those above it.
// It is 0 if unknown, as it is except on Linux.
func Memory(root fs.FS) (bytes int64) {
	if total := memoryTotal.FindStringSubmatch(readText(root, "proc/meminfo")); total != nil {
		kilobytes, _ := strconv.ParseInt(total[1], 10, 64)
		bytes = kilobytes << 10
	}
	for version, dir := range cgroups(root, "memory") {
		file := [...]string{1: "memory.limit_in_bytes", 2: "memory.max"}[version]
		if limit, err := strconv.ParseInt(strings.TrimSpace(readText(root, path.Join(dir, file))), 10, 64); err == nil {
			bytes = min(bytes, limit)
		}
	}
	return bytes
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
