package tensor

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/kernels"
)

// largestMode is the one that is solved last, and whose loadings carry a view's scale.
func (b *block) largestMode() int { return slices.Index(b.Sizes(), slices.Max(b.Sizes())) }

// isScarce reports whether nearly all the block's cells are missing.
func (b *block) isScarce() bool { return !b.complete && b.cells < 0.02*float64(b.rows)*b.Cells() }

// equations are those for one mode's factor, given the others. A complete block has
// a Gram matrix and each level's product with it; any other has an unfolding and its design.
type equations struct {
	gram     []float64
	products *data.Dense
	*unfolding
	design design
}

// sweepModes solves for each of view v's modes in turn, under the regressions that
// choose returns, and records the view's squared error.
func (t *trainer) sweepModes(v int, scoreMoments []float64, choose func(m int, e equations) regression) {
	b, p := t.blocks[v], t.state.views[v]
	fibres, last := t.buffer("fibres", b.width, t.cfg.Rank), b.largestMode()
	if b.complete {
		b.multiply(t.workspace, fibres, kernels.ByColumns, t.scores.values, 1)
	}
	for i := range p.modes {
		m := (last + 1 + i) % len(p.modes)
		out, others := p.modes[m], without(p.modes, m)
		var e equations
		var squares float64
		if b.complete {
			e.gram, e.products = slices.Clone(scoreMoments), t.contract(b, fibres, p.modes, m)
			for _, f := range others {
				floats.Mul(e.gram, f.moments(t.workspace))
			}
			r, noise := choose(m, e), t.noise.Values[v]
			clear(out.values.Values)
			addScaled(out.values.Values, noise, e.products.Values)
			t.solveAlike(out, r.given(float64(noise), e.gram))
			if m == last {
				squares = b.squares - 2*dot(e.products.Values, out.values.Values) + floats.Dot(e.gram, out.moments(t.workspace))
			}
		} else if e.unfolding = b.unfold(t.workspace, m); e.unfolding != nil {
			e.design = t.newDesign(e.x.Cols, out)
			khatriRao(t.workspace, e.design.values, e.design.variances, append([]factor{t.scores}, others...), e.tuples)
			squares = t.solveEach(out, e.run, e.design, float64(t.noise.Values[v]), choose(m, e))
		}
		t.errors.Values[v] = float32(max(squares, 0))
	}
}

// contract sums, for each level of a mode, its fibres' rows times their rows of the other factors.
func (t *trainer) contract(b *block, fibres *data.Dense, factors []factor, mode int) *data.Dense {
	k, levels, g := fibres.Cols, b.Modes[mode].Size, b.group(mode)
	out := t.buffer("contracted", levels, k)
	t.ranges(levels, (b.width/levels+1)*k*len(factors), func(lo, hi int) {
		sum, term := make([]float64, k), make([]float32, k)
		for level := lo; level < hi; level++ {
			clear(sum)
			for _, c := range g.of(level) {
				from := fibres.Row(int(c))[:k]
				for m, l := range b.fibre(int(c)) {
					if m == mode {
						continue
					}
					for i, v := range factors[m].values.Row(int(l))[:k] {
						term[i] = from[i] * v
					}
					from = term
				}
				for i, v := range from[:k] {
					sum[i] += float64(v)
				}
			}
			for i, v := range sum {
				out.Values[level*k+i] = float32(v)
			}
		}
	})
	return out
}

// leastErrors returns view v's squared error, or the least that can be measured.
func (t *trainer) leastErrors(v int) float64 {
	return max(float64(t.errors.Values[v]), leastError*t.blocks[v].cells)
}

func (t *trainer) solveScores(r regression) {
	t.solve(t.scores, t.state.views, num.Convert[float64](t.noise.Values), r)
}

// stepCP is a sweep of least squares or, with missing cells, of variational Bayes.
func (t *trainer) stepCP() {
	prior := func(factor) regression { return alike(t.cfg.Rank, 0) }
	if t.isVariational() {
		prior = learnedPrior
	}
	t.solveScores(prior(t.scores))
	moments := t.scores.moments(t.workspace)
	for v, p := range t.state.views {
		t.sweepModes(v, moments, func(m int, _ equations) regression { return prior(p.modes[m]) })
		if t.isVariational() {
			t.noise.Values[v] = float32(t.blocks[v].cells / t.leastErrors(v))
		}
	}
}

// learnedPrior fits a mean and a variance to each column of f, as if it had one more row, of zeros.
func learnedPrior(f factor) regression {
	const leastVariance = 1e-8
	sums, squares := columnSums(f.values)
	spreads, _ := columnSums(f.variances)
	n, precisions, shift := float64(f.values.Rows), make([]float64, len(sums)), make([]float64, len(sums))
	for k, sum := range sums {
		mean := sum / (n + 1)
		precisions[k] = 1 / max((squares[k]+spreads[k]-sum*mean)/n, leastVariance)
		shift[k] = precisions[k] * mean
	}
	return regression{precision: num.Diagonal(precisions), shift: shift}
}

// orthogonalSweeps is the most sweeps that keep two components from settling on one.
const orthogonalSweeps = 5

// warmUp is the number of sweeps of stepWarm. Priors learned from random factors would shrink them all away.
func (t *trainer) warmUp() int {
	if t.cfg.Method == CP && !t.partial {
		return min(orthogonalSweeps, t.cfg.Iterations/4)
	}
	return min(30, (t.cfg.Iterations-1)/3)
}

// stepWarm is a sweep of least squares with a small ridge.
func (t *trainer) stepWarm(iteration int) {
	defer func(all *state) { t.state = all }(t.state)
	t.state = t.certain()
	spread := func(f factor) {
		if iteration <= min(orthogonalSweeps, t.warmUp()) && f.values.Rows >= f.values.Cols && !slices.ContainsFunc(t.blocks, (*block).isScarce) {
			orthonormalize(f.values, math.Sqrt(float64(f.values.Rows)))
		}
	}
	for _, p := range t.state.views {
		for _, f := range p.modes {
			spread(f)
		}
	}
	ridge := alike(t.cfg.Rank, 1e-3)
	if t.partial {
		ridge = alike(t.cfg.Rank, 1)
	}
	t.solveScores(ridge)
	spread(t.scores)
	moments := t.scores.moments(t.workspace)
	for v := range t.blocks {
		t.sweepModes(v, moments, func(int, equations) regression { return ridge })
		if t.partial {
			t.noise.Values[v] = float32(min(t.blocks[v].cells/t.leastErrors(v), 10))
		}
	}
	t.balance()
}

// balance gives the scores, and each mode but a view's largest, a mean square of 1.
func (t *trainer) balance() {
	unit := func(f factor) []float64 { return normalize(f.values, math.Sqrt(float64(f.values.Rows))) }
	scores := unit(t.scores)
	for v, p := range t.state.views {
		last := t.blocks[v].largestMode()
		scaleColumns(p.modes[last].values, scores)
		for _, f := range without(p.modes, last) {
			scaleColumns(p.modes[last].values, unit(f))
		}
	}
}
