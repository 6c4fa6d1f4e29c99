package nexmark

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark/digest"
	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark/queries"
	"github.com/gale-stream/gale/cmd/galebench/internal/stopwatch"
	"github.com/gale-stream/gale/topology"
)

// logs adds q10, whose sink is its own.
func logs(b *topology.Builder, in queries.Streams, _ *stopwatch.Watch, folder string) Rows {
	queries.Q10(b, in, folder)
	return func() (digest.Digest, error) { return readLogs(folder) }
}

// readLogs returns the digest of the lines that q10 has written.
func readLogs(folder string) (rows digest.Digest, err error) {
	files, err := os.ReadDir(folder)
	if err != nil {
		return rows, err
	}
	for _, file := range files {
		if strings.HasSuffix(file.Name(), ".jsonl") {
			if err := readLog(filepath.Join(folder, file.Name()), &rows); err != nil {
				return rows, fmt.Errorf("reading %s back: %w", file.Name(), err)
			}
		}
	}
	return rows, nil
}

func readLog(path string, rows *digest.Digest) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	for lines := json.NewDecoder(file); lines.More(); {
		var line queries.Logged
		if err := lines.Decode(&line); err != nil {
			return err
		}
		row := line.Bid.Row()
		for _, c := range line.Day + " " + line.Minute {
			row = row.And(int64(c))
		}
		rows.Add(row)
	}
	return nil
}
