package filespout_test

import (
	"encoding/csv"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/localrun"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
	"github.com/gale-stream/gale/spout/filespout"
)

type sale struct {
	City      string
	UnitPrice float64
	Count     int `csv:"count|quantity"`
}

func readCSV[T any](text string, format filespout.CSV) (rows []T, faults []string) {
	for row, err := range filespout.ReadCSV[T](strings.NewReader(text), format) {
		if err != nil {
			faults = append(faults, err.Error())
		} else {
			rows = append(rows, row)
		}
	}
	return rows, faults
}

func TestEveryFormOfATableGivesTheSameRows(t *testing.T) {
	const clean = "city,unit price,count\nForlì,1.5,2\nTrento,20,3\n"
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"clean":           clean,
		"semicolons":      replace(",", ";"),
		"tabs":            replace(",", "\t"),
		"bars":            replace(",", "|"),
		"CRLF and a mark": "\ufeff" + replace("\n", "\r\n"),
		"CR":              replace("\n", "\r"),
		"no last ending":  strings.TrimSpace(clean),
		"gzip":            zipped(t, clean),
		"quotes":          strings.TrimSuffix(`"`+replace(",", `","`, "\n", "\"\n\""), `"`),
		"a title":         "Sales by city,,\n\"2013\n\n" + clean,
		"empty rows":      replace("\n", "\n,,\n\n \n"),
		"a last comma":    replace("\n", ",\n"),
		"other columns":   "QUANTITY,note,Unit_Price,CITY\n 2 ,\"a,\nb\",1.5,Forlì\n3,,2e1,Trento\n",
		"whole floats":    replace(",2\n", ",2.0\n"),
		"joined":          replace("Trento", "\ufeffCity,Unit Price,Count\nTrento"),
	} {
		rows, faults := readCSV[sale](text, filespout.CSV{})
		assert.Equal(t, []sale{{"Forlì", 1.5, 2}, {"Trento", 20, 3}}, rows, name)
		assert.Empty(t, faults, name)
	}
}

func TestABadRowIsNamedAndSparesTheOthers(t *testing.T) {
	for row, cause := range map[string]string{
		"a,1":                      "expected 3 fields, found 2",
		"a,1,5,2":                  "expected 3 fields, found 4",
		`a,"1,5",2`:                `UnitPrice "1,5" is not a number; for a decimal comma, set DecimalComma`,
		"a,1,2.000":                "is not a whole number",
		"a,NaN,2":                  "is not a number",
		"a,,2":                     "is empty",
		"a,1,2.5":                  `count "2.5" is not a whole number`,
		"a,1,99999999999999999999": "is not a whole number that fits int",
		"caf\xe9,1,2":              "not UTF-8",
		`"a,1,2`:                   `missing " in quoted-field`,
		`5" pipe,1,2`:              `bare "`,
	} {
		rows, faults := readCSV[sale]("city,unitprice,count\n\"a\nb\",1,1\n"+row+"\nz,1,1\n", filespout.CSV{})
		assert.Equal(t, []sale{{"a\nb", 1, 1}, {"z", 1, 1}}, rows, row)
		require.Len(t, faults, 1, row)
		assert.Contains(t, faults[0], "line 4: ")
		assert.Contains(t, faults[0], cause)
	}
}

func TestATableOrAStructThatCannotBeReadIsRefused(t *testing.T) {
	refusal := func(_ any, faults []string) string { return strings.Join(faults, "\n") }
	var plain filespout.CSV
	assert.Equal(t, `no header was found: the line "city,count" has no column for UnitPrice`, refusal(readCSV[sale]("Sales\ncity,count\na,1\n", plain)))
	assert.Equal(t, `"a,1,2" comes before the header, and may be a row or a title; move it, or skip it with Header`,
		refusal(readCSV[sale]("a,1,2\ncity,unitprice,count\nz,3,4\n", plain)))
	assert.Equal(t, "the header has two columns for City", refusal(readCSV[sale]("city,City,unitprice,count\n", plain)))
	assert.Contains(t, refusal(readCSV[sale]("", filespout.CSV{Columns: []string{"city"}})), "CSV.Columns: has no column for UnitPrice, count")
	assert.Contains(t, refusal(readCSV[sale]("", filespout.CSV{Separator: '"'})), "cannot be the Separator")
	assert.Contains(t, refusal(readCSV[int]("", plain)), "int is not a struct")
	assert.Contains(t, refusal(readCSV[struct{ Tags []string }]("", plain)), "Tags, of type []string")
}

func TestFieldsOfEveryType(t *testing.T) {
	type common struct{ At time.Time }
	type visit struct {
		common
		From    netip.Addr
		Took    time.Duration
		Cached  bool
		Size    *uint8
		Share   float32
		Note    string `csv:",optional"`
		Ignored []int  `csv:"-"`
	}
	zone := time.FixedZone("", 3600)
	rows, faults := readCSV[visit]("01.11.2013;127.0.0.1;1m;TRUE;;0,5\n02.11.2013;::1;2s;0;255;2\n", filespout.CSV{
		Separator: ';', Columns: []string{"at", "from", "took", "cached", "size", "share"},
		DecimalComma: true, TimeLayout: "02.01.2006", Zone: zone,
	})
	assert.Empty(t, faults)
	day := func(n int) common { return common{time.Date(2013, 11, n, 0, 0, 0, 0, zone)} }
	assert.Equal(t, []visit{
		{common: day(1), From: netip.MustParseAddr("127.0.0.1"), Took: time.Minute, Cached: true, Share: 0.5},
		{common: day(2), From: netip.IPv6Loopback(), Took: 2 * time.Second, Size: new(uint8(255)), Share: 2},
	}, rows)
}

func TestAZoneOfUnknownOffsetIsNotTakenForUTC(t *testing.T) {
	type event struct{ At time.Time }
	format := filespout.CSV{TimeLayout: "2006-01-02 15:04 MST", Zone: time.FixedZone("CET", 3600)}
	rows, faults := readCSV[event]("at\n2026-01-31 11:00 CET\n2026-01-31 10:00 UTC\n2026-01-31 10:00 GMT\n2026-01-31 05:00 EST\n", format)
	require.Len(t, faults, 1)
	assert.Contains(t, faults[0], "is in the zone EST, whose offset is not known")

	format.TimeLayout = "2006-01-02 15:04 -0700 MST"
	more, faults := readCSV[event]("at\n2026-01-31 05:00 -0500 EST\n", format)
	assert.Empty(t, faults)
	rows = append(rows, more...)
	require.Len(t, rows, 4)
	for _, row := range rows {
		assert.Equal(t, time.Date(2026, 1, 31, 10, 0, 0, 0, time.UTC), row.At.UTC())
	}
}

type pair struct{ A, B string }

func TestWhatEncodingCSVWritesIsReadBack(t *testing.T) {
	field := rapid.StringOf(rapid.SampledFrom([]rune("x é,;\t|\"\n")))
	rapid.Check(t, func(t *rapid.T) {
		var text strings.Builder
		var want []pair
		w := csv.NewWriter(&text)
		w.Comma, w.UseCRLF = rapid.SampledFrom([]rune(",;\t|")).Draw(t, "separator"), rapid.Bool().Draw(t, "CRLF")
		records := [][]string{{"b", "a"}}
		for range rapid.IntRange(0, 5).Draw(t, "rows") {
			p := pair{field.Draw(t, "a"), field.Draw(t, "b")}
			if records = append(records, []string{p.B, p.A}); strings.TrimSpace(p.A+p.B) != "" {
				want = append(want, p)
			}
		}
		require.NoError(t, w.WriteAll(records))
		rows, faults := readCSV[pair](text.String(), filespout.CSV{})
		require.Empty(t, faults)
		require.Equal(t, want, rows)
	})
}

// FuzzCSV checks that rows are UTF-8, and the same however the text is cut into reads.
func FuzzCSV(f *testing.F) {
	f.Add("title\r\nb;a\r\n\"1\r\n\"\"2\";3\r\n\"open;4\r\n5;\xff\r6;7")
	f.Add("a,b\n1,\"2\"x\n,\na,b\n3,\"4\n")
	f.Fuzz(func(t *testing.T, text string) {
		text = "\n" + text // so that it is neither compressed nor UTF-16
		rows, faults := readCSV[pair](text, filespout.CSV{})
		for _, row := range rows {
			require.True(t, utf8.ValidString(row.A) && utf8.ValidString(row.B))
		}
		var trickled []pair
		var trickledFaults []string
		for row, err := range filespout.ReadCSV[pair](iotest.OneByteReader(strings.NewReader(text)), filespout.CSV{}) {
			if err != nil {
				trickledFaults = append(trickledFaults, err.Error())
			} else {
				trickled = append(trickled, row)
			}
		}
		require.Equal(t, rows, trickled)
		require.Equal(t, faults, trickledFaults)
	})
}

func TestTheSpoutGoesOnInATableWhoseRowsSpanLines(t *testing.T) {
	f := newFolder(t)
	var dead localrun.List[string]
	saved := setup{State: t.TempDir()}
	follow := func(n int) []pair {
		reading := connectors.Read(t, filespout.New(filespout.Config[pair]{
			Paths: []string{f.path("in.csv")}, Follow: true, CSV: &filespout.CSV{},
			DeadLetter: func(l filespout.Line, cause error) { dead.Add(fmt.Sprintf("%d %s: %v", l.Number, l.Text, cause)) },
		}), saved)
		reading.Await(t, n)
		require.NoError(t, reading.Drain())
		return reading.Values()
	}
	f.append("in.csv", "A title\nb;a\n"+strings.Repeat("\"1\n2\";3\n", 10_000)+"\"half\n")
	assert.True(t, slices.Equal(slices.Repeat([]pair{{"3", "1\n2"}}, 10_000), follow(10_000)))
	f.append("in.csv", "a row\";4\nbad\n5;6\n")
	assert.Equal(t, []pair{{"4", "half\na row"}, {"6", "5"}}, follow(2))
	assert.Equal(t, []string{"20005 bad: expected 2 fields, found 1"}, dead.Values())
}

func TestATableWithOtherColumnsIsNotReadByTheHeaderBeforeIt(t *testing.T) {
	f := newFolder(t)
	for _, second := range []string{"city,count,unit price", "id,city,unit price,count", "quantity,unit price,city"} {
		text := "city,unit price,count\na,30,2\n" + second + "\nb,2,30\n"
		refusal := fmt.Sprintf("line 3: %q is a header with other columns than the first", second)
		rows, faults := readCSV[sale](text, filespout.CSV{})
		assert.Equal(t, []sale{{"a", 30, 2}}, rows)
		require.Len(t, faults, 1)
		assert.Contains(t, faults[0], refusal)

		f.rewrite("in.csv", text)
		reading := connectors.Read(t, filespout.New(filespout.Config[sale]{Paths: []string{f.path("in.csv")}, CSV: &filespout.CSV{}}), setup{})
		require.ErrorContains(t, reading.Wait(), "in.csv: "+refusal)
	}
}
