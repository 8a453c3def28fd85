package ica

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/linalg"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/pca"
	"github.com/gpufit/gpufit/models/scaling"
	"github.com/gpufit/gpufit/models/train"
)

// A direction is rounding if its variance is under leastVariance of the greatest,
// or under that which rounding the input to float32 adds to it, with a margin.
const (
	leastVariance = 1e-11
	inputRounding = 1.0 / (1 << 22)
)

var errRange = errors.New("the values are too large or too small to unmix in single precision")

// basis is a set of coordinates. For a standardised row z they are forward·z, and
// backᵀ times them is the part of z that they keep.
type basis struct{ forward, back *mat.Dense }

// then returns the coordinates that next takes of b's.
func (b basis) then(next basis) basis {
	if b.forward == nil {
		return next
	}
	return basis{times(next.forward, b.forward), times(next.back, b.back)}
}

func times(a, b mat.Matrix) *mat.Dense {
	var c mat.Dense
	c.Mul(a, b)
	return &c
}

func single(m *mat.Dense) *data.Dense {
	out := data.NewDense(m.Dims())
	for i := range out.Rows {
		for j, v := range m.RawRowView(i) {
			out.Row(i)[j] = float32(v)
		}
	}
	return out
}

func double(m *data.Dense) *mat.Dense {
	out := mat.NewDense(m.Rows, m.Cols, nil)
	for i, v := range m.Values {
		out.RawMatrix().Data[i] = float64(v)
	}
	return out
}

// scaleColumns returns a copy of m with column j multiplied by by[j] to the given power.
func scaleColumns(m *mat.Dense, by []float64, power float64) *mat.Dense {
	out, factors := mat.DenseCopyOf(m), make([]float64, len(by))
	for j, v := range by {
		factors[j] = math.Pow(v, power)
	}
	for i := range out.RawMatrix().Rows {
		floats.Mul(out.RawRowView(i), factors)
	}
	return out
}

// eigen returns the eigenvalues, the greatest first, and as rows the vectors, of
// the symmetric matrix that has m's lower triangle.
func eigen(m *mat.Dense) (values []float64, vectors *mat.Dense, err error) {
	n, _ := m.Dims()
	values, columns, ok := linalg.Eigen(mat.DenseCopyOf(m.T()).RawMatrix().Data, n)
	if !ok {
		return nil, nil, errRange
	}
	vectors = mat.DenseCopyOf(mat.NewDense(n, n, columns).T())
	for i := range n { // Left to rounding, the signs would change the start.
		if row := vectors.RawRowView(i); floats.Max(row) < -floats.Min(row) {
			floats.Scale(-1, row)
		}
	}
	return values, vectors, nil
}

// workspace is the training rows on a backend, in coordinates with a mean of 0
// and variances near 1.
type workspace struct {
	run    kernels.ContrastRun
	weight float64
	// The run holds each coordinate times its scale.
	scales []float64
	// held gives those coordinates. It is empty where they are the standardised columns.
	held     basis
	standard *scaling.Scaling
	// units are the standard deviations of the columns, as they count when
	// directions are chosen and their variance is shared out.
	units []float64
	// noise is the rounding of each standardised column.
	noise []float64
	total float64 // variance, in those units
}

func openWorkspace(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config, k int) (_ *workspace, err error) {
	points := kernels.PointsOf(set)
	moments := scaling.Measure(points, kernels.HostThreads(backend))
	if moments.Weight == 0 {
		return nil, errors.New("every row has a weight of 0")
	}
	w := &workspace{weight: moments.Weight, standard: moments.Standard()}
	w.units, w.noise = slices.Clone(w.standard.Scale), make([]float64, set.Cols())
	for j, variance := range moments.Variance {
		if cfg.Standardize {
			w.units[j] = 1
		}
		if variance > 0 {
			w.total += w.units[j] * w.units[j]
			w.noise[j] = inputRounding * math.Abs(moments.Mean[j]) / w.standard.Scale[j]
		}
	}
	origin := make([]float32, set.Cols())
	switch w.scales = w.standard.Scale; {
	case set.Cols() > max(2*k, 32) && w.total > 0: // Fewer cost less to carry through each pass than to reduce.
		points.Dense, err = w.reduce(ctx, backend, set, cfg, k)
		origin = origin[:len(w.scales)]
	case points.Dense == nil:
		points.Dense, err = centre(points, moments.Mean, 0, set.Rows())
		defer points.Dense.Release()
	default:
		for j, mean := range moments.Mean {
			origin[j] = float32(mean)
		}
	}
	if err == nil {
		w.run, err = backend.OpenContrast(kernels.Points{Dense: points.Dense, Weights: set.Weights}, origin)
	}
	return w, err
}

// reduce makes the coordinates those of k principal components, and returns the rows' scores.
func (w *workspace) reduce(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config, k int) (*data.Dense, error) {
	p, err := pca.Fit(ctx, backend, set, pca.Config{Options: train.Options{Seed: cfg.Seed}, Components: k, Standardize: cfg.Standardize})
	if err != nil {
		return nil, err
	}
	axes := double(p.Components)
	w.held, w.scales = basis{scaleColumns(axes, w.units, 1), scaleColumns(axes, w.units, -1)}, nil
	// Components of next to no variance are not magnified, so that whitening drops them.
	variances := slices.Clone(p.Variances)
	for i, variance := range variances {
		if variance <= leastVariance*p.Variances[0] {
			variances[i] = cmp.Or(p.Variances[0], 1)
		}
		w.scales = append(w.scales, math.Sqrt(variances[i]))
	}
	w.held.divide(variances)
	scores, err := p.Predict(ctx, backend, set, models.PredictOptions{})
	if err != nil {
		return nil, err
	}
	return scores.Weights, nil
}

// divide scales coordinates that have the given variances to 1. One with none becomes 0.
func (b basis) divide(variances []float64) {
	for i := range b.forward.RawMatrix().Rows {
		deviation := math.Sqrt(max(variances[i], 0))
		floats.Scale(1/cmp.Or(deviation, math.Inf(1)), b.forward.RawRowView(i))
		floats.Scale(deviation, b.back.RawRowView(i))
	}
}

// means returns E[g(y)·x] and E[g′(y)], where y is x's projection on each direction.
func (w *workspace) means(directions *mat.Dense, g kernels.Contrast) (moments *mat.Dense, slopes []float64, err error) {
	scaled := single(scaleColumns(directions, w.scales, -1))
	if scaled.Validate() != nil {
		return nil, nil, errRange
	}
	sums, err := w.run.Sums(scaled, g)
	if err != nil {
		return nil, nil, err
	}
	floats.Scale(1/w.weight, sums.Moments)
	floats.Scale(1/w.weight, sums.Slopes)
	if total := floats.Sum(sums.Moments) + floats.Sum(sums.Slopes); math.IsNaN(total - total) {
		return nil, nil, errRange
	}
	return scaleColumns(mat.NewDense(scaled.Rows, scaled.Cols, sums.Moments), w.scales, -1), sums.Slopes, nil
}

// axes returns the variances and the principal axes of the held coordinates.
// Rounding hides small variances from one pass, so a second then measures them
// along the axes that the first has found.
func (w *workspace) axes() (variances []float64, axes *mat.Dense, err error) {
	const hidden = 1e-2
	n := len(w.scales)
	axes = mat.DenseCopyOf(mat.NewDiagDense(n, slices.Repeat([]float64{1}, n)))
	for pass := 0; pass == 0 || pass == 1 && variances[n-1] < hidden*variances[0]; pass++ {
		moments, _, err := w.means(axes, kernels.LinearContrast)
		if err != nil {
			return nil, nil, err
		}
		var turn *mat.Dense
		if variances, turn, err = eigen(times(moments, axes.T())); err != nil {
			return nil, nil, err
		}
		axes = times(turn, axes)
	}
	return variances, axes, nil
}

// whiten returns, in terms of the held coordinates, uncorrelated ones of unit
// variance that span the k leading principal components. There are fewer where
// the rank is less, and one that is always 0 where the rows do not vary.
func (w *workspace) whiten(k int) (basis, error) {
	variances, axes, err := w.axes()
	if err != nil {
		return basis{}, err
	}
	noise, rank := scaleColumns(w.held.then(basis{axes, axes}).forward, w.noise, 1), 0
	for i, variance := range variances {
		if along := noise.RawRowView(i); variance > max(leastVariance*variances[0], floats.Dot(along, along)) || i == 0 {
			variances[rank] = variance
			copy(axes.RawRowView(rank), axes.RawRowView(i))
			rank++
		}
	}
	kept := axes.Slice(0, rank, 0, len(w.scales))
	b := basis{mat.DenseCopyOf(kept), mat.DenseCopyOf(kept)}
	if b.divide(variances); rank <= k {
		return b, nil
	}
	patterns := scaleColumns(w.held.then(b).back, w.units, 1)
	_, leading, err := eigen(times(patterns, patterns.T()))
	if err != nil {
		return basis{}, err
	}
	leading = mat.DenseCopyOf(leading.Slice(0, k, 0, rank))
	return b.then(basis{leading, leading}), nil
}
