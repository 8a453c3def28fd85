package tensor

import (
	"math"
	"math/rand/v2"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/random"
)

// The priors of Bayes, in standard units. A slab's precision and the noise's are
// gamma with shape 1 and these rates. A component's chance of being in a view is uniform.
const (
	slabRate  = 1
	noiseRate = 1
	// spike is the precision that stands for a loading of exactly 0.
	spike = 1e16
)

func gamma(r *rand.Rand, shape, rate float64) float64 {
	return math.Exp(random.LogGamma(r, shape)) / rate
}

// stepGibbs draws everything once.
func (t *trainer) stepGibbs(iteration int) {
	burnIn := t.cfg.Iterations / 2
	if since := iteration - t.warmUp(); since%5 == 2 && iteration < burnIn*3/4 {
		t.untangle()
	}
	key := random.New(t.cfg.Seed, "draws").At(int64(iteration))
	r, unit := key.At(0).Rand(), alike(t.cfg.Rank, 1)
	unit.draw, unit.key = true, key.At(1)
	t.solveScores(unit)
	moments, odds := t.scores.moments(t.workspace), t.drawOdds(r)
	for v, b := range t.blocks {
		last := b.largestMode()
		loadings, on, slabs := t.state.views[v].modes[last].values, t.on.Row(v), t.slabs.Row(v)
		t.sweepModes(v, moments, func(m int, e equations) regression {
			prior := unit
			if m == last {
				prior = independent(t.drawSwitches(v, loadings, e, odds, r))
			}
			prior.draw, prior.key = true, key.At(int64(2+v)).At(int64(m))
			return prior
		})
		scaleColumns(loadings, num.Convert[float64](on))
		_, squares := columnSums(loadings)
		for k, square := range squares {
			slabs[k] = float32(gamma(r, 1+float64(on[k])*float64(loadings.Rows)/2, slabRate+square/2))
		}
		t.noise.Values[v] = float32(gamma(r, 1+b.cells/2, noiseRate+t.leastErrors(v)/2))
	}
	if iteration > burnIn {
		t.average(1 / float32(iteration-burnIn))
	}
}

// drawOdds returns the log-odds of each component's chance of being in a view.
func (t *trainer) drawOdds(r *rand.Rand) []float64 {
	odds, _ := columnSums(t.on)
	for k, views := range odds {
		odds[k] = random.LogGamma(r, 1+views) - random.LogGamma(r, 1+float64(t.on.Rows)-views)
	}
	return odds
}

// drawSwitches draws whether each component is in view v, with its own loadings
// integrated out, and then those loadings. It returns their prior precisions.
func (t *trainer) drawSwitches(v int, loadings *data.Dense, e equations, odds []float64, r *rand.Rand) []float64 {
	noise, on := float64(t.noise.Values[v]), t.on.Row(v)
	precisions, column := make([]float64, len(on)), newConditional(t.workspace, loadings, e)
	for k := range on {
		slab, logOdds := float64(t.slabs.Row(v)[k]), odds[k]
		column.of(k)
		for level, square := range column.squares {
			precision, shift := slab+noise*square, noise*column.products[level]
			logOdds += (math.Log(slab/precision) + shift*shift/precision) / 2
		}
		if on[k], precisions[k] = 0, spike; r.Float64() < 1/(1+math.Exp(-logOdds)) {
			on[k], precisions[k] = 1, slab
		}
		column.set(k, func(level int) float64 {
			if on[k] == 0 {
				return 0
			}
			precision := slab + noise*column.squares[level]
			return noise*column.products[level]/precision + r.NormFloat64()/math.Sqrt(precision)
		})
	}
	return precisions
}

// conditional is the regression on one component, for each level of a mode, of what the others leave.
type conditional struct {
	w *workspace
	equations
	loadings *data.Dense
	// squares and products are Σ z² and Σ z·x for each level.
	squares, products []float64
	// For an unfolding, residuals parallel its entries, and columns is its design, transposed.
	residuals []float32
	columns   *data.Dense
}

func newConditional(w *workspace, loadings *data.Dense, e equations) *conditional {
	c := &conditional{w: w, equations: e, loadings: loadings, squares: make([]float64, loadings.Rows), products: make([]float64, loadings.Rows)}
	if e.unfolding != nil {
		c.residuals, c.columns = make([]float32, len(e.x.Values)), e.design.values.Transposed()
		c.eachLevel(func(level int, index []uint32, residuals []float32) {
			_, values := e.x.Row(level)
			for i, j := range index {
				residuals[i] = values[i] - float32(dot(loadings.Row(level), e.design.values.Row(int(j))))
			}
		})
	}
	return c
}

func (c *conditional) eachLevel(visit func(level int, index []uint32, residuals []float32)) {
	c.w.ranges(c.loadings.Rows, len(c.residuals)/c.loadings.Rows+1, func(lo, hi int) {
		for level := lo; level < hi; level++ {
			index, _ := c.x.Row(level)
			visit(level, index, c.residuals[c.x.Offsets[level]:][:len(index)])
		}
	})
}

// of fills squares and products for component k.
func (c *conditional) of(k int) {
	if n := c.loadings.Cols; c.unfolding == nil {
		for level := range c.products {
			product := float64(c.equations.products.Row(level)[k])
			for j, v := range c.loadings.Row(level) {
				if j != k {
					product -= c.gram[k*n+j] * float64(v)
				}
			}
			c.squares[level], c.products[level] = c.gram[k*n+k], product
		}
		return
	}
	column := c.columns.Row(k)
	c.eachLevel(func(level int, index []uint32, residuals []float32) {
		var square, product float64
		for i, j := range index {
			z := float64(column[j])
			square, product = square+z*z, product+z*float64(residuals[i])
		}
		c.squares[level], c.products[level] = square, product+square*float64(c.loadings.Row(level)[k])
	})
}

// set changes component k's loadings, in the order of the levels.
func (c *conditional) set(k int, value func(level int) float64) {
	changes := make([]float32, c.loadings.Rows)
	for level := range changes {
		to, next := &c.loadings.Row(level)[k], float32(value(level))
		changes[level], *to = next-*to, next
	}
	if c.unfolding == nil {
		return
	}
	column := c.columns.Row(k)
	c.eachLevel(func(level int, index []uint32, residuals []float32) {
		for i := 0; changes[level] != 0 && i < len(index); i++ {
			residuals[i] -= changes[level] * column[index[i]]
		}
	})
}

// average moves the mean of the draws that fraction of the way to this one. Scale
// wanders between the modes, so it is first gathered in one. A component whose switch
// is on while another mode holds it near 0 counts as off.
func (t *trainer) average(fraction float32) {
	drawn := t.state
	defer func() { t.state = drawn }()
	t.state = t.newState()
	t.copyFrom(drawn)
	t.balance()
	t.dropFaint(false)
	from := t.arrays()
	for i, mean := range t.best.arrays() {
		for j, v := range from[i].Values {
			mean.Values[j] += fraction * (v - mean.Values[j])
		}
	}
}
