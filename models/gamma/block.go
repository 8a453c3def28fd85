package gamma

import (
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
)

// width is the number of columns that are worked on together.
const width = 4

// lanes is a struct because the compiler keeps one in registers, and not an array.
type lanes struct{ a, b, c, d float64 }

func (l lanes) at(i int) float64 { return [width]float64{l.a, l.b, l.c, l.d}[i] }

// block is every row's rates in a few columns, small enough to stay in the cache.
type block struct {
	first, width int
	rates        []lanes
}

// eachBlock builds each block from the coefficients, lets change alter it, and writes it to out.
func (g *Regression) eachBlock(coefficients, out *data.Dense, change func(block)) {
	parallel.Ranges(len(g.scratch), out.Cols, width, func(worker, lo, hi int) {
		if g.scratch[worker] == nil {
			g.scratch[worker] = make([]lanes, out.Rows)
		}
		b := block{lo, hi - lo, g.scratch[worker]}
		for r := range b.rates {
			b.rates[r] = lanes{1, 1, 1, 1}
		}
		for term, groups := range g.terms {
			var logs [width]float64
			for lane, v := range coefficients.Row(term)[lo:hi] {
				logs[lane] = float64(v)
			}
			b.scale(groups, logs)
		}
		change(b)
		for r, rates := range b.rates {
			row := out.Values[r*out.Cols+lo : r*out.Cols+hi]
			for lane, v := range []float64{rates.a, rates.b, rates.c, rates.d}[:len(row)] {
				row[lane] = g.bound(float32(v))
			}
		}
	})
}

func (g *Regression) bound(v float32) float32 {
	if v > g.Most {
		return g.Most
	} else if v > g.Least {
		return v
	}
	return g.Least
}

// scale multiplies each group's rates by exp(its value × logs).
func (b block) scale(groups []group, logs [width]float64) {
	for _, group := range groups {
		x := group.value
		by := lanes{math.Exp(x * logs[0]), math.Exp(x * logs[1]), math.Exp(x * logs[2]), math.Exp(x * logs[3])}
		multiply(b.rates, group.rows, by)
	}
}

func multiply(rates []lanes, rows []int32, by lanes) {
	for _, r := range rows {
		v := &rates[r]
		*v = lanes{v.a * by.a, v.b * by.b, v.c * by.c, v.d * by.d}
	}
}

// sum adds up some rows' rates, each times its weight.
func (b block) sum(rows []int32, weights []float64) (sum lanes) {
	rates := b.rates[:len(weights)]
	for _, r := range rows {
		v, w := rates[r], weights[r]
		sum = lanes{sum.a + w*v.a, sum.b + w*v.b, sum.c + w*v.c, sum.d + w*v.d}
	}
	return sum
}
