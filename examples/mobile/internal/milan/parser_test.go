package milan

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

func TestBadRowsNameTheirCause(t *testing.T) {
	for row, cause := range map[string]string{
		"2013-11-01,7,39,1,,,":                    "expected 8 fields, found 7",
		"2013-11-01,7,39,1,5,,,,":                 "expected 8 fields, found 9",
		"2013-11-01" + strings.Repeat(",1", 300):  "more than 255 fields",
		`2013-11-01,7,"39,1,,,,`:                  "a quote is not closed on this line",
		`2013-11-01,7,39,"1"2,,,,`:                "text follows a closing quote",
		",7,39,1,,,,":                             "datetime is empty",
		"2013-11-01,,39,1,,,,":                    "CellID is empty",
		"2013-11-01,NaN,39,1,,,,":                 `CellID "NaN" is not a number`,
		"2013-11-01,7.5,39,1,,,,":                 `CellID "7.5" is not a whole number`,
		"2013-11-01,-7,39,1,,,,":                  `CellID "-7" is negative`,
		"2013-11-01,18446744073709551616,39,,,,,": `CellID "18446744073709551616" is too large`,
		"2013-11-01,7,39,-0.1,,,,":                `smsin "-0.1" is negative`,
		"2013-11-01,7,39,,Inf,,,":                 `smsout "Inf" is infinite`,
		"2013-11-01,7,39,,,1e999,,":               `callin "1e999" is too large`,
		"2013-11-01,7,39,,,,1383260400000,":       `callout "1383260400000" is too large`,
		"2013-11-01,7,39,,,,,#DIV/0!":             `internet "#DIV/0!" is not a number`,
		"2013-11-01,7,39,,,,,0x10":                `internet "0x10" is not a number`,
		"2013-11-01,7,39,,,,,1_000":               `internet "1_000" is not a number`,
		"2013-11-01,7,39,,,,,1.2.3":               `internet "1.2.3" is not a number`,
		"2013-11-01,7,39,,,,,1 2":                 `internet "1 2" is not a number`,
		"2013-11-01,7,39,,,,,1e":                  `internet "1e" is not a number`,
		"2013-11-01,7,39,,,,,.":                   `internet "." is not a number`,
		"2013-11-01,7,39,,,,,1\x00":               `internet "1\x00" is not a number`,
		`2013-11-01,7,39,,,,,"1,234"`:             `internet "1,234" is ambiguous: its mark may set off decimals or thousands`,
	} {
		bad := fmt.Sprintf("f:4: %s: %s", cause, excerpt(row, 80))
		assert.Equal(t, reading{rows: append(want, want...), bad: []string{bad}}, readText(clean+row+"\n"+body))
	}
}

func TestValues(t *testing.T) {
	for text, value := range map[string]float64{
		"0": 0, "-0.0": 0, "0e999": 0, "-": 0, "None": 0,
		"+2": 2, ".5": 0.5, "5.": 5, "007": 7, "1'234.5": 1234.5, "1\u00a0234": 1234,
		"0.0010093837340717229":  0.0010093837340717229,
		"1.2345678901234567e-07": 1.2345678901234567e-07,
		"999999999999.9999":      999999999999.9999,
		"1e-300":                 1e-26,
	} {
		a, err := parseAmount(text, '.')
		require.NoError(t, err, text)
		assert.Equal(t, value, a.Sum().Float(), text)
	}
}

func TestSumsAreExact(t *testing.T) {
	value := rapid.StringMatching(`(999999999999|[0-9]{1,12})(\.[0-9]{1,26})?`)
	rapid.Check(t, func(t *rapid.T) {
		var sum, before Sum
		exact := new(big.Rat)
		for _, text := range rapid.SliceOf(value).Draw(t, "values") {
			a, err := parseAmount(text, '.')
			require.NoError(t, err)
			before, sum = sum, sum.Plus(a.plus(a).Sum())
			r, _ := new(big.Rat).SetString(text)
			exact.Add(exact, r).Add(exact, r)
			require.Equal(t, r.Sign(), sum.Compare(before))
		}
		require.Zero(t, exact.Cmp(new(big.Rat).SetFrac(sum.units(), powers[places].Sum().units())))
		nearest, _ := exact.Float64()
		require.Equal(t, nearest, sum.Float())
	})
}

func TestStamps(t *testing.T) {
	for day, stamps := range map[Day][]string{
		20131101: {
			"2013-11-01", "2013-11-01 00:00:00", "2013-11-01T23:59:59.999", "2013-11-1 9:05", "2013-11-01 23",
			"2013/11/01 00:00", "2013.11.01 00.10.00", "2013-Nov-01", "20131101", "20131101T2300", "201311012300",
			"20131101230000", "1 Nov 2013 00:00", "01-NOV-13", "01NOV2013:23:00:00", "1st November 2013",
			"Nov 1, 2013, 11:00\u202fPM", "Friday, November 1, 2013 12:00 AM",
			"2013-10-31T23:00:00Z", "2013-10-31 23:00:00 UTC", "2013-11-01T22:59:59.000+00:00", "2013-11-01 00:00:00+01",
			"2013-11-02T04:29+0530", "2013-10-31 19:30-03:30", "2013-11-01 00:00 CET", "2013-11-02 00:30 CEST",
			"Thu, 31 Oct 2013 23:00:00 GMT", "Oct 31, 2013 11:00 PM GMT", "2013-11-01 00:00:00 +0100 CET",
			"1383260400", "1383260400000", "1383260400000000", "1383260400000000000", "1383346799999",
			"1383260400.0", "1383260400000,0", "1.3832604E12", "1.383260400000e+12", "1,3832604E+12", "1.38330E+12",
		},
		20131031: {"1383260399999", "1383260399.9", "2013-10-31T22:59:59Z", "2013-11-01T00:00+02:00", "Oct 31, 2013 12:00 AM GMT"},
		20130701: {"1372629600000", "2013-06-30T22:00Z"}, // summer time
		20131105: {"1.383606E12"},
		20120229: {"2012-02-29"},
	} {
		for _, stamp := range stamps {
			got, err := rome.day(stamp)
			require.NoError(t, err, stamp)
			assert.Equal(t, day, got, stamp)
		}
	}
}

func TestStampsThatAreRefused(t *testing.T) {
	for cause, stamps := range map[error][]string{
		errDateOrder: {"01/11/2013", "1/11/13 0:00", "01.11.2013 00:00", "13-11-2013", "Fri 01/11/2013"},
		errNoSuchDay: {"2013-02-29", "2013-13-01", "2013-00-10", "0001-01-01", "9999-12-31", "1 Foo 2013", "20131301"},
		errNotTime: {
			"soon", "00:10:00", "2013-11", "2013-11-011", "2013-11-01 24:00", "2013-11-01 00:60", "2013-11-01 13:00 PM",
			"2013-11-01 00:00 EST", "2013-11-01 00:00+25:00", "2013-11-01 x", "1 Nov 10:30", "-1383260400000",
		},
		errNotEpoch:  {"0", "7", "138326040", "13832604000", "9383260400000", "1e30"},
		errRounded:   {"1.38326E+12", "1.383260E+12", "1E+12"},
		errSerial:    {"41579", "41579.0416666667"},
		errHourStamp: {"2013110100"},
	} {
		for _, stamp := range stamps {
			_, err := rome.day(stamp)
			assert.ErrorIs(t, err, cause, stamp)
		}
	}
}

func TestDateOrderAndZone(t *testing.T) {
	days := func(c Calendar, stamp string) reading {
		return read(strings.NewReader(header+stamp+",7,39,1,,,,\n"), c)
	}
	on := func(day Day) reading { return reading{rows: []record{{day, 7, 1, 0, 0}}} }
	dmy, mdy := Calendar{Zone: time.UTC, Order: DayFirst}, Calendar{Zone: time.UTC, Order: MonthFirst}

	assert.Equal(t, on(20131101), days(dmy, "01/11/2013 00:00"))
	assert.Equal(t, on(20130111), days(mdy, "01/11/2013 00:00"))
	assert.Equal(t, on(20131101), days(mdy, "11/1/13 1:00 PM"))
	assert.Equal(t, on(20131101), days(mdy, "2013-11-01 00:00"))
	assert.Equal(t, on(20131101), days(mdy, "01 Nov 2013"))
	assert.Equal(t, on(20131031), days(dmy, "1383260400000"))
	assert.Contains(t, days(mdy, "13/11/2013").bad[0], "in the order given by --date-order")
}

func TestTheMemoryOfStampsIsBounded(t *testing.T) {
	p := NewParser(nil, rome)
	for second := range 2 * maxStamps {
		day, err := p.day(strconv.Itoa(1383260400 + second))
		require.True(t, err == nil && day == 20131101)
	}
	assert.LessOrEqual(t, len(p.days), maxStamps)
}

func TestPublishedFormsTakeTheQuickPathAndNoMemory(t *testing.T) {
	tiny := "7\t1383260400000\t0\t0.0010093837340717229\t0.00012345678901234567\t\t\t1234.5678901234567\n"
	for _, text := range []string{clean, original + tiny, forms(t)["decimal commas"]} {
		p := NewParser(nil, rome)
		for _, line := range linesOf(t, []byte(text)) {
			var row Row
			require.NoError(t, p.Parse(&line, &row))
			assert.True(t, p.quick(line.Text, &row), line.Text)
			assert.Zero(t, testing.AllocsPerRun(10, func() { _ = p.Parse(&line, &row) }))
		}
	}
}

// checkPathsAgree parses texts in turn, so that each meets the stamps of those before it.
func checkPathsAgree(t require.TestingT, layout Layout, texts ...string) {
	p := NewParser(nil, rome)
	p.adopt(layout)
	for _, text := range texts {
		var quick, general Row
		err := p.general(text, &general)
		if p.quick(text, &quick) {
			require.NoError(t, err, text)
			require.Equal(t, general, quick, text)
		}
	}
}

func layoutOf(choice uint8) Layout {
	return Layout{
		Separator: separators[choice%4],
		Mark:      ".,\x00"[choice/4%3],
		Fields:    8,
		Columns:   [][columns]uint8{kaggleColumns, originalColumns, {7, 6, 4, 3, 2, 1, 0}}[choice/12%3],
	}
}

func TestQuickAgreesWithGeneral(t *testing.T) {
	stamp := rapid.SampledFrom([]string{"2013-11-01", "2013-11-01 23:30Z", "1383260400", "1383260400000", `"1383260400,5"`})
	rapid.Check(t, func(t *rapid.T) {
		layout := layoutOf(rapid.Uint8().Draw(t, "layout"))
		value := rapid.StringMatching(`|(0|[0-9]{1,13})(` + map[bool]string{true: ",", false: `\.`}[layout.Mark == ','] + `0{0,9}[0-9]{0,20})?`)
		var texts []string
		for range 20 {
			fields := rapid.SliceOfN(value, 8, 8).Draw(t, "values")
			fields[layout.Columns[timeColumn]] = stamp.Draw(t, "stamp")
			fields[layout.Columns[cellColumn]] = rapid.StringMatching(`[0-9]{1,20}`).Draw(t, "cell")
			texts = append(texts, strings.Join(fields, string(layout.Separator)))
		}
		checkPathsAgree(t, layout, texts...)
	})
}

func FuzzParser(f *testing.F) {
	for choice := range uint8(36) {
		l := layoutOf(choice)
		fields := []string{"0.00012345678901234567", "1.5", "", "12.125", "", "999999999999", "", "3"}
		fields[l.Columns[timeColumn]], fields[l.Columns[cellColumn]] = "2013-11-01 00:00:00", "7"
		first := strings.Join(fields, string(l.Separator))
		if l.Mark == ',' {
			first = replace(first, ".", ",")
		}
		f.Add(choice, first, replace(first, "2013-11-01 00:00:00", "1.3832604E12"))
	}
	f.Fuzz(func(t *testing.T, choice uint8, first, second string) {
		checkPathsAgree(t, layoutOf(choice), first, second, first)
	})
}

// FuzzAmount checks values against strconv, wherever both take them.
func FuzzAmount(f *testing.F) {
	for _, seed := range []string{"0.5", "1.25e-7", "+12E3", "1,234.5", "-0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		a, err := parseAmount(text, '.')
		if err != nil || isMissing(text) {
			return
		}
		value, err := strconv.ParseFloat(replace(text, ",", "", " ", "", "'", "", "\u00a0", "", "\u202f", ""), 64)
		require.NoError(t, err)
		require.InDelta(t, value, a.Sum().Float(), 2e-26+value*1e-15)
	})
}

func BenchmarkParser(b *testing.B) {
	text := Synthetic(1)
	for name, text := range map[string]string{
		"Kaggle":   string(text),
		"original": strings.Repeat("1\t1383260400000\t39\t0.14186425470242922\t0.1567870050390246\t\t\t11.028366381681026\n"+original, 1000),
		"spaces":   replace(string(text), ",", ", "),
	} {
		lines := linesOf(b, []byte(text))
		b.Run(name, func(b *testing.B) {
			p := NewParser(nil, rome)
			var row Row
			for i := 0; b.Loop(); i++ {
				if i == len(lines) {
					i = 0
				}
				if err := p.Parse(&lines[i], &row); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
