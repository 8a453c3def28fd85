package kerneltest

import (
	"math"
	"slices"

	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/kernels"
)

// grid64 is a matrix in float64, by rows.
type grid64 [][]float64

func newGrid(rows, cols int, at func(i, j int) float64) grid64 {
	g := make(grid64, rows)
	for i := range g {
		g[i] = make([]float64, cols)
		for j := range g[i] {
			g[i][j] = at(i, j)
		}
	}
	return g
}

func (g grid64) each(f func(i, j int, v float64) float64) grid64 {
	return newGrid(len(g), len(g[0]), func(i, j int) float64 { return f(i, j, g[i][j]) })
}

func (g grid64) transposed() grid64 {
	return newGrid(len(g[0]), len(g), func(i, j int) float64 { return g[j][i] })
}

// times ignores any columns of g past the rows of h.
func (g grid64) times(h grid64) grid64 {
	return newGrid(len(g), len(h[0]), func(i, j int) (sum float64) {
		for p := range h {
			sum += g[i][p] * h[p][j]
		}
		return sum
	})
}

func (g grid64) rowSums() []float64 {
	sums := make([]float64, len(g))
	for i, row := range g {
		for _, v := range row {
			sums[i] += v
		}
	}
	return sums
}

// softmax also returns each row's log-sum-exp.
func (g grid64) softmax() (grid64, []float64) {
	totals := g.each(func(_, _ int, v float64) float64 { return math.Exp(v) }).rowSums()
	for i := range totals {
		totals[i] = math.Log(totals[i])
	}
	return g.each(func(i, _ int, v float64) float64 { return math.Exp(v - totals[i]) }), totals
}

// layerReference computes a layer from its definition, on a batch's own rows.
type layerReference struct {
	spec   kernels.LayerSpec
	batch  kernels.Batch
	counts grid64
	// running and normalizers are what the last forward would leave in those inputs.
	running     grid64
	normalizers []float64
}

func (r *layerReference) normalize(a, scale, shift, running grid64) grid64 {
	used := running
	if r.running = running; r.batch.Training {
		n := float64(len(a))
		means := a.transposed().each(func(_, _ int, v float64) float64 { return v / n }).rowSums()
		used = grid64{means, a.transposed().each(func(c, _ int, v float64) float64 { return (v - means[c]) * (v - means[c]) / n }).rowSums()}
		r.running = running.each(func(i, c int, v float64) float64 { return v + float64(r.batch.Momentum)*(used[i][c]-v) })
	}
	return a.each(func(_, c int, v float64) float64 {
		return scale[0][c]*(v-used[0][c])/math.Sqrt(used[1][c]+kernels.NormEpsilon) + shift[0][c]
	})
}

func (r *layerReference) forward(in []grid64) grid64 {
	switch r.spec.Kind {
	case kernels.EmbedLayer:
		return r.counts.each(func(_, _ int, x float64) float64 { return math.Log(1 + x) }).times(in[0])
	case kernels.DenseLayer, kernels.ProductLayer:
		return in[0].times(in[1])
	case kernels.ActivateLayer:
		return in[0].each(func(b, c int, v float64) float64 { return math.Log1p(math.Exp(v+in[1][0][c])) * in[2][b][c] })
	case kernels.NormalizeLayer:
		return r.normalize(in[0], in[1], in[2], in[3])
	case kernels.LatentLayer:
		return r.latent(in[0], in[1], in[2])
	}
	return r.decode(in)
}

func (r *layerReference) latent(posterior, noise, mask grid64) grid64 {
	k, prior := len(noise[0]), float64(r.spec.PriorVariance)
	z := noise.each(func(b, j int, e float64) float64 { return posterior[b][j] + e*math.Sqrt(math.Exp(posterior[b][k+j])) })
	if r.spec.Simplex {
		z, _ = z.softmax()
	}
	divergences := noise.each(func(b, j int, _ float64) float64 {
		mean, variance := posterior[b][j], math.Exp(posterior[b][k+j])
		return ((variance+mean*mean)/prior - 1 - math.Log(variance/prior)) / 2
	}).rowSums()
	z = z.each(func(b, j int, v float64) float64 { return v * mask[b][j] })
	for b := range z {
		z[b] = append(z[b], float64(r.batch.DivergenceWeight)*divergences[b])
	}
	return z
}

func (r *layerReference) decode(in []grid64) grid64 {
	var p grid64
	if code := in[0]; r.spec.Kind == kernels.AdmixtureLayer {
		topics, _ := in[1].transposed().each(func(_, w int, v float64) float64 { return v + in[2][0][w] }).softmax()
		p = code.times(topics)
	} else {
		p, r.normalizers = r.normalize(code.times(in[1].transposed()), in[2], in[3], in[len(in)-2]).softmax()
	}
	lengths := r.counts.rowSums()
	losses := r.counts.each(func(b, w int, x float64) float64 {
		if r.spec.Kind != kernels.NegativeBinomialLayer {
			return -x * math.Log(p[b][w])
		}
		size, mean := math.Exp(in[4][0][w]), lengths[b]*p[b][w]
		logP := size * math.Log(size/(size+mean))
		if x > 0 {
			logP += num.Lgamma(x+size) - num.Lgamma(size) - num.Lgamma(x+1) + x*math.Log(mean/(size+mean))
		}
		return -logP
	}).rowSums()
	return newGrid(len(losses), 1, func(b, _ int) float64 { return losses[b] + in[0][b][len(in[0][b])-1] })
}

// slope is the central difference of Σ probe·forward, along a direction of input i.
func (r *layerReference) slope(in []grid64, probe grid64, i int, direction grid64) (sum float64) {
	const h = 1e-6
	for _, sign := range []float64{1, -1} {
		moved := slices.Clone(in)
		moved[i] = in[i].each(func(a, b int, v float64) float64 { return v + sign*h*direction[a][b] })
		for _, v := range r.forward(moved).each(func(a, b int, v float64) float64 { return v * probe[a][b] }).rowSums() {
			sum += sign * v / (2 * h)
		}
	}
	return sum
}
