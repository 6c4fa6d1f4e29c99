package topology

import (
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine/table"
	"github.com/gale-stream/gale/internal/spec"
)

// AddTable keeps a stream as a map, which every task of a bolt with the option [Reads] can read. For each tuple, row
// returns a key and its new value. If keep is false, the key is deleted instead. If row panics, the tuple fails and
// the table is unchanged. The value must not be changed afterwards.
//
// The rows are the keyed state of a component with one task, so they are checkpointed once, and are found by the
// table's name when you replace the topology. Each worker with a reader holds a copy in memory. A tuple is finished
// when all copies have its change.
//
// A reader's results rest on all roots so far of the table's spouts, and a missed one lowers their level.
func AddTable[T any, K comparable, V any](
	b *Builder, name string, changes Stream[T], row func(T) (key K, value V, keep bool), opts ...TableOption,
) bolt.Table[K, V] {
	n := b.add(name, spec.Bolt)
	n.Calls = spec.Calls{HangAfter: defaultHangAfter, Length: time.Microsecond, Stateful: true, Table: new(spec.Table)}
	n.Needs.Movable = true
	for _, o := range opts {
		o.applyToTable(&n.Component)
	}
	n.Inputs, n.inputs = b.connect(changes.Global().feeds, name)
	if row == nil {
		b.fault(NilFunction, name, "the function that makes its rows is nil", "give a function")
	}
	types, err := table.For[K, V]()
	if err != nil {
		b.fault(InvalidType, name, "its rows would not survive a checkpoint", err.Error())
		return bolt.Table[K, V](name)
	}
	n.part = &table.Part[T, K, V]{Types: types, Row: row}
	n.changes = *addStream[table.Change[K, V]](b, n, spec.MainOutput).wiring
	return bolt.Table[K, V](name)
}

// TableOption configures a table. Each [Option] is one, but a table's parallelism is always 1.
type TableOption interface{ applyToTable(*spec.Component) }

// LoadFirst loads a table before other input flows. The spouts upstream of its readers read nothing, and ports take no
// requests, until each of the table's spouts has ended or has caught up with its source, and all workers have the rows.
// A spout has caught up once it has reported a lag of 0 for each partition, with spout.Call.Lag.
//
// After a restart from a checkpoint that holds the loaded table, they do not wait again.
func LoadFirst() TableOption {
	return option(func(c *spec.Component) { c.Calls.Table.LoadFirst = true })
}

// Reads lets a bolt or sink read a table. Give it once for each table.
func Reads[K comparable, V any](t bolt.Table[K, V]) BoltOption {
	return option(func(c *spec.Component) {
		c.Inputs = append(c.Inputs, spec.Input{From: spec.Qualify(c.Application, string(t)), Grouping: spec.Replicate})
	})
}

// connectTables adds the inputs that [Reads] has declared to a bolt's others. A bolt in a branch sends its gate no
// markers, so the outermost gate reads the tables too, and passes their levels on.
func (b *Builder) connectTables(reader *node, tables []spec.Input) {
	outermost := reader
	for outermost.Within.Gate != "" {
		outermost = b.node(outermost.Within.Gate)
	}
	for _, in := range tables {
		from := b.node(in.From)
		if from == nil || from.Calls.Table == nil {
			b.fault(InvalidWiring, reader.Name, fmt.Sprintf("it reads the table %.80q, but no table of that name was added before it", in.From),
				"give Reads what AddTable returned")
			continue
		}
		for _, n := range []*node{reader, outermost} {
			if !slices.Contains(n.Inputs, in) {
				n.Inputs, n.inputs = append(n.Inputs, in), append(n.inputs, from.changes)
			}
		}
	}
}

// node returns the latest component with a name, or nil.
func (b *Builder) node(name string) *node {
	for _, n := range slices.Backward(b.nodes) {
		if n.Name == name {
			return n
		}
	}
	return nil
}
