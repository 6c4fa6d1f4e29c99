package hardware

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/spec"
)

func TestAMachinesClass(t *testing.T) {
	root := fstest.MapFS{
		"proc/cpuinfo": {Data: []byte("processor\t: 0\nmodel name\t: Intel(R) Xeon(R) CPU E5-2680 v4 @ 2.40GHz\n")},
		"proc/meminfo": {Data: []byte("MemTotal:       15728640 kB\n")},
	}
	assert.Equal(t, Machine{8, "intel-xeon-e5-2680-v4-8c-16g", 15 << 30}, machine(root, "amd64", 8))

	root["proc/self/cgroup"] = &fstest.MapFile{Data: []byte("0::/pod/app\n")}
	root["sys/fs/cgroup/pod/memory.max"] = &fstest.MapFile{Data: []byte("2147483648\n")}
	root["sys/fs/cgroup/pod/app/memory.max"] = &fstest.MapFile{Data: []byte("max\n")}
	assert.Equal(t, Machine{1, "intel-xeon-e5-2680-v4-1c-2g", 2 << 30}, machine(root, "amd64", 1))

	assert.Equal(t, Machine{CPUs: 4, Class: "arm64-4c"}, machine(fstest.MapFS{}, "arm64", 4))
	assert.True(t, spec.ValidName(ThisMachine().Class))
}
