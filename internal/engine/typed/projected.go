package typed

import "github.com/gale-stream/gale/bolt"

// Projected returns the types of a bolt that is sent a Part of each tuple. execute returns what stands in for the
// Execute method of an instance.
func Projected[Part, Out any](whole Types, execute func(code any) bolt.Func[Part, Out]) Types {
	t := Of[Part, Out]()
	bindPart := t.Bind
	t.Bind = func(code any) Methods {
		m, part := whole.Bind(code), bindPart(execute(code))
		m.Execute, m.ExecuteAll = part.Execute, part.ExecuteAll
		return m
	}
	return t
}
