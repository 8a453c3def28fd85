package selection

import (
	"bytes"
	"fmt"
	"html"
	"io"
	"math"
	"slices"
)

// The sizes of one panel and its margins, in pixels.
const (
	panelWidth, panelHeight  = 360, 250
	left, right, top, bottom = 72, 24, 44, 42
	panelsAcross             = 3
	labelGap                 = 28 // the least room between two labels of sizes
)

// WriteSVG plots each measure against the size: a dot for each seed, a line
// through the means, and a ring on the elbow or else the best size.
func (r *Result) WriteSVG(w io.Writer) error {
	across := min(panelsAcross, max(len(r.Measures), 1))
	width, height := across*panelWidth, (len(r.Measures)+across-1)/across*panelHeight
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="11">`, width, height)
	fmt.Fprintf(&svg, "\n<title>%s: scores by size</title>\n"+`<rect width="100%%" height="100%%" fill="white"/>`+"\n", html.EscapeString(r.Model))
	for i, m := range r.Measures {
		fmt.Fprintf(&svg, `<g transform="translate(%d %d)">`+"\n", i%across*panelWidth, i/across*panelHeight)
		p := newPanel(&svg, r.Sizes, m)
		p.drawAxes()
		p.drawScores(r.Fits)
		svg.WriteString("</g>\n")
	}
	svg.WriteString("</svg>\n")
	_, err := svg.WriteTo(w)
	return err
}

// panel is the plot of one measure, whose axis runs from low to high in steps.
type panel struct {
	Measure
	svg             *bytes.Buffer
	sizes           []int
	low, high, step float64
}

func newPanel(svg *bytes.Buffer, sizes []int, m Measure) panel {
	values := slices.DeleteFunc(slices.Concat(m.Low, m.High), math.IsNaN)
	if len(values) == 0 {
		values = []float64{0}
	}
	low, high := slices.Min(values), slices.Max(values)
	if pad := max(math.Abs(high), 1e-9) * 1e-3; high-low < pad {
		low, high = low-pad, high+pad
	}
	// The step is 1, 2 or 5 times a power of ten, for at most about five steps.
	step := math.Pow(10, math.Floor(math.Log10((high-low)/5)))
	for _, factor := range []float64{2, 2.5, 2} {
		if (high-low)/step > 5 {
			step *= factor
		}
	}
	return panel{m, svg, sizes, math.Floor(low/step) * step, math.Ceil(high/step) * step, step}
}

func (p panel) x(size int) float64 {
	first, last, along := p.sizes[0], p.sizes[len(p.sizes)-1], 0.5
	if last > first {
		along = float64(size-first) / float64(last-first)
	}
	return left + 10 + along*(panelWidth-left-right-20)
}

func (p panel) y(value float64) float64 {
	return top + (p.high-value)/(p.high-p.low)*(panelHeight-top-bottom)
}

func (p panel) text(x, y float64, attributes, text string) {
	fmt.Fprintf(p.svg, `<text x="%.1f" y="%.1f" %s>%s</text>`+"\n", x, y, attributes, html.EscapeString(text))
}

func (p panel) circle(size int, value float64, attributes string) {
	if !math.IsNaN(value) {
		fmt.Fprintf(p.svg, `<circle cx="%.1f" cy="%.1f" %s/>`+"\n", p.x(size), p.y(value), attributes)
	}
}

func (p panel) drawAxes() {
	p.text(left, 18, `font-size="13" font-weight="bold"`, p.Name)
	for n := math.Round(p.low / p.step); n <= math.Round(p.high/p.step); n++ {
		value := n*p.step + 0 // adding 0 turns -0 into 0
		fmt.Fprintf(p.svg, `<path d="M%d %.1fH%d" stroke="#ddd"/>`+"\n", left, p.y(value), panelWidth-right)
		p.text(left-6, p.y(value)+4, `text-anchor="end" fill="#555"`, fmt.Sprintf("%.6g", value))
	}
	labelled := math.Inf(-1)
	for _, size := range p.sizes {
		if x := p.x(size); x-labelled >= labelGap {
			p.text(x, panelHeight-bottom+18, `text-anchor="middle" fill="#555"`, fmt.Sprint(size))
			labelled = x
		}
	}
	p.text((left+panelWidth-right)/2, panelHeight-8, `text-anchor="middle" fill="#555"`, "k")
}

func (p panel) drawScores(fits []Fit) {
	p.svg.WriteString(`<polyline fill="none" stroke="#1f5fa8" stroke-width="2" points="`)
	for i, mean := range p.Mean {
		if !math.IsNaN(mean) {
			fmt.Fprintf(p.svg, "%.1f,%.1f ", p.x(p.sizes[i]), p.y(mean))
		}
	}
	p.svg.WriteString("\"/>\n")
	for _, fit := range fits {
		p.circle(fit.Size, fit.Score(p.Name), `r="2.5" fill="#1f5fa8" fill-opacity="0.5"`)
	}
	better, mark, size := "higher", "best", p.Best
	if p.Minimize {
		better = "lower"
	}
	if p.Elbow != 0 {
		mark, size = "elbow", p.Elbow
	}
	if at := slices.Index(p.sizes, size); at >= 0 {
		p.circle(size, p.Mean[at], `r="7" fill="none" stroke="#c2410c" stroke-width="2"`)
		p.text(left, 32, `fill="#555"`, fmt.Sprintf("%s is better; %s at k = %d", better, mark, size))
	}
}
