package cpu

import (
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// The sizes of a layer's jobs.
const (
	layerJobRows  = 9 * tileRows
	layerJobWords = 256
)

// rowOf returns row r of a row-major matrix.
func rowOf(values []float32, r, cols int) []float32 { return values[r*cols:][:cols] }

type embedLayer struct {
	*neuralRun
	cols int
}

func (l *embedLayer) Forward(out []float32, in [][]float32) error {
	e := &l.entries
	parallel.Ranges(l.threads, l.batch.Rows, layerJobRows, func(_, lo, hi int) {
		for b := lo; b < hi; b++ {
			index, _ := e.rows.Row(b)
			l.Gather(rowOf(out, b, l.cols), in[0], l.cols, index, e.inputs[e.rows.Offsets[b]:])
		}
	})
	return nil
}

func (l *embedLayer) Backward(gradients [][]float32, outGradient []float32, _ [][]float32) error {
	l.entries.byWord()
	parallel.Ranges(l.threads, l.counts.Cols, layerJobWords, func(_, lo, hi int) {
		for w := lo; w < hi; w++ {
			docs, inputs := l.entries.word(w, l.entries.inputs)
			l.Gather(rowOf(gradients[0], w, l.cols), outGradient, l.cols, docs, inputs)
		}
	})
	return nil
}

type denseLayer struct {
	*neuralRun
	whole  bool
	left   kernels.Shape
	cols   int
	packed [2]panels[float32]
}

func (l *denseLayer) operands(in [][]float32) (a, weights matrix) {
	rows := l.batch.Rows
	if l.whole {
		rows = l.left.Rows
	}
	return rowMajor(in[0], rows, l.left.Cols), rowMajor(in[1], l.left.Cols, l.cols)
}

// rowJobs is the number of jobs in a product whose left factor is a.
func rowJobs(a matrix) int { return (a.rows + layerJobRows - 1) / layerJobRows }

// rowJob computes one job's rows of c = a·p.
func rowJob(c []float32, a matrix, p *panels[float32], job int) {
	lo := job * layerJobRows
	p.multiply(c[lo*p.cols:], p.cols, a.sliceRows(lo, min(lo+layerJobRows, a.rows)), false)
}

func (l *denseLayer) Forward(out []float32, in [][]float32) error {
	a, weights := l.operands(in)
	l.packed[0].packOn(l.threads, l.isa, weights)
	parallel.For(l.threads, rowJobs(a), func(_, job int) { rowJob(out, a, &l.packed[0], job) })
	return nil
}

func (l *denseLayer) Backward(gradients [][]float32, outGradient []float32, in [][]float32) error {
	a, weights := l.operands(in)
	g := rowMajor(outGradient, a.rows, l.cols)
	l.packed[0].packOn(l.threads, l.isa, weights.transposed())
	l.packed[1].packOn(l.threads, l.isa, g)
	deep := rowJobs(a.transposed())
	parallel.For(l.threads, deep+rowJobs(g), func(_, job int) {
		if job < deep {
			rowJob(gradients[1], a.transposed(), &l.packed[1], job)
		} else {
			rowJob(gradients[0], g, &l.packed[0], job-deep)
		}
	})
	return nil
}

type activateLayer struct {
	*neuralRun
	slopes *data.Dense
}

func (l *activateLayer) Forward(out []float32, in [][]float32) error {
	cols := l.slopes.Cols
	for b := range l.batch.Rows {
		l.Activate(rowOf(out, b, cols), l.slopes.Row(b), rowOf(in[0], b, cols), in[1], rowOf(in[2], b, cols))
	}
	return nil
}

func (l *activateLayer) Backward(gradients [][]float32, outGradient []float32, _ [][]float32) error {
	cols := l.slopes.Cols
	clear(gradients[1])
	for b := range l.batch.Rows {
		g := rowOf(gradients[0], b, cols)
		l.MulAdd(g, rowOf(outGradient, b, cols), l.slopes.Row(b), l.zeros)
		l.add(gradients[1], g)
	}
	return nil
}

type normalizeLayer struct {
	*neuralRun
	standard *data.Dense // the input, at mean 0 and variance 1
	columns  *data.Dense // one over each deviation, and two rows of scratch space
}

// track takes column c's moments in a training batch into the running ones, and
// returns its mean and one over its deviation: those that the batch is to use.
func (r *neuralRun) track(running []float32, c int, mean, variance float32) (float32, float32) {
	means, variances := &running[c], &running[len(running)/2+c]
	if r.batch.Training {
		*means += r.batch.Momentum * (mean - *means)
		*variances += r.batch.Momentum * (variance - *variances)
	} else {
		mean, variance = *means, *variances
	}
	return mean, 1 / float32(math.Sqrt(float64(variance+kernels.NormEpsilon)))
}

func (l *normalizeLayer) Forward(out []float32, in [][]float32) error {
	rows, cols := l.batch.Rows, l.standard.Cols
	inverses, means, squares := l.columns.Row(0), l.columns.Row(1), l.columns.Row(2)
	clear(l.columns.Values)
	if l.batch.Training {
		for b := range rows {
			l.Combine(means, means, rowOf(in[0], b, cols), 1, 1/float32(rows), 0)
		}
		for b := range rows {
			l.Combine(inverses, rowOf(in[0], b, cols), means, 1, -1, 0)
			l.MulAdd(squares, inverses, inverses, squares)
		}
	}
	for c := range cols {
		means[c], inverses[c] = l.track(in[3], c, means[c], squares[c]/float32(rows))
	}
	for b := range rows {
		z := l.standard.Row(b)
		l.Combine(z, rowOf(in[0], b, cols), means, 1, -1, 0)
		l.MulAdd(z, z, inverses, l.zeros)
		l.MulAdd(rowOf(out, b, cols), z, in[1], in[2])
	}
	return nil
}

func (l *normalizeLayer) Backward(gradients [][]float32, outGradient []float32, in [][]float32) error {
	rows, cols, byScale, byShift := l.batch.Rows, l.standard.Cols, gradients[1], gradients[2]
	clear(byScale)
	clear(byShift)
	for b := range rows {
		l.add(byShift, rowOf(outGradient, b, cols))
		l.MulAdd(byScale, rowOf(outGradient, b, cols), l.standard.Row(b), byScale)
	}
	gains := l.columns.Row(1)
	l.MulAdd(gains, l.columns.Row(0), in[1], l.zeros)
	for b := range rows {
		g := rowOf(gradients[0], b, cols)
		l.MulAdd(g, l.standard.Row(b), byScale, byShift)
		l.Combine(g, rowOf(outGradient, b, cols), g, 1, -1/float32(rows), 0)
		l.MulAdd(g, g, gains, l.zeros)
	}
	return nil
}

type latentLayer struct {
	*neuralRun
	spec               kernels.LayerSpec
	deviations, values *data.Dense // values is the code before its mask
}

func (l *latentLayer) Forward(out []float32, in [][]float32) error {
	k, prior := l.values.Cols, l.spec.PriorVariance
	constant := float32(k) * float32(math.Log(float64(prior))-1)
	for b := range l.batch.Rows {
		mean, logVariance, deviation, z := rowOf(in[0], 2*b, k), rowOf(in[0], 2*b+1, k), l.deviations.Row(b), l.values.Row(b)
		l.ScaledExp(deviation, logVariance, l.zeros, l.ones, 0.5, 0, 0)
		l.MulAdd(z, deviation, rowOf(in[1], b, k), mean)
		if l.spec.Simplex {
			top := z[0]
			for _, v := range z {
				if v > top {
					top = v
				}
			}
			sum, _ := l.ScaledExp(z, z, l.zeros, l.ones, 1, -top, 0)
			l.Combine(z, z, z, 1/sum, 0, 0)
		}
		code := rowOf(out, b, k+1)
		l.MulAdd(code[:k], z, rowOf(in[2], b, k), l.zeros)
		code[k] = l.batch.DivergenceWeight / 2 * ((l.Dot(mean, mean)+l.Dot(deviation, deviation))/prior - l.Dot(logVariance, l.ones) + constant)
	}
	return nil
}

func (l *latentLayer) Backward(gradients [][]float32, outGradient []float32, in [][]float32) error {
	k, prior := l.values.Cols, l.spec.PriorVariance
	for b := range l.batch.Rows {
		g, byMean, byLog, deviation := rowOf(outGradient, b, k+1), rowOf(gradients[0], 2*b, k), rowOf(gradients[0], 2*b+1, k), l.deviations.Row(b)
		l.MulAdd(byMean, g, rowOf(in[2], b, k), l.zeros)
		if theta := l.values.Row(b); l.spec.Simplex {
			l.Combine(byMean, byMean, byMean, 1, 0, -l.Dot(byMean, theta))
			l.MulAdd(byMean, byMean, theta, l.zeros)
		}
		// With g the gradient of z: (g·noise·deviation + weight·(deviation²/prior − 1)) / 2.
		weight := g[k] * l.batch.DivergenceWeight
		l.MulAdd(byLog, byMean, rowOf(in[1], b, k), l.zeros)
		l.Combine(byLog, byLog, deviation, 1, weight/prior, 0)
		l.MulAdd(byLog, byLog, deviation, l.zeros)
		l.Combine(byLog, byLog, byLog, 0.5, 0, -weight/2)
		l.Combine(byMean, byMean, rowOf(in[0], 2*b, k), 1, weight/prior, 0)
	}
	return nil
}
