package milan

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

var errCutOff = errors.New("the gzip data is cut off")

// otherKinds are the files that are taken for data by mistake. Their patterns match the first
// bytes, each read as one rune.
var otherKinds = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile(`(?s)^PK\x03\x04.*(\[Content_Types\]|xl/|_rels/|docProps/|opendocument)|^\xd0\xcf\x11\xe0`), "a spreadsheet: save it as CSV"},
	{regexp.MustCompile(`^PK[\x03\x05\x07]`), "a zip archive: unpack it"},
	{regexp.MustCompile(`(?s)^.{257}ustar(\x00|  \x00)`), "a tar archive: unpack it"},
	{regexp.MustCompile(`^(BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!)`), "compressed, but not with gzip: unpack it"},
	{regexp.MustCompile(`^PAR1`), "a Parquet file: export it as CSV"},
	{regexp.MustCompile(`^SQLite format`), "a SQLite database: export it as CSV"},
	{regexp.MustCompile(`^%PDF`), "a PDF document"},
	{regexp.MustCompile(`^\s*(\{\s*["}]|\[\s*[\[\]{"])`), "JSON: convert it to CSV"},
	{regexp.MustCompile(`(?i)^\s*<(\?xml|!doctype|html)`), "XML or HTML"},
	{regexp.MustCompile(`^version https://git-lfs`), "a Git LFS pointer: fetch the file that it stands for"},
}

// decode returns the UTF-8 text of r, which may be compressed or in another form of Unicode.
func decode(r io.Reader) (io.Reader, error) {
	r, head, err := peek(r)
	for depth := 0; err == nil && depth < 2 && bytes.HasPrefix(head, []byte("\x1f\x8b")); depth++ {
		var z *gzip.Reader
		if z, err = gzip.NewReader(r); err != nil {
			return nil, gzipError(err)
		}
		r, head, err = peek(unzipped{z})
	}
	if wide := transcode(r, head); err == nil && wide != nil {
		r, head, err = peek(wide)
	}
	if err != nil {
		return nil, err
	}
	var runes []rune
	for _, b := range bytes.TrimPrefix(head, []byte(byteOrderMark)) {
		runes = append(runes, rune(b))
	}
	for _, kind := range otherKinds {
		if kind.pattern.MatchString(string(runes)) {
			return nil, fmt.Errorf("this is not a table of text, but %s", kind.advice)
		}
	}
	return r, nil
}

// peek returns a reader of all of r, and its first bytes. It waits for no more than four.
func peek(r io.Reader) (io.Reader, []byte, error) {
	buffered := bufio.NewReaderSize(r, chunkSize)
	if head, err := buffered.Peek(4); errors.Is(err, io.EOF) {
		return bytes.NewReader(head), head, nil
	} else if err != nil {
		return nil, nil, err
	}
	head, err := buffered.Peek(min(buffered.Buffered(), 512))
	return buffered, head, err
}

// transcode returns r as UTF-8, or nil unless its first bytes are those of UTF-16 or UTF-32.
func transcode(r io.Reader, head []byte) io.Reader {
	if len(head) < 4 {
		return nil
	}
	switch start := string(head[:4]); {
	case start == "\xff\xfe\x00\x00" || start == "\x00\x00\xfe\xff":
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM).NewDecoder().Reader(r)
	case start[:2] == "\xff\xfe" || start[0] != 0 && start[1] == 0 && start[2] != 0 && start[3] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Reader(r)
	case start[:2] == "\xfe\xff" || start[0] == 0 && start[1] != 0 && start[2] == 0 && start[3] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Reader(r)
	}
	return nil
}

// unzipped is a gzip reader whose errors say what happened to the file.
type unzipped struct{ z *gzip.Reader }

func (u unzipped) Read(p []byte) (int, error) {
	n, err := u.z.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = gzipError(err)
	}
	return n, err
}

func gzipError(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return errCutOff
	}
	return fmt.Errorf("the gzip data cannot be read: %w", err)
}
