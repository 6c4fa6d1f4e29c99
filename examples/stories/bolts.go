package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"image/color"
	"image/png"
	"io"
	"slices"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// feeds announces the pages. Feed f has those whose number leaves f when divided by feedCount.
type feeds struct {
	pages int64
	// next holds the item that each of the task's feeds has come to.
	next map[int64]int64
}

var (
	_ spout.Opener  = (*feeds)(nil)
	_ spout.Resumer = (*feeds)(nil)
)

const feedCount = 8

func feedName(f int64) string { return fmt.Sprint("feed-", f) }

func (j *job) newFeeds() *feeds { return &feeds{pages: int64(j.pages), next: map[int64]int64{}} }

func (s *feeds) Open(_ context.Context, t spout.Task) error {
	for f := t.Index; f < feedCount; f += t.Count {
		s.next[int64(f)] = 0
	}
	return nil
}

func (s *feeds) Resume(_ context.Context, from spout.Positions) error {
	for f := range s.next {
		s.next[f] = from[feedName(f)]
	}
	return nil
}

func (s *feeds) Next(c *spout.Call[string]) error {
	end := io.EOF
	for f, item := range s.next {
		if page := item*feedCount + f; page < s.pages {
			c.EmitAt(fmt.Sprint("/page/", page), spout.Position{Partition: feedName(f), Offset: item}, spout.Timing{})
			s.next[f], end = item+1, nil
		}
	}
	return end
}

// paced is the part of each bolt that emulates its class.
type paced struct {
	*job
	least pace
}

var _ bolt.Opener = (*paced)(nil)

func (p *paced) Open(_ context.Context, t bolt.Task) error {
	p.least = p.pace(t)
	return nil
}

// visitor is a bolt that fetches from the site.
type visitor struct {
	paced
	site
}

func (v *visitor) Open(ctx context.Context, t bolt.Task) error {
	return cmp.Or(v.paced.Open(ctx, t), v.open(v.transport))
}

type downloader struct{ visitor }

func (j *job) newDownloader() *downloader { return &downloader{visitor{paced: paced{job: j}}} }

func (d *downloader) Execute(c *bolt.Call[[]byte], path string) error {
	defer d.least.hold(time.Now())
	page, err := d.get(c.Context(), path)
	c.Emit(page)
	return err
}

// analyser emits a page's title, and on its other outputs the keywords and the images' paths.
type analyser struct{ paced }

const (
	keywords bolt.Output[string] = "keywords"
	images   bolt.Output[string] = "images"
)

func (j *job) newAnalyser() *analyser { return &analyser{paced{job: j}} }

func (a *analyser) Execute(c *bolt.Call[string], html []byte) error {
	defer a.least.hold(time.Now())
	var page struct {
		Title  string   `xml:"head>title"`
		Words  []string `xml:"body>p>em"`
		Images []struct {
			Path string `xml:"src,attr"`
		} `xml:"body>img"`
	}
	if err := xml.Unmarshal(html, &page); err != nil {
		return err
	}
	c.Emit(page.Title)
	for _, word := range page.Words {
		keywords.Emit(c, word)
	}
	for _, image := range page.Images {
		images.Emit(c, image.Path)
	}
	return nil
}

// extractor describes an image by its commonest colour and its shape.
type extractor struct{ visitor }

func (j *job) newExtractor() *extractor { return &extractor{visitor{paced: paced{job: j}}} }

func (e *extractor) Execute(c *bolt.Call[string], path string) error {
	defer e.least.hold(time.Now())
	data, err := e.get(c.Context(), path)
	if err != nil {
		return err
	}
	picture, err := png.Decode(bytes.NewReader(data))
	if err != nil {
		return err
	}
	size, pixels := picture.Bounds().Size(), map[color.Color]int{}
	for i := range size.X * size.Y {
		pixels[color.RGBAModel.Convert(picture.At(i%size.X, i/size.X))]++
	}
	shape := "portrait"
	if size.X > size.Y {
		shape = "landscape"
	}
	c.Emit(slices.MaxFunc(inkNames, func(a, b string) int { return pixels[inks[a]] - pixels[inks[b]] }) + " " + shape)
	return nil
}

// list is a ranker's result.
type list struct {
	Name    string
	Entries []entry
}

type entry struct {
	Text  string `json:"text"`
	Count int    `json:"count"`
}

// ranker counts texts in keyed state, which moves with it, and sends the commonest at the end.
type ranker struct {
	paced
	name   string
	counts *bolt.State[string, int]
	lists  topology.Outbox[list]
}

func (j *job) addRanker(b *topology.Builder, name string, texts topology.Stream[string], lists topology.Outbox[list]) {
	topology.AddStateful(b, name, texts.Global(), func(counts *bolt.State[string, int]) *ranker {
		return &ranker{paced{job: j}, name, counts, lists}
	}, topology.Movable())
}

func (r *ranker) Execute(_ *bolt.SinkCall, text string) error {
	defer r.least.hold(time.Now())
	r.counts.Set(text, r.counts.Get(text)+1)
	return nil
}

func (r *ranker) EndEpoch(c *bolt.SinkCall, e bolt.Epoch) error {
	if !e.Last || e.Resumes || r.counts.Len() == 0 { // a move's drain is not the end
		return nil
	}
	var all []entry
	for text, count := range r.counts.All() {
		all = append(all, entry{text, count})
	}
	slices.SortFunc(all, func(a, b entry) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Text, b.Text)) })
	return r.lists.Send(c.Context(), list{r.name, all[:min(r.top, len(all))]})
}
