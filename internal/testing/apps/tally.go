package apps

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/topology"
)

const keys = 1000

type count struct{ Key, N int }

// Tally is a topology with keyed state. It counts the numbers from 0 on by their remainder, and writes
// the counts to a file when it is killed.
//
//	numbers ── count ── file
func Tally(on Process) gale.App {
	var out, epochs, name, notes string
	var movable bool
	return gale.App{
		Name: "tally",
		Flags: func(f *flag.FlagSet) {
			f.StringVar(&out, "out", "", "write the counts to this `file`")
			f.StringVar(&epochs, "epochs", "", "append the key of each epoch of the sink to this `file`")
			f.StringVar(&name, "counter", "count", "give the counter this `name`")
			f.StringVar(&notes, "notes", "", "also keep a struct for each key, which is `short` or long")
			f.BoolVar(&movable, "movable", false, "let nimbus move it")
		},
		Build: func(b *topology.Builder, _ []string) error {
			b.Set(topology.EpochLength(200 * time.Millisecond))
			var declared []topology.BoltOption
			if movable {
				declared = append(declared, topology.Movable())
			}
			in := topology.AddSpout(b, "numbers", func() *sequence { return &sequence{batch: 70, pause: 10 * time.Millisecond} })
			counts := topology.AddStateful(b, name, topology.ByKey(in, keyOf),
				func(s *bolt.State[int, int]) counter { return counter{s} }, append(declared, topology.Parallelism(2))...)
			topology.AddSink(b, "file", counts.Global(), func() *file { return &file{process: on, path: out, epochs: epochs} }, append(declared, topology.Shadowed())...)
			switch notes {
			case "short":
				addNotes[struct{ Kept int }](b, in)
			case "long":
				addNotes[struct{ Kept, Added int }](b, in)
			}
			return nil
		},
	}
}

func addNotes[V any](b *topology.Builder, in topology.Stream[int]) {
	topology.AddStateful(b, "notes", topology.ByKey(in, keyOf), func(s *bolt.State[int, V]) bolt.Func[int, bolt.None] {
		return func(_ *bolt.SinkCall, n int) error {
			s.Set(keyOf(n), s.Get(keyOf(n)))
			return nil
		}
	})
}

func keyOf(n int) int { return n % keys }

type counter struct{ counts *bolt.State[int, int] }

var (
	_ bolt.Bolt[int, count]  = counter{}
	_ bolt.EpochEnder[count] = counter{}
)

func (b counter) Execute(_ *bolt.Call[count], n int) error {
	b.counts.Set(keyOf(n), b.counts.Get(keyOf(n))+1)
	return nil
}

func (b counter) EndEpoch(c *bolt.Call[count], e bolt.Epoch) error {
	if c.Cumulative(); e.Last && !e.Resumes {
		for key, n := range b.counts.All() {
			c.Emit(count{key, n})
		}
	}
	return nil
}

type file struct {
	process      Process
	path, epochs string
	counts       [keys]int
}

var _ bolt.Sink[count] = (*file)(nil)

func (f *file) Execute(_ *bolt.SinkCall, c count) error {
	f.counts[c.Key] += c.N
	return nil
}

func (f *file) EndEpoch(_ *bolt.SinkCall, e bolt.Epoch) error {
	if err := f.note(e); err != nil || !e.Last || e.Resumes {
		return err
	}
	data, err := json.Marshal(f.counts)
	if err = cmp.Or(err, f.process.Proceed()); err != nil {
		return err
	}
	return os.WriteFile(f.path, data, 0o600)
}

func (f *file) note(e bolt.Epoch) error {
	if f.epochs == "" {
		return nil
	}
	log, err := os.OpenFile(f.epochs, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		_, err = fmt.Fprintf(log, "%s/%d\n", e.Writer, e.Number)
		err = errors.Join(err, log.Close())
	}
	return err
}
