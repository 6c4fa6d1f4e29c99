package world

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/system"
)

// diskSize is the size of every machine's disk.
const diskSize = 1 << 40

// SetDiskFull fills a machine's disk, or empties it. Files are real, so their writes still succeed. But no space
// is free, and JetStream turns itself off as it does at its first failed write.
func (w *World) SetDiskFull(machine string, full bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fullDisks[machine] = full
	for _, p := range w.processes {
		if server := p.nats; full && p.Machine == machine && !p.dead() && server != nil {
			w.running.Go(func() { assert.NoError(w.t, server.ShutdownJetStream()) })
		}
	}
}

// Space measures the machine's disk, which is either empty or full.
func (p *Process) Space(string) system.Space {
	p.w.mu.Lock()
	defer p.w.mu.Unlock()
	if p.w.fullDisks[p.Machine] {
		return system.Space{Total: diskSize}
	}
	return system.Space{Total: diskSize, Free: diskSize}
}

// imageDisk copies the disk of a process that is being killed, before its goroutines tidy up.
func (p *Process) imageDisk() {
	if _, err := os.Stat(p.Disk); err == nil {
		p.image = filepath.Join(p.w.TempDir(), "image")
		assert.NoError(p.w.t, CopyDir(p.image, p.Disk))
	}
}

// CopyDir is [os.CopyFS], but that only the owner may read the copy, as a credential demands.
func CopyDir(to, from string) error {
	return errors.Join(os.CopyFS(to, os.DirFS(from)), filepath.WalkDir(to, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Chmod(path, 0o700))
	}))
}

// restoreDisk takes back all that a process has written since it was killed.
func (p *Process) restoreDisk() {
	if p.image != "" {
		assert.NoError(p.w.t, os.RemoveAll(p.Disk))
		assert.NoError(p.w.t, os.Rename(p.image, p.Disk))
	}
}

// Install adds a program, and returns the path of a binary that stands for it. That is small, so it
// takes no time to upload, and holds only the build information of a Go program with that name.
func (w *World) Install(name string, program Program) (path string) {
	w.mu.Lock()
	w.programs[name] = program
	w.mu.Unlock()
	path = filepath.Join(w.root, name)
	require.NoError(w.t, os.WriteFile(path, binaryOf(name), 0o600))
	return path
}

func programIn(path string) (string, error) {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return "", err
	}
	return info.Path, nil
}

// binaryOf returns an ELF file with one segment, which is in the form that [buildinfo.Read] looks for.
func binaryOf(name string) []byte {
	const inlineStrings, headerSize, start = 2, 32, 128
	sentinel := bytes.Repeat([]byte{'='}, 16)
	module := fmt.Sprintf("%spath\t%s\nbuild\tGOOS=%s\nbuild\tGOARCH=%s\n%[1]s", sentinel, name, runtime.GOOS, runtime.GOARCH)
	info := make([]byte, headerSize)
	copy(info, append([]byte("\xff Go buildinf:"), 8, inlineStrings))
	for _, text := range []string{runtime.Version(), module} {
		info = append(binary.AppendUvarint(info, uint64(len(text))), text...)
	}
	file := make([]byte, start)
	_, _ = binary.Encode(file, binary.LittleEndian, struct { // which has a fixed size, and fits
		elf.Header64
		elf.Prog64
	}{
		elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), 1}, Version: 1, Phoff: 64, Phentsize: 56, Phnum: 1},
		elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_W), Off: start, Vaddr: start, Filesz: uint64(len(info)), Memsz: uint64(len(info))},
	})
	return append(file, info...)
}
