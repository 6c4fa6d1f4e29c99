package access

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/gale-stream/gale/internal/base/atomicfile"
)

// MaxFile is the most bytes in a cluster file, a credential, a key or a certificate.
const MaxFile = 1 << 20

// ReadSecret returns the text of a file without the space around it. It refuses a file that every
// user of the machine may read. A group may, as mounted secrets often need.
func ReadSecret(path string) (Secret, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	data, err := readAll(f)
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", path, err)
	}
	if runtime.GOOS != "windows" && info.Mode().IsRegular() && info.Mode().Perm()&0o006 != 0 {
		return "", fmt.Errorf("%s holds a secret, and is open to every user of this machine; run chmod 600 on it", path)
	}
	return Secret(strings.TrimSpace(string(data))), nil
}

func readAll(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFile+1))
	if len(data) > MaxFile {
		return nil, fmt.Errorf("it is over %d MiB long", MaxFile>>20)
	}
	return data, err
}

// WritePrivate replaces a file, durably and in one step, by one that only its owner can read.
func WritePrivate(path string, data []byte) error {
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-")
	if err != nil {
		return err
	}
	return atomicfile.Save(f, path, data)
}
