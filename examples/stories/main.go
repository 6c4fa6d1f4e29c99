// Stories finds the commonest keywords, pictures and stories in news pages that it makes up, on
// four kinds of machine that it emulates. Gale learns which component is quick where, and moves them.
//
//	go run ./examples/stories
//
// Its manual is docs/placement.md.
package main

import (
	"flag"
	"net/http"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/topology"
)

const maxPages = 1_000_000_000

// job is one run of the program.
type job struct {
	pages, top int
	emulate    bool
	lists      map[string][]entry
	transport  http.RoundTripper // stands in for the site's server, in tests
}

func main() {
	j := &job{lists: map[string][]entry{}}
	gale.Main(gale.App{
		Name:    "stories",
		Summary: "Ranks the keywords, pictures and stories of generated news pages, on emulated kinds of machine.",
		Flags:   j.declare,
		Build:   j.build,
		Options: []gale.Option{gale.Classes(classes...), gale.Slots(2)},
		Print:   j.print,
	})
}

func (j *job) declare(flags *flag.FlagSet) {
	flags.IntVar(&j.pages, "pages", 4000, "read `N` pages")
	flags.IntVar(&j.top, "top", 5, "list the first `N` of each kind")
	flags.BoolVar(&j.emulate, "emulate", true, "slow each component down by its supervisor's class")
}

// build adds the topology. One page is one root.
//
//	                            ┌─ keywords
//	feeds ─ download ─ analyse ─┼─ stories
//	                            └─ features ─ pictures
func (j *job) build(b *topology.Builder, _ []string) error {
	if j.pages < 0 || j.pages > maxPages || j.top < 1 {
		return gale.Usagef("--pages must be from 0 to %d, and --top at least 1", maxPages)
	}
	b.Set(topology.Workers(len(classes)))
	two, movable := topology.Parallelism(2), topology.Movable()

	paths := topology.AddSpout(b, "feeds", j.newFeeds)
	pages := topology.AddBolt(b, "download", paths.Shuffle(), j.newDownloader, two, movable)
	titles := topology.AddBolt(b, "analyse", pages.Shuffle(), j.newAnalyser, two, movable)
	looks := topology.AddBolt(b, "features", topology.Output(titles, images).Shuffle(), j.newExtractor, two, movable)

	lists := topology.AddOutbox(b, "lists", func(l list) { j.lists[l.Name] = l.Entries })
	j.addRanker(b, "keywords", topology.Output(titles, keywords), lists)
	j.addRanker(b, "pictures", looks, lists)
	j.addRanker(b, "stories", titles, lists)
	return nil
}
