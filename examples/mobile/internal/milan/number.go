package milan

import (
	"errors"
	"math/bits"
	"strconv"
	"strings"
)

// These errors follow the name of a column and its value.
var (
	errNotNumber = errors.New("is not a number")
	errNegative  = errors.New("is negative")
	errInfinite  = errors.New("is infinite")
	errTooLarge  = errors.New("is too large")
	errNotWhole  = errors.New("is not a whole number")
	errAmbiguous = errors.New("is ambiguous: its mark may set off decimals or thousands")
	errOtherMark = errors.New("has another decimal mark than the rest of the file")
)

// number is a decimal number that is not negative, taken apart.
type number struct {
	whole, fraction string // digits
	exponent        int
	scientific      bool
	// mark is the decimal mark, '.' or ',', that the spelling implies. It is 0 if there is none.
	mark byte
	// ambiguous is set for the likes of 1.234, in which mark might set off thousands instead.
	ambiguous bool
}

// scanNumber reads digits with an optional sign, groups of thousands, fraction and exponent.
func scanNumber(s string) (n number, err error) {
	s, negative := strings.CutPrefix(s, "-")
	if !negative {
		s = strings.TrimPrefix(s, "+")
	}
	if strings.EqualFold(s, "inf") || strings.EqualFold(s, "infinity") {
		return n, errInfinite
	}
	if i := strings.IndexAny(s, "eE"); i >= 0 {
		exponent, err := strconv.ParseInt(s[i+1:], 10, 16)
		if err != nil {
			return n, errNotNumber
		}
		s, n.exponent, n.scientific = s[:i], int(exponent), true
	}
	n.whole = s
	if i := strings.LastIndexAny(s, ".,"); i >= 0 {
		if strings.IndexByte(s, s[i]) == i {
			n.whole, n.mark, n.fraction = s[:i], s[i], s[i+1:]
			n.ambiguous = !n.scientific && len(n.fraction) == 3 && isFirstGroup(n.whole)
		} else { // a mark that repeats sets off thousands, so the decimal mark is the other
			n.mark = '.' + ',' - s[i]
		}
	}
	if !allDigits(n.whole) {
		n.whole = ungroup(n.whole)
	}
	switch {
	case !allDigits(n.whole) || !allDigits(n.fraction) || len(n.whole)+len(n.fraction) == 0:
		return n, errNotNumber
	case negative && strings.Trim(n.whole+n.fraction, "0") != "":
		return n, errNegative
	}
	return n, nil
}

func isFirstGroup(s string) bool { return len(s) >= 1 && len(s) <= 3 && s[0] != '0' && allDigits(s) }

// ungroup returns the digits of a number in groups of three, and anything else as it is.
func ungroup(s string) string {
	first := leadingDigits(s)
	if !isFirstGroup(s[:first]) {
		return s
	}
	for _, gap := range [...]string{",", ".", " ", "'", "\u00a0", "\u202f"} {
		rest := s[first:]
		for strings.HasPrefix(rest, gap) && leadingDigits(rest[len(gap):]) == 3 {
			rest = rest[len(gap)+3:]
		}
		if rest == "" {
			return strings.ReplaceAll(s, gap, "")
		}
	}
	return s
}

// check returns an error unless n has one meaning in a file with that decimal mark.
func (n number) check(mark byte) error {
	switch {
	case n.mark == 0 || n.mark == mark:
		return nil
	case n.ambiguous:
		return errAmbiguous
	case mark != 0:
		return errOtherMark
	}
	return nil
}

// digits yields each digit that is not zero, after the power of ten that it counts.
func (n number) digits(yield func(power int, digit uint64) bool) {
	power := len(n.whole) + n.exponent
	for _, part := range [...]string{n.whole, n.fraction} {
		for i := range len(part) {
			power--
			if part[i] != '0' && !yield(power, uint64(part[i]-'0')) {
				return
			}
		}
	}
}

// truncate returns n's whole part, with errNotWhole if there is more to it.
func (n number) truncate() (whole uint64, err error) {
	for power, digit := range n.digits {
		if power < 0 {
			return whole, errNotWhole
		}
		if power > 19 {
			return 0, errTooLarge
		}
		next := powers[power].times(digit)
		var carry uint64
		if whole, carry = bits.Add64(whole, next.Lo, 0); next.Hi+carry > 0 {
			return 0, errTooLarge
		}
	}
	return whole, nil
}

// parseCell reads a cell's id, which may be spelled like any whole number.
func parseCell(s string, mark byte) (Cell, error) {
	n, err := scanNumber(s)
	if err != nil {
		return 0, err
	}
	if n.ambiguous && mark != 0 && n.mark != mark { // ids have no decimals, so these are thousands
		n = number{whole: n.whole + n.fraction}
	}
	if n.ambiguous && mark == 0 {
		return 0, errAmbiguous
	}
	id, err := n.truncate()
	return Cell(id), err
}

// parseAmount reads a value of a file with that decimal mark. What lies beyond an Amount's last
// place is rounded up, so that a little traffic never becomes none.
func parseAmount(s string, mark byte) (a Amount, err error) {
	if isMissing(s) {
		return a, nil
	}
	n, err := scanNumber(s)
	if err != nil {
		return a, err
	}
	for power, digit := range n.digits {
		if power >= wholeDigits {
			return a, errTooLarge
		}
		if power < -places {
			a = a.plus(powers[0])
			break
		}
		a = a.plus(powers[places+power].times(digit))
	}
	return a, n.check(mark)
}

// isMissing reports whether s is how some program writes that there is no value.
func isMissing(s string) bool {
	if s == "" || isDigit(s[0]) {
		return s == ""
	}
	for _, word := range [...]string{"NaN", "NA", "N/A", "#N/A", "<NA>", "null", "None", `\N`, "-"} {
		if strings.EqualFold(s, word) {
			return true
		}
	}
	return false
}
