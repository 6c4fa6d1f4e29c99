package worklog

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// MaxSecret is the most bytes in a secret.
const MaxSecret = 64 << 10

// Redactor returns a function that replaces the secrets in a text, also where Go has quoted them.
// It takes each line of a secret by itself, and leaves those that are too short to be told from
// ordinary text.
func Redactor(secrets []string) func(string) string {
	const shortest = 4
	var forms []string
	for _, secret := range secrets {
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) >= shortest {
				quoted := strconv.Quote(line)
				forms = append(forms, line, quoted[1:len(quoted)-1])
			}
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, form := range forms {
		pairs = append(pairs, form, "[secret]")
	}
	return strings.NewReplacer(pairs...).Replace
}
