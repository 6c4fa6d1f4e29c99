package sqlsink

import (
	"database/sql/driver"
	"errors"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

var (
	// numeral is text that a database takes for a number. Its group is the exponent.
	numeral = regexp.MustCompile(`^[\s\v]*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?(\d+))?[\s\v]*$`)
	// plainNumeral is how a database writes a number out.
	plainNumeral = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)

	errRounds   = errors.New("would round the number")
	errRespells = errors.New("would turn the text into a number that is written differently")
)

// decimal is a number with finitely many digits. It is never changed.
type decimal struct{ *big.Rat }

func (d decimal) String() string {
	digits, _ := d.FloatPrec()
	return d.FloatString(digits)
}

func (d decimal) Value() (driver.Value, error) { return d.String(), nil }

// parseDecimal takes a numeral.
func parseDecimal(s string) decimal {
	r, _ := new(big.Rat).SetString(strings.TrimSpace(s))
	return decimal{r}
}

// shortest returns the number that a finite float of some bits is printed as.
func shortest(f float64, bits int) decimal {
	return parseDecimal(strconv.FormatFloat(f, 'e', -1, bits))
}

func parseFloat(s string) float64 {
	f, _ := strconv.ParseFloat(s, 64)
	return f
}

func finite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

// asFloat returns the float of some bits that is printed as d, if there is one.
func (d decimal) asFloat(bits int) (float64, bool) {
	f, err := strconv.ParseFloat(d.String(), bits)
	return f, err == nil && shortest(f, bits).Cmp(d.Rat) == 0
}

func (d decimal) asInt() (int64, bool) { return d.Num().Int64(), d.IsInt() && d.Num().IsInt64() }

// truncated returns d without the digits beyond a scale, which may be negative.
func (d decimal) truncated(scale int) decimal {
	unit := parseDecimal("1e" + strconv.Itoa(-scale)).Rat
	units := new(big.Rat).Quo(d.Rat, unit)
	units.SetInt(new(big.Int).Quo(units.Num(), units.Denom()))
	return decimal{units.Mul(units, unit)}
}

// fitNumber is fit for a numeric column. What is no number is left to the database.
func (c columnType) fitNumber(v any, k kind) (any, error) {
	switch n := v.(type) {
	case int64:
		if c.is(whole, sqliteNumber, sqliteDecimal) {
			return v, nil
		}
		return c.exactly(decimal{big.NewRat(n, 1)})
	case float64:
		switch {
		case c.is(whole) && !finite(n):
			return nil, errRounds
		case c.is(double, sqliteNumber, sqliteDecimal, sqliteReal), !finite(n):
			return v, nil
		}
		return c.exactly(shortest(n, 64))
	case string:
		return v, c.checkNumeral(n, k)
	}
	return v, nil
}

// checkNumeral lets a [Value] spell a decimal in any way, and asks of other text that it reads back the same.
func (c columnType) checkNumeral(s string, k kind) error {
	read, _, cut := strings.Cut(s, "\x00") // SQLite looks no further
	parts := numeral.FindStringSubmatch(read)
	switch {
	case parts == nil:
		return nil
	case cut, (k == text || c.is(sqliteNumber)) && !plainNumeral.MatchString(s), c.is(sqliteNumber) && parseDecimal(s).String() != s:
		return errRespells
	case len(parts[1]) > 4:
		return errRounds
	}
	_, err := c.exactly(parseDecimal(s))
	return err
}

// exactly returns a number in the form that the column keeps.
func (c columnType) exactly(d decimal) (v any, err error) {
	fits := true
	switch c.family {
	case whole:
		v, fits = d.asInt()
	case single:
		v, fits = d.asFloat(32)
	case double, sqliteReal:
		v, fits = d.asFloat(64)
	case sqliteNumber, sqliteDecimal:
		if v, fits = d.asInt(); !fits {
			v, fits = d.asFloat(64)
		}
	case fixedPoint:
		v, fits = d, d.truncated(c.scale).Cmp(d.Rat) == 0
	default:
		v = d
	}
	if !fits {
		return nil, errRounds
	}
	return v, nil
}

// floor returns a level that the column will not round up.
func (c columnType) floor(level float64) float64 {
	switch {
	case level == 1:
	case c.is(whole, fixedPoint):
		level, _ = shortest(level, 64).truncated(c.scale).Float64()
	case c.is(single) && float64(float32(level)) > level:
		level = float64(math.Nextafter32(float32(level), 0))
	}
	return level
}

// add returns the sum of two values of a column.
func add(a, b any) (any, error) {
	switch a := a.(type) {
	case int64:
		if sum := a + b.(int64); (sum > a) == (b.(int64) > 0) {
			return sum, nil
		}
	case float64:
		if sum := a + b.(float64); finite(sum) {
			return sum, nil
		}
	case decimal:
		return decimal{new(big.Rat).Add(a.Rat, b.(decimal).Rat)}, nil
	}
	return nil, errOverflow
}
