package textfile_test

import (
	"fmt"
	"strings"

	"github.com/gale-stream/gale/spout/filespout/textfile"
)

// Offsets count the bytes of the text, which has no byte order mark.
func ExampleReader() {
	r := textfile.NewReader(strings.NewReader("\ufeffone\r\ntwo\n"))
	for r.Fill() == nil {
		for {
			line, size := textfile.CutLine(r.Window())
			if size == 0 { // the rest of the line has not been read yet
				break
			}
			fmt.Printf("%s at offset %d\n", line, r.Offset())
			r.Discard(size)
		}
	}
	// Output:
	// one at offset 0
	// two at offset 5
}
