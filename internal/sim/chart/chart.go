// Package chart draws line charts as SVG, alone or in a page.
package chart

import (
	_ "embed" // for the templates
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Figure is some panels, one above the other, that share their x values.
type Figure struct {
	Title, XTitle string
	// X has at least one value. If Labels is set, it names each in place of a scale.
	X      []float64
	Labels []string
	Panels []Panel
}

// Panel is a chart whose y axis starts at zero.
type Panel struct {
	Title  string
	Series []Series
}

// Series has a value for each x.
type Series struct {
	Name string
	Y    []float64
}

//go:embed chart.tmpl
var source string

var templates = template.Must(template.New("").Parse(source))

// SVG writes the figure as an SVG document.
func (f *Figure) SVG(w io.Writer) error { return templates.ExecuteTemplate(w, "svg", f.draw("")) }

// HTML writes a page that needs no other file, with the figure above a text.
func (f *Figure) HTML(w io.Writer, text string) error {
	return templates.ExecuteTemplate(w, "html", f.draw(text))
}

// The plot of a panel, in the template's units, and the distance from one panel to the next.
const plotWidth, plotHeight, pitch = 660, 170, 250

// colours can be told apart with any kind of colour blindness (Okabe and Ito).
var colours = []string{"#0072b2", "#d55e00", "#009e73", "#cc79a7"}

type drawing struct {
	*Figure
	Text   string
	Height int
	Ticks  []tick
	Plots  []plot
}

type tick struct {
	At    int
	Label string
}

type plot struct {
	Title string
	Top   int
	Ticks []tick
	Lines []stroke
}

type stroke struct {
	Name, Colour, Points string
	// Legend is where its name ends. Dotted marks each point.
	Legend int
	Dotted bool
}

func (f *Figure) draw(text string) drawing {
	d := drawing{Figure: f, Text: text, Height: 40 + pitch*len(f.Panels)}
	x := newScale(min(0, slices.Min(f.X)), slices.Max(f.X), plotWidth)
	d.Ticks = x.ticks()
	if f.Labels != nil {
		d.Ticks = nil
		for i, label := range f.Labels {
			d.Ticks = append(d.Ticks, tick{int(x.place(f.X[i])), label})
		}
	}
	for i, panel := range f.Panels {
		var highest float64
		for _, s := range panel.Series {
			highest = max(highest, slices.Max(s.Y))
		}
		y := newScale(0, highest, -plotHeight)
		p := plot{Title: panel.Title, Top: 70 + pitch*i + plotHeight, Ticks: y.ticks()}
		for j, s := range panel.Series {
			var points strings.Builder
			for k, value := range s.Y {
				fmt.Fprintf(&points, "%.1f,%.1f ", x.place(f.X[k]), y.place(value))
			}
			p.Lines = append(p.Lines, stroke{
				Name: s.Name, Colour: colours[j%len(colours)], Points: points.String(),
				Legend: plotWidth - 110*(len(panel.Series)-1-j), Dotted: len(s.Y) <= 20,
			})
		}
		d.Plots = append(d.Plots, p)
	}
	return d
}

// scale maps the values from first to last steps onto a length.
type scale struct {
	first, last  int
	step, length float64
}

// newScale covers a range in about five steps of 1, 2 or 5 times a power of ten.
func newScale(least, most, length float64) scale {
	if most <= least {
		most = least + 1
	}
	power := math.Pow(10, math.Floor(math.Log10((most-least)/5)))
	step := power
	for _, multiple := range []float64{2, 5, 10} {
		if 5*step < (most-least)*0.999 {
			step = multiple * power
		}
	}
	return scale{int(math.Floor(least / step)), int(math.Ceil(most/step - 1e-3)), step, length}
}

func (s scale) place(value float64) float64 {
	return s.length * (value/s.step - float64(s.first)) / float64(s.last-s.first)
}

func (s scale) ticks() (ticks []tick) {
	decimals := max(0, -int(math.Floor(math.Log10(s.step))))
	for i := s.first; i <= s.last; i++ {
		value := float64(i) * s.step
		ticks = append(ticks, tick{int(math.Round(s.place(value))), strconv.FormatFloat(value, 'f', decimals, 64)})
	}
	return ticks
}
