package remote

import (
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
)

// platformOf returns the GOOS/GOARCH that a Go program was built for.
func platformOf(program io.ReaderAt) (string, error) {
	info, err := buildinfo.Read(program)
	if err != nil {
		return "", fmt.Errorf("it is not a Go program (%w)", err)
	}
	setting := func(key string) string {
		if i := slices.IndexFunc(info.Settings, func(s debug.BuildSetting) bool { return s.Key == key }); i >= 0 {
			return info.Settings[i].Value
		}
		return ""
	}
	goos, goarch := setting("GOOS"), setting("GOARCH")
	if goos == "" || goarch == "" {
		return "", errors.New("it does not say which platform it is for; build it with go build")
	}
	return goos + "/" + goarch, nil
}
