package milan

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/spout/filespout/textfile"
)

const header = "datetime,CellID,countrycode,smsin,smsout,callin,callout,internet\n"

var rome = func() Calendar {
	zone, err := time.LoadLocation("Europe/Rome")
	if err != nil {
		panic(err)
	}
	return Calendar{Zone: zone}
}()

// record is a Row that is easy to write down.
type record struct {
	day                  Day
	cell                 Cell
	sms, calls, internet float64
}

// reading is all that came of a file.
type reading struct {
	rows         []record
	bad, skipped []string
	fatal        error
}

func read(r io.Reader, calendar Calendar) (got reading) {
	skipped := func(err error) { got.skipped = append(got.skipped, err.Error()) }
	reader, err := NewReader(textfile.NewReader(r), Source{Name: "f", Calendar: calendar, Skipped: skipped})
	parser := NewParser([]string{"f"}, calendar)
	for err == nil {
		var lines []Line
		lines, err = reader.Next(context.Background())
		for _, line := range lines {
			var row Row
			if err := parser.Parse(&line, &row); err != nil {
				got.bad = append(got.bad, err.Error())
				continue
			}
			value := func(a Activity) float64 { return row.Amounts[a].Sum().Float() }
			got.rows = append(got.rows, record{row.Day, row.Cell, value(SMS), value(Calls), value(Internet)})
		}
	}
	if !errors.Is(err, io.EOF) {
		got.fatal = err
	}
	return got
}

func readText(text string) reading { return read(strings.NewReader(text), rome) }

func zipped(t testing.TB, text string) string {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	_, err := io.WriteString(z, text)
	require.NoError(t, errors.Join(err, z.Close()))
	return b.String()
}

func TestTextIsSafeToPrint(t *testing.T) {
	assert.Equal(t, `"a\x1b[2J"`, excerpt("a\x1b[2J", 10))
	assert.Equal(t, `"ab"...`, excerpt("abé", 3), "a rune is not cut")
	assert.Equal(t, "città (2).csv", Printable("città (2).csv"))
	assert.Equal(t, `"a\nb"`, Printable("a\nb"))
	assert.Equal(t, `""`, Printable(""))
}

func TestSyntheticRowsAreGoodAndFollowTheirSeed(t *testing.T) {
	text := Synthetic(1)
	assert.True(t, bytes.Equal(text, Synthetic(1)))
	assert.False(t, bytes.Equal(text, Synthetic(2)))

	parser := NewParser([]string{"f"}, rome)
	days := map[Day]bool{}
	lines := linesOf(t, text)
	for _, line := range lines {
		var row Row
		if err := parser.Parse(&line, &row); err != nil {
			t.Fatal(err)
		}
		days[row.Day] = true
	}
	assert.Len(t, lines, bytes.Count(text, []byte("\n"))-1)
	assert.Equal(t, map[Day]bool{20131101: true, 20131102: true, 20131103: true}, days)
}

func linesOf(t testing.TB, text []byte) (all []Line) {
	reader, err := NewReader(textfile.NewReader(bytes.NewReader(text)), Source{Name: "f", Calendar: rome})
	for err == nil {
		var lines []Line
		lines, err = reader.Next(t.Context())
		all = append(all, lines...)
	}
	require.ErrorIs(t, err, io.EOF)
	return all
}
