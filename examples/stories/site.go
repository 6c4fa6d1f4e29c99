package main

import (
	"context"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// The site has so many stories, each of which appears on many pages. The first are the most popular.
const stories = 500

var (
	topics = strings.Fields(`election harbour drought festival railway museum budget orchestra glacier
		vaccine satellite harvest bridge library marathon volcano treaty wildfire telescope strike`)
	verbs = strings.Fields("delays revives divides surprises outlasts")
	inks  = map[string]color.RGBA{
		"red": {200, 40, 40, 255}, "green": {40, 160, 70, 255}, "blue": {40, 80, 200, 255},
		"yellow": {230, 200, 50, 255}, "grey": {128, 128, 128, 255}, "black": {20, 20, 20, 255},
	}
	inkNames = []string{"blue", "green", "grey", "red", "yellow", "black"}
)

// skewed returns a number below n, and a low one more often.
func skewed(r *rand.Rand, n int) int { return int(float64(n) * r.Float64() * r.Float64()) }

func servePage(w http.ResponseWriter, number uint64) {
	story := skewed(rand.New(rand.NewPCG(number, 1)), stories)
	r := rand.New(rand.NewPCG(uint64(story), 2))
	subject, object, other := topics[skewed(r, len(topics))], topics[skewed(r, len(topics))], topics[skewed(r, len(topics))]
	fmt.Fprintf(w, `<html><head><title>The %s %s the %s (no. %d)</title></head><body>
<p>News of the <em>%[1]s</em>, the <em>%[3]s</em> and the <em>%[5]s</em>.</p>
<img src="/image/%d"/><img src="/image/%d"/></body></html>`, subject, verbs[r.IntN(len(verbs))], object, story, other, 2*story, 2*story+1)
}

func serveImage(w http.ResponseWriter, number uint64) {
	r := rand.New(rand.NewPCG(number, 3))
	picture := image.NewPaletted(image.Rect(0, 0, 16+16*r.IntN(2), 24), color.Palette{inks[inkNames[skewed(r, len(inkNames))]], color.White})
	draw.Draw(picture, image.Rect(2, 2, 6, 6), image.White, image.Point{}, draw.Src)
	_ = (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(w, picture) // the client sees a short body
}

var routes = newRoutes()

func newRoutes() http.Handler {
	mux := http.NewServeMux()
	for pattern, serve := range map[string]func(http.ResponseWriter, uint64){"GET /page/{n}": servePage, "GET /image/{n}": serveImage} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if number, err := strconv.ParseUint(r.PathValue("n"), 10, 64); err == nil {
				serve(w, number)
			} else {
				http.NotFound(w, r)
			}
		})
	}
	return mux
}

// site serves the pages and images on loopback. They follow from their numbers, so each task can
// have a site of its own, wherever it runs.
type site struct {
	server *http.Server
	client *http.Client
	url    string
}

// open starts the server, unless it is given a transport to fetch through.
func (s *site) open(transport http.RoundTripper) error {
	if transport != nil {
		s.client, s.url = &http.Client{Transport: transport}, "http://site.invalid"
		return nil
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.server, s.url = &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}, "http://"+listener.Addr().String()
	s.client = &http.Client{Transport: new(http.Transport)}
	go s.server.Serve(listener) //nolint:errcheck // It ends with Close, or else requests fail.
	return nil
}

func (s *site) get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close() //nolint:errcheck // It was only read.
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}

// Close stops the server.
func (s *site) Close() error {
	if s.server == nil {
		return nil
	}
	s.client.CloseIdleConnections()
	return s.server.Close()
}
