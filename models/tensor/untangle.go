package tensor

import (
	"math"

	"github.com/gpufit/gpufit/data"
)

// untangle makes the moves that leave the fit almost as it is and that the priors
// favour, which the sampler would need very many sweeps for. They keep no
// distribution, so they are for the burn-in alone.
func (t *trainer) untangle() {
	t.balance()
	t.merge()
	free := t.freeComponents()
	t.whiten(free)
	for range 3 {
		for i, k := range free {
			for _, l := range free[:i] {
				t.rotate(k, l)
			}
		}
	}
	t.dropFaint(true)
}

// dropFaint takes a component out of a view where chance alone could have put it.
// Scores drawn to suit such loadings would otherwise keep them. leaks extends that to
// the weak parts of components in other views, which come back at once if they are needed.
func (t *trainer) dropFaint(leaks bool) {
	n, rows := t.cfg.Rank, float64(t.scores.values.Rows)
	for v, b := range t.blocks {
		gram, levels, total := t.state.views[v].gram(t.workspace), 0.0, 0.0
		for _, size := range b.Sizes() {
			levels += float64(size)
		}
		for k := range n {
			total += gram[k*n+k]
		}
		views, _ := columnSums(t.on)
		for k := range n {
			// Beside noise, a factor shows from a strength of √(levels/rows). Scores correlate by about 1/√rows.
			lost := gram[k*n+k]*float64(t.noise.Values[v])*b.cells/(rows*b.Cells()) < math.Sqrt(levels/rows)
			if leaked := leaks && views[k] > float64(t.on.Row(v)[k]) && gram[k*n+k] < total*min(6/rows, 0.06); lost || leaked {
				t.switchOff(v, k)
			}
		}
	}
}

func (t *trainer) loadings(v int) *data.Dense {
	return t.state.views[v].modes[t.blocks[v].largestMode()].values
}

func (t *trainer) switchOff(v, k int) {
	t.on.Row(v)[k] = 0
	mix(t.loadings(v), k, k, -1)
}

// mix adds scale times m's column from to its column to.
func mix(m *data.Dense, to, from int, scale float64) {
	for r := range m.Rows {
		m.Row(r)[to] += float32(scale) * m.Row(r)[from]
	}
}

func columnDot(m *data.Dense, k, l int) (sum float64) {
	for r := range m.Rows {
		sum += float64(m.Row(r)[k]) * float64(m.Row(r)[l])
	}
	return sum
}

// merge joins two components with nearly the same scores that lie in different
// views, and drops the weaker of two that have nearly the same pattern in a tensor.
func (t *trainer) merge() {
	const alikeScores, alikePatterns = 0.8, 0.9
	n, scores := t.cfg.Rank, t.gram(t.scores.values)
	var grams [][]float64
	for _, p := range t.state.views {
		grams = append(grams, p.gram(t.workspace))
	}
	cosine := func(gram []float64, k, l int) float64 { return gram[k*n+l] / math.Sqrt(gram[k*n+k]*gram[l*n+l]) }
	moved := make([]bool, n)
	for k := range n {
		for l := 0; l < k && !moved[k]; l++ {
			if moved[l] {
				continue
			}
			if c := cosine(scores, k, l); math.Abs(c) > alikeScores && t.absorb(l, k, c, grams) {
				moved[k], moved[l] = true, true
				continue
			}
			for v, gram := range grams {
				if weaker := l; len(t.blocks[v].Modes) > 1 && math.Abs(cosine(gram, k, l)) > alikePatterns {
					if gram[k*n+k] < gram[l*n+l] {
						weaker = k
					}
					t.switchOff(v, weaker)
					moved[k], moved[l] = true, true
				}
			}
		}
	}
}

// absorb gives component k the patterns of l, whose scores have that correlation with
// its own, unless some tensor needs both.
func (t *trainer) absorb(k, l int, correlation float64, grams [][]float64) bool {
	const minor = 0.1
	n := t.cfg.Rank
	for v, gram := range grams {
		if a, b := gram[k*n+k], gram[l*n+l]; len(t.blocks[v].Modes) > 1 && min(a, b) > minor*max(a, b) {
			return false
		}
	}
	for v, gram := range grams {
		if p := t.state.views[v]; len(p.modes) == 1 {
			mix(t.loadings(v), k, l, correlation)
		} else if gram[l*n+l] > gram[k*n+k] {
			for _, f := range p.modes {
				mix(f.values, k, k, -1)
				mix(f.values, k, l, 1)
			}
			mix(t.loadings(v), k, k, correlation-1)
		}
		t.on.Row(v)[k] = max(t.on.Row(v)[k], t.on.Row(v)[l])
		t.slabs.Row(v)[k] = min(t.slabs.Row(v)[k], t.slabs.Row(v)[l])
		t.switchOff(v, l)
	}
	return true
}

// freeComponents returns those that lie in matrices alone.
func (t *trainer) freeComponents() (free []int) {
	for k := range t.cfg.Rank {
		var inMatrix, inTensor bool
		for v, b := range t.blocks {
			on := t.on.Row(v)[k] > 0
			inMatrix, inTensor = inMatrix || on && len(b.Modes) == 1, inTensor || on && len(b.Modes) > 1
		}
		if inMatrix && !inTensor {
			free = append(free, k)
		}
	}
	return free
}

// eachMatrix visits the loadings of each view with one mode besides the first.
func (t *trainer) eachMatrix(visit func(v int, loadings *data.Dense)) {
	for v, b := range t.blocks {
		if len(b.Modes) == 1 {
			visit(v, t.loadings(v))
		}
	}
}

// whiten makes the free components' scores uncorrelated with all others in use, as the prior has them.
func (t *trainer) whiten(free []int) {
	a := t.scores.values
	views, _ := columnSums(t.on)
	for _, l := range free {
		views[l] = 0
	}
	for _, l := range free {
		for k, used := range views {
			if square := columnDot(a, k, k); used > 0 && square > 0 {
				share := columnDot(a, k, l) / square
				mix(a, l, k, -share)
				t.eachMatrix(func(_ int, loadings *data.Dense) { mix(loadings, k, l, share) })
			}
		}
		views[l] = 1
	}
	t.balance()
}

// rotate turns two free components by the angle that best confines each to some of the views.
func (t *trainer) rotate(k, l int) {
	const angles, floor = 64, 0.05
	costs := make([]float64, angles)
	turn := func(step int) (sin, cos float64) {
		return math.Sincos(math.Pi / 2 * float64((step+angles/2)%angles-angles/2) / angles)
	}
	t.eachMatrix(func(_ int, w *data.Dense) {
		kk, kl, ll := columnDot(w, k, k), columnDot(w, k, l), columnDot(w, l, l)
		for step := range costs {
			sin, cos := turn(step)
			first := cos*cos*kk + 2*sin*cos*kl + sin*sin*ll
			costs[step] += (1 + float64(w.Rows)/2) * math.Log((floor+first/2)*(floor+(kk+ll-first)/2))
		}
	})
	best := 0
	for step, cost := range costs {
		if cost < costs[best] {
			best = step
		}
	}
	if best == 0 {
		return
	}
	sin, cos := turn(best)
	apply := func(m *data.Dense) {
		for r := range m.Rows {
			x, y := float64(m.Row(r)[k]), float64(m.Row(r)[l])
			m.Row(r)[k], m.Row(r)[l] = float32(cos*x+sin*y), float32(cos*y-sin*x)
		}
	}
	apply(t.scores.values)
	t.eachMatrix(func(_ int, w *data.Dense) { apply(w) })
}
