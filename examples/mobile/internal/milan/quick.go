package milan

import "strings"

// quick parses a row of plain digits and a familiar time, in one pass. It reports false for any
// other row, good or bad, and otherwise agrees with general.
func (p *Parser) quick(text string, row *Row) bool {
	separator, mark := p.layout.Separator, p.layout.Mark
	if mark == separator { // the decimals of such a file are in quotes
		mark = 0
	}
	row.Amounts = [Activities]Amount{}
	i := 0
	for _, c := range p.order {
		if i > len(text) {
			return false
		}
		switch c {
		case timeColumn:
			i = p.quickStamp(text, i)
			row.Day = p.lastDay
		case cellColumn:
			id, end := quickDigits(text, i, 0)
			if end == i || end-i > 19 {
				return false
			}
			row.Cell, i = Cell(id), end
		case ignored:
			for i < len(text) && text[i] != separator && text[i] != '"' {
				i++
			}
		default:
			if i < len(text) && text[i] != separator {
				var a Amount
				a, i = quickAmount(text, i, mark)
				row.Amounts[c.activity()] = row.Amounts[c.activity()].plus(a)
			}
		}
		if i < 0 || i < len(text) && text[i] != separator {
			return false
		}
		i++
	}
	return i > len(text)
}

// quickStamp makes the stamp at text[i] the last one, and returns its end, or -1 if it is new.
func (p *Parser) quickStamp(text string, i int) int {
	if p.last != "" && strings.HasPrefix(text[i:], p.last) {
		return i + len(p.last)
	}
	stamp, _, _ := cut(text[i:], p.layout.Separator)
	day, known := p.days[stamp]
	if !known {
		return -1
	}
	p.last, p.lastDay = stamp, day
	return i + len(stamp)
}

// quickAmount returns the value at text[i] and its end, which is -1 if it has too many digits.
func quickAmount(text string, i int, mark byte) (Amount, int) {
	n, end := quickDigits(text, i, 0)
	whole, decimals := end-i, 0
	if end < len(text) && text[end] == mark && mark != 0 {
		start := end + 1
		for end = start; n == 0 && end < len(text) && text[end] == '0'; {
			end++
		}
		if n == 0 {
			i = end - 1 // leading zeros cannot overflow n
		}
		n, end = quickDigits(text, end, n)
		decimals = end - start
	}
	if whole == 0 || whole > wholeDigits || decimals > places || end-i > 20 {
		return Amount{}, -1
	}
	return powers[places-decimals].times(n), end
}

// quickDigits appends the digits at text[i] to n, which wraps after 19 of them, and returns their end.
func quickDigits(text string, i int, n uint64) (uint64, int) {
	for ; i < len(text) && isDigit(text[i]); i++ {
		n = n*10 + uint64(text[i]-'0')
	}
	return n, i
}
