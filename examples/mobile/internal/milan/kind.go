package milan

import (
	"fmt"
	"regexp"
)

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
	{regexp.MustCompile(`^[^\r\n]*\x00`), "binary data, or text in another encoding: save it as UTF-8"},
}

// checkKind refuses a file whose first bytes show that it is no table.
func checkKind(head []byte) error {
	var runes []rune
	for _, b := range head {
		runes = append(runes, rune(b))
	}
	for _, kind := range otherKinds {
		if kind.pattern.MatchString(string(runes)) {
			return fmt.Errorf("this is not a table of text, but %s", kind.advice)
		}
	}
	return nil
}
