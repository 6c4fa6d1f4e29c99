package sim

import (
	"strconv"
	"time"

	"github.com/gale-stream/gale/internal/base/yamlfile"
)

// Checker gathers the first few mistakes of a scenario, each with its line.
type Checker struct{ yamlfile.Mistakes }

// Require notes a mistake at a place in the file, unless ok. It returns ok.
func (c *Checker) Require(ok bool, at yamlfile.Value, format string, args ...any) bool {
	if !ok {
		c.Add(at, format, args...)
	}
	return ok
}

// Mapping is a file, or a value in it that has keys.
type Mapping interface {
	Key(name string) yamlfile.Value
}

// Within checks the range of the value of a key.
func Within[N int | float64 | time.Duration](c *Checker, in Mapping, key string, value, least, most N) bool {
	if value >= least && value <= most {
		return true
	}
	given := plain(value)
	if value == 0 && !in.Key(key).Present() {
		given = "missing"
	}
	return c.Require(false, in.Key(key), "%s is %s; choose from %s to %s", key, given, plain(least), plain(most))
}

func plain[N int | float64 | time.Duration](n N) string {
	if d, ok := any(n).(time.Duration); ok {
		return d.String()
	}
	return strconv.FormatFloat(float64(n), 'g', 12, 64)
}

// Default sets a field whose key the file does not have.
func Default[T any](in Mapping, key string, field *T, value T) {
	if !in.Key(key).Present() {
		*field = value
	}
}
