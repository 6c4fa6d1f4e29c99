package milan

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/gale-stream/gale/spout/filespout/textfile"
)

const (
	body = "2013-11-01 00:00:00,7,39,0.5,1.125,,2,30.25\n" +
		"2013-11-02 23:00:00,1042,0,,,0.0625,,\n"
	clean    = header + body
	original = "7\t1383260400000\t39\t0.5\t1.125\t\t2\t30.25\n" +
		"1042\t1383429600000\t0\t\t\t0.0625\t\t\n"
)

var want = []record{{20131101, 7, 1.625, 2, 30.25}, {20131102, 1042, 0, 0.0625, 0}}

func replace(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }

// forms returns files that all say the same.
func forms(t testing.TB) map[string]string {
	encode := func(e encoding.Encoding) string {
		text, err := e.NewEncoder().String(replace(clean, "\n", "\r\n"))
		require.NoError(t, err)
		return text
	}
	quoted := strings.TrimSuffix(`"`+replace(clean, ",", `","`, "\n", "\"\n\""), `"`)
	return map[string]string{
		"Kaggle":                  clean,
		"Kaggle without a header": body,
		"original":                original,
		"original with commas":    replace(original, "\t", ","),
		"original with a header": "Square id\tTime interval\tCountry code\tSMS-in activity\tSMS-out activity\t" +
			"Call-in activity\tCall-out activity\tInternet traffic activity\n" + original,
		"original with a last tab":     replace(original, "\n", "\t\n"),
		"original with decimal commas": replace(original, ".", ","),
		"original with thousands": "7\t1,383,260,400,000\t39\t0.5\t1.125\t\t2\t30.25\n" +
			"1,042\t1,383,429,600,000\t0\t\t\t0.0625\t\t\n",
		"Spark": "GridID,TimeInterval,countrycode,smsin,smsout,callin,callout,internet\n" + replace(original, "\t", ","),

		"gzip":                 zipped(t, clean),
		"gzip in two members":  zipped(t, clean[:70]) + zipped(t, clean[70:]),
		"gzip twice":           zipped(t, zipped(t, clean)),
		"gzip of UTF-16":       zipped(t, encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM))),
		"byte-order mark":      byteOrderMark + clean,
		"mark before a row":    byteOrderMark + original,
		"UTF-16LE":             encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16BE":             encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"CRLF":                 replace(clean, "\n", "\r\n"),
		"CR":                   replace(clean, "\n", "\r"),
		"CRCRLF":               replace(clean, "\n", "\r\r\n"),
		"no last line end":     strings.TrimSuffix(clean, "\n"),
		"blank lines and rows": "\n" + replace(clean, "\n", "\n\n  \n,,,,,,,\n") + "\x1a",
		"title":                "Milan, 2013,,,\nCitt\xe0\n2013\n,,,\n" + clean,
		"title with names":     "time,cell,internet\n" + clean,
		"comments":             "# exported\nsep=,\n" + header + "# rows\n" + body,
		"code fence":           "```csv\n" + clean + "```\n",

		"tabs":                  replace(clean, ",", "\t"),
		"bars":                  replace(clean, ",", "|"),
		"semicolons":            replace(clean, ",", ";"),
		"decimal commas":        replace(clean, ",", ";", ".", ","),
		"quotes":                quoted,
		"quoted decimal commas": replace(quoted, ".", ","),
		"spaces":                replace(clean, ",", " , "),
		"a last comma":          replace(clean, "\n", ",\n"),
		"exponents":             replace(clean, "0.5", "5E-01", "30.25", "3.025e+1", "1042", "1.042E3"),
		"ids with a point":      replace(clean, ",7,", ",7.0,"),
		"words for empty":       header + "2013-11-01,7,39,0.5,1.125,NaN,2,30.25\n2013-11-02,1042,NA,NA,null,0.0625,n/a,\\N\n",
		"month names":           replace(clean, "2013-11-01 00:00:00", `"Nov 1, 2013"`, "2013-11-02", "2 Nov 2013"),

		"capitals": strings.ToUpper(clean),
		"other names and order": "internet_traffic,Calls Out,call_in,SMS out (n),sms_in,cell_id,Timestamp\n" +
			"30.25,2,,1.125,0.5,7,1383260400\n,,0.0625,,,1042,1383429600\n",
		"an index": "," + header + "0," + replace(body, "25\n", "25\n1,"),
		"more columns": "note,time,date," + header + `"a, ""b""",00:00,1999-01-01,` +
			replace(body, "25\n", "25\ntotal,23:00,1999-01-01,"),
		"a date and a time": "time,date," + header[len("datetime,"):] +
			"00:00,2013-11-01,7,39,0.5,1.125,,2,30.25\n23:00,2013-11-02,1042,0,,,0.0625,,\n",
		"joined files": header + "2013-11-01 00:00:00,7,39,0.5,1.125,,2,30.25\n" +
			byteOrderMark + "cell;date;callin;callout;smsin;smsout;internet\n1042;2013-11-02;0,0625;;;;\n",
	}
}

func TestEveryFormGivesTheSameRows(t *testing.T) {
	for name, text := range forms(t) {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, reading{rows: want}, readText(text))
			assert.Equal(t, reading{rows: want}, read(iotest.OneByteReader(strings.NewReader(text)), rome))
		})
	}
}

func TestAHeaderAloneHasNoRows(t *testing.T) {
	assert.Equal(t, reading{}, readText(header))
}

func TestWhatIsSkippedIsReported(t *testing.T) {
	assert.Equal(t, reading{rows: want, skipped: []string{`f:4: skipped a row of totals: "Total,1049,39,1,1,1,2,30"`}},
		readText(clean+"Total,1049,39,1,1,1,2,30\n"))
	assert.Equal(t, reading{rows: want, skipped: []string{`f:1: skipped a title: "Milan 2013"`}},
		readText("Milan 2013\n"+original))
}

func TestABadFirstRowIsNoTitle(t *testing.T) {
	for text, cause := range map[string]string{
		"7\t13832\n" + original:                         "f:1: expected 8 fields, found 2",
		"x\t1383260400000\t39\t1\t\t\t\t\n" + original:  `f:1: CellID "x" is not a number`,
		"7\tsoon\t39\t1\t\t\t\t\n" + original:           `f:1: datetime "soon" is not a date`,
		"7\t1383260400000\t39\tx\t\t\t\t\n" + original:  `f:1: smsin "x" is not a number`,
		"2013-11-01 00:00:00,x\n" + body:                "f:1: expected 8 fields, found 2",
		header + "garbage\n" + body:                     "f:2: expected 8 fields, found 1",
		header + "########,7,39,1,,,,\n" + body:         `f:2: datetime "########" is not a date`,
		header + "\r\n\r2013-11-01,7,39,x,,,,\n" + body: `f:4: smsin "x" is not a number`,
	} {
		got := readText(text)
		assert.Equal(t, want, got.rows, text)
		if assert.Len(t, got.bad, 1, text) {
			assert.Contains(t, got.bad[0], cause)
		}
	}
}

func TestTheFileShowsItsDecimalMark(t *testing.T) {
	for _, c := range []struct {
		values []string
		want   []float64
		cause  string
	}{
		{values: []string{"1,234", "0,5", "1.234,5", "1.234.567"}, want: []float64{1.234, 0.5, 1234.5, 1234567}},
		{values: []string{"1.234", "0.125", "1,234.5", "1 234"}, want: []float64{1.234, 0.125, 1234.5, 1234}},
		{values: []string{"1,234", "5"}, want: []float64{5}, cause: `"1,234" is ambiguous`},
		{values: []string{"1.234", "5"}, want: []float64{5}, cause: `"1.234" is ambiguous`},
		{values: []string{"1.234", "0,5"}, want: []float64{0.5}, cause: `"1.234" is ambiguous`},
		{values: []string{"1,234", "0.5"}, want: []float64{0.5}, cause: `"1,234" is ambiguous`},
		{values: []string{"0.5", "1,5", "2,5"}, want: []float64{1.5, 2.5}, cause: `"0.5" has another decimal mark`},
	} {
		text := replace(header, ",", ";")
		for _, value := range c.values {
			text += "2013-11-01;7;39;;;;;" + value + "\n"
		}
		got := readText(text)
		var values []float64
		for _, row := range got.rows {
			values = append(values, row.internet)
		}
		assert.Equal(t, c.want, values, c.values)
		assert.Contains(t, strings.Join(got.bad, "\n"), c.cause)
	}
}

func TestADecimalMarkMayFirstAppearLate(t *testing.T) {
	const rows = 5000
	got := readText(replace(header, ",", "\t") + strings.Repeat("2013-11-01\t7\t39\t1\t\t\t\t\n", rows) +
		"2013-11-01\t7\t39\t1,125\t\t\t\t0,5\n")
	assert.Empty(t, got.bad)
	assert.Equal(t, []record{{20131101, 7, 1.125, 0, 0.5}}, got.rows[rows:])
}

func TestFilesThatAreRefused(t *testing.T) {
	deep := header + strings.Repeat(body, 2000)
	archive := zipped(t, deep)
	for _, c := range []struct{ text, cause string }{
		{"", "f: it is empty"},
		{"\n \n", "f: it is empty"},
		{"PK\x03\x04\x14\x00data.csv\n" + clean, "a zip archive"},
		{"PK\x03\x04\x14\x00[Content_Types].xml", "a spreadsheet"},
		{"\xd0\xcf\x11\xe0\xa1\xb1", "a spreadsheet"},
		{"PAR1\x15\x04", "Parquet"},
		{"\x28\xb5\x2f\xfd\x04", "not with gzip"},
		{zipped(t, "data.csv"+strings.Repeat("\x00", 249)+"ustar\x0000\n"+clean), "a tar archive"},
		{`{"datetime": "2013-11-01", "CellID": 7}`, "JSON"},
		{byteOrderMark + "[\n  {", "JSON"},
		{"<!DOCTYPE html>", "HTML"},
		{"\x7fELF\x02\x01\x00\x00\n\x00", "binary data"},
		{"name,age\nAda,36\n", `f:1: this is not mobile-activity data`},
		{strings.Repeat("prose\n", 200) + clean, `f:1: this is not mobile-activity data`},
		{"day,shop,a,b,c,d,e,f\n" + body, "f:1: the header has no column for datetime, CellID,"},
		{replace(clean, "internet", "web"), "f:1: the header has no column for internet:"},
		{"datetime,CellID,smsin\n2013-11-01,7,1\n", "no column for smsout, callin, callout, internet:"},
		{replace(clean, "countrycode", "SMS_IN"), "f:1: the header has 2 columns for smsin"},
		{clean + replace(clean, "smsout", "other"), "f:4: the header has no column for smsout"},
		{"7\t1383260400000\t1\t1\t1\t1\t1\n", "not mobile-activity data"},
		{"1383260400000,7,39,1,1,1,1,1\n", "not mobile-activity data"},
		{"0,1383260400000,7,39,1,1,1,1,\n1,1383260400000,7,39,1,1,1,1,1\n", "not mobile-activity data"},
		{header + "01/11/2013 00:00,7,39,1,,,,\n", `f:2: datetime "01/11/2013 00:00" may have its day or its month first: say which with --date-order`},
		{"01/11/2013 00:00,7,39,1,,,,\n", "--date-order"},
		{deep + "\"1.11.13\",7,39,1,,,,\n", "f:4002: datetime \"1.11.13\" may have"},
		{"cell,smsin,smsout,callin,callout,internet,date\n7,,,,,,2013-11-01\n7,,,,,,11-01-2013\n", "f:3: datetime"},
		{archive[:len(archive)/2], "f: the gzip data is cut off"},
		{archive[:len(archive)-1], "f: the gzip data is cut off"},
		{archive[:5], "f: the gzip data is cut off"},
		{archive[:len(archive)-8] + "12345678", "f: the gzip data cannot be read"},
		{clean + strings.Repeat("7", maxLine+1) + "\n" + body, "f:4: the line is longer than 1 MiB"},
	} {
		got := readText(c.text)
		assert.ErrorContains(t, got.fatal, c.cause)
		assert.Empty(t, got.bad, c.cause)
	}
}

func TestNoEncodingIsGuessed(t *testing.T) {
	for _, e := range []encoding.Encoding{
		unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), utf32.UTF32(utf32.BigEndian, utf32.UseBOM),
	} {
		text, err := e.NewEncoder().String(clean)
		require.NoError(t, err)
		assert.ErrorContains(t, readText(text).fatal, "save it as UTF-8", e)
	}
}

func TestTheLongestLineIsRead(t *testing.T) {
	row := "2013-11-01,7,39,,,,,5"
	got := readText(header + row + strings.Repeat(" ", maxLine-len(row)) + "\r\n")
	assert.Equal(t, reading{rows: []record{{20131101, 7, 0, 0, 5}}}, got)
}

type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += len(p)
	return copy(p, bytes.Repeat([]byte("x"), len(p))), nil
}

func TestAnEndlessLineIsRefusedAtTheLimit(t *testing.T) {
	var line endless
	assert.ErrorIs(t, read(&line, rome).fatal, errLongLine)
	assert.LessOrEqual(t, line.read, maxLine+128<<10)
}

// lastWords fails the test if it is read.
type lastWords struct{ t *testing.T }

func (l lastWords) Read([]byte) (int, error) {
	l.t.Error("the reader waited for more, with rows at hand")
	return 0, io.EOF
}

func TestRowsAtHandAreNotHeldBack(t *testing.T) {
	for _, name := range []string{"Kaggle", "original", "CR", "decimal commas", "UTF-16LE"} {
		reader, err := NewReader(textfile.NewReader(io.MultiReader(strings.NewReader(forms(t)[name]), lastWords{t})), Source{Calendar: rome})
		require.NoError(t, err)
		lines, err := reader.Next(t.Context())
		require.NoError(t, err)
		assert.Len(t, lines, 2, name)
	}
}

// FuzzReader checks that each row is the line that its number says, and that messages are one safe line.
func FuzzReader(f *testing.F) {
	for _, text := range forms(f) {
		f.Add(text, false)
		f.Add(text, true)
	}
	f.Fuzz(func(t *testing.T, text string, trickle bool) {
		source := func() io.Reader {
			if trickle {
				return iotest.OneByteReader(strings.NewReader(text))
			}
			return strings.NewReader(text)
		}
		got := read(source(), rome)
		messages := slices.Concat(got.bad, got.skipped)
		if got.fatal != nil {
			messages = append(messages, got.fatal.Error())
		}
		for _, message := range messages {
			require.Equal(t, message, Printable(message))
			require.Less(t, len(message), 700)
		}

		var plain []byte
		for decoded := textfile.NewReader(source()); decoded.Fill() == nil; {
			plain = slices.Clone(decoded.Window())
		}
		written := strings.Split(replace(string(plain), "\r\n", "\n", "\r", "\n"), "\n")
		reader, err := NewReader(textfile.NewReader(source()), Source{Calendar: rome})
		for last := uint64(0); err == nil; {
			var lines []Line
			lines, err = reader.Next(t.Context())
			for _, line := range lines {
				require.Greater(t, line.Number, last)
				require.Equal(t, strings.TrimPrefix(written[line.Number-1], byteOrderMark), line.Text)
				last = line.Number
			}
		}
	})
}

func BenchmarkReader(b *testing.B) {
	text := Synthetic(1)
	rows := 0
	for b.Loop() {
		reader, err := NewReader(textfile.NewReader(bytes.NewReader(text)), Source{Calendar: rome})
		for err == nil {
			var lines []Line
			lines, err = reader.Next(b.Context())
			rows += len(lines)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(rows), "ns/row")
}
