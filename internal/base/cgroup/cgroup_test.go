package cgroup

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestCPUsFollowTheCgroup(t *testing.T) {
	const self, v2, v1 = "proc/self/cgroup", "sys/fs/cgroup/", "sys/fs/cgroup/cpu/"
	for name, c := range map[string]struct {
		files map[string]string
		want  int
	}{
		"no cgroups":        {nil, 8},
		"no limit":          {map[string]string{self: "0::/\n", v2 + "cpu.max": "max 100000\n"}, 8},
		"a container":       {map[string]string{self: "0::/\n", v2 + "cpu.max": "250000 100000\n"}, 2},
		"less than a CPU":   {map[string]string{self: "0::/\n", v2 + "cpu.max": "50000 100000\n"}, 1},
		"more than it has":  {map[string]string{self: "0::/\n", v2 + "cpu.max": "1600000 100000\n"}, 8},
		"a tighter parent":  {map[string]string{self: "0::/a/b\n", v2 + "a/b/cpu.max": "6 1", v2 + "a/cpu.max": "3 1"}, 3},
		"outside the mount": {map[string]string{self: "0::/../../a\n", v2 + "cpu.max": "5 1"}, 5},
		"nonsense":          {map[string]string{self: "0::\n?\n", v2 + "cpu.max": "1 0"}, 8},
		"version 1": {map[string]string{
			self: "5:cpuset:/\n4:cpu,cpuacct:/docker/x\n", v1 + "cpu.cfs_quota_us": "400000\n", v1 + "cpu.cfs_period_us": "100000\n",
		}, 4},
		"version 1, no limit": {map[string]string{self: "4:cpu:/\n", v1 + "cpu.cfs_quota_us": "-1\n", v1 + "cpu.cfs_period_us": "100000\n"}, 8},
	} {
		root := fstest.MapFS{}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		assert.Equal(t, c.want, CPUs(root, 8), name)
	}
}
