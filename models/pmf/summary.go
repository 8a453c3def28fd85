package pmf

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/svd"
	"github.com/gpufit/gpufit/models/train"
)

// model builds the fitted model from the end of a run.
func (t *trainer) model(result *train.Result, rows int) (*Model, error) {
	columns, err := t.liveColumns()
	if err != nil {
		return nil, err
	}
	m := &Model{
		header: header{units: t.table.units, Method: t.cfg.Method, Noise: 1 / t.Noise},
		seen:   data.NewCorpus(t.table.Cols),
	}
	m.seen.Offsets, m.seen.Words = t.table.Offsets, t.table.Index
	for which := range m.sides {
		if m.sides[which], err = t.posterior(which, columns); err != nil {
			return nil, err
		}
	}
	axes, err := principalAxes(t.backend, m.sides[users].centred(), m.sides[items].centred())
	if err != nil {
		return nil, err
	}
	// Tastes get unit variance, so that loadings are in the ratings' units.
	root := math.Sqrt(float64(axes.Left.Rows))
	summary := models.SummarizeScores(&data.Set{Dense: axes.Left, IDs: t.table.ids[users]}, scaled(axes.Left, axes.Values, 1))
	m.Tastes = scaled(axes.Left, slices.Repeat([]float64{1}, len(axes.Values)), root)
	summary.Rows, summary.Factors = rows, &models.Factors{Signed: true, Measure: "variance beyond the biases"}
	summary.Facts = []models.Fact{
		{Name: "users", Text: fmt.Sprint(t.table.Rows())},
		{Name: "mean rating", Text: fmt.Sprintf("%.4g, from %g to %g", m.Mean, float32(m.Low), float32(m.High))},
		{Name: "noise", Text: fmt.Sprintf("%.3g (standard deviation)", m.Scale*math.Sqrt(m.Noise))},
	}
	if t.cfg.Method == Sparse {
		summary.Facts = append(summary.Facts, models.Fact{Name: "rank", Text: fmt.Sprintf("%d of at most %d", len(columns)-1, t.cfg.Rank)})
	}
	schema := &result.Manifest.Schema
	schema.Columns, schema.Width, schema.Ratings = t.table.ids[items], t.table.Cols, cmp.Or(schema.Ratings, new(data.RatingColumns))
	m.Fitted = models.NewFitted(result, scaled(axes.Right, axes.Values, m.Scale/root).Transposed(), summary)
	if m.Components.Validate() != nil {
		return nil, errors.New("the ratings are too large for single precision")
	}
	return m, nil
}

// scaled returns a copy of m with column k multiplied by all·each[k].
func scaled(m *data.Dense, each []float64, all float64) *data.Dense {
	out := data.NewDense(m.Rows, m.Cols)
	for i, v := range m.Values {
		out.Values[i] = float32(float64(v) * all * each[i%m.Cols])
	}
	return out
}

// liveColumns lists the factors to keep, of which there is at least one, and
// then the bias. Sparse drops those whose variance in a rating is a negligible part of the noise's.
func (t *trainer) liveColumns() (columns []int, err error) {
	const negligible = 1e-4
	sizes := slices.Repeat([]float64{t.Noise}, t.cfg.Rank)
	for _, s := range t.sides {
		products, err := t.backend.Gram(s.values, s.values)
		if err != nil {
			return nil, err
		}
		for k := range sizes {
			sizes[k] *= products[k*t.width+k] / float64(s.rows)
		}
	}
	largest := slices.Index(sizes, slices.Max(sizes))
	for k, size := range sizes {
		if t.cfg.Method != Sparse || size > negligible || k == largest {
			columns = append(columns, k)
		}
	}
	return append(columns, t.cfg.Rank), nil
}

// principalAxes decomposes u·vᵀ without forming it. Factors can be turned at no
// cost to the fit, and these axes are the one turn that orders them by importance.
func principalAxes(backend kernels.Backend, u, v *data.Dense) (*svd.Result, error) {
	whitenU, rootU, errU := whitening(backend, u)
	whitenV, rootV, errV := whitening(backend, v)
	if err := cmp.Or(errU, errV); err != nil {
		return nil, err
	}
	var core, left, right mat.Dense
	var small mat.SVD
	if core.Mul(rootU.T(), rootV); !small.Factorize(&core, mat.SVDThin) {
		return nil, errNoAxes
	}
	small.UTo(&left)
	small.VTo(&right)
	turn := func(x *data.Dense, whiten, by *mat.Dense) (*data.Dense, error) {
		var both mat.Dense
		both.Mul(whiten, by)
		return kernels.Product(backend, kernels.Matrix{Dense: x}, &data.Dense{Rows: x.Cols, Cols: x.Cols, Values: num.Convert[float32](both.RawMatrix().Data)})
	}
	r := &svd.Result{Values: small.Values(nil)}
	r.Left, errU = turn(u, whitenU, &left)
	r.Right, errV = turn(v, whitenV, &right)
	if err := cmp.Or(errU, errV); err != nil {
		return nil, err
	}
	r.FixSigns()
	return r, nil
}

var errNoAxes = errors.New("the factors have no principal axes")

// whitening returns matrices for which x·whiten has orthonormal or zero columns, and x = x·whiten·rootᵀ.
func whitening(backend kernels.Backend, x *data.Dense) (whiten, root *mat.Dense, err error) {
	const rounding, underflow = 1e-6, 1e-20
	f, err := kernels.UploadFactor(backend, x)
	if err != nil {
		return nil, nil, err
	}
	gram, err := backend.Gram(f, f)
	if err := errors.Join(err, f.Close()); err != nil {
		return nil, nil, err
	}
	var e mat.EigenSym
	if !e.Factorize(mat.NewSymDense(x.Cols, gram), true) {
		return nil, nil, errNoAxes
	}
	var vectors mat.Dense
	e.VectorsTo(&vectors)
	whiten, root = mat.NewDense(x.Cols, x.Cols, nil), mat.NewDense(x.Cols, x.Cols, nil)
	values := e.Values(nil)
	for k, value := range values {
		for i := 0; i < x.Cols && value > max(rounding*slices.Max(values), underflow); i++ {
			whiten.Set(i, k, vectors.At(i, k)/math.Sqrt(value))
			root.Set(i, k, vectors.At(i, k)*math.Sqrt(value))
		}
	}
	return whiten, root, nil
}
