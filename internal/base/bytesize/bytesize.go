// Package bytesize reads and writes amounts of memory as people do.
package bytesize

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Size is a number of bytes. It is a flag's value, and a value in a YAML file.
type Size int64

// Max is the largest size that is read. Sums over all tasks stay far from overflow.
const Max Size = 64 << 40

const prefixes = "KMGT"

var pattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?(?:([KMGT])(I?)B?|B)$`)

// Set reads a number with its unit: 512MiB, 1.5 GB, 4Gi, 8g. Only a unit such as GB is decimal.
func (s *Size) Set(text string) error {
	upper := strings.ToUpper(strings.TrimSpace(text))
	parts := pattern.FindStringSubmatch(upper)
	if upper == "0" {
		*s = 0
		return nil
	} else if parts == nil {
		return fmt.Errorf("%.40q is not an amount of memory with its unit, such as 512MiB or 4GiB", text)
	}
	bytes, _ := strconv.ParseFloat(parts[1], 64) // too many digits give infinity
	if parts[2] != "" {
		base := 1024.0
		if parts[3] == "" && strings.HasSuffix(upper, "B") {
			base = 1000
		}
		bytes *= math.Pow(base, float64(1+strings.Index(prefixes, parts[2])))
	}
	if bytes > float64(Max) {
		return fmt.Errorf("%.40q is more than the limit of %v", text, Max)
	}
	*s = Size(bytes)
	return nil
}

// UnmarshalText is [Size.Set].
func (s *Size) UnmarshalText(text []byte) error { return s.Set(string(text)) }

// Type names the value in a command's help.
func (*Size) Type() string { return "size" }

func (s Size) String() string {
	amount, unit := float64(s), "B"
	for i := 0; i < len(prefixes) && amount >= 1024; i++ {
		amount, unit = amount/1024, prefixes[i:i+1]+"iB"
	}
	return strconv.FormatFloat(math.Round(amount*100)/100, 'f', -1, 64) + " " + unit
}
