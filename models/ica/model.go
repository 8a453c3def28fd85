package ica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/scaling"
)

// Model is a fitted ICA. A row x has the sources s = Unmixing·(x − Mean), which on
// the training rows are uncorrelated and have variance 1, and is about Mean + s·Mixing.
// Components is Mixing or, under Config.Standardize, that in the columns' standard deviations.
type Model struct {
	*models.Fitted
	// Mixing and Unmixing are sources × columns.
	Mixing, Unmixing *data.Dense
	Mean             []float64
}

// Load opens a file that models.Save wrote.
func Load(path string) (*Model, error) { return models.LoadAs[*Model](path, Spec) }

var errMissing = errors.New("the input has missing values, which this model does not take")

// centre returns rows [lo, hi) less their means, in a data.NewBulkDense.
func centre(points kernels.Points, means []float64, lo, hi int) (*data.Dense, error) {
	rows, err := data.NewBulkDense(hi-lo, len(means))
	if err != nil {
		return nil, err
	}
	for r := range rows.Rows {
		row := rows.Row(r)
		points.CopyRow(row, lo+r)
		for j, mean := range means {
			row[j] = float32(float64(row[j]) - mean)
		}
	}
	return rows, nil
}

// unmix visits slices of set's centred rows, from row lo on, and their sources.
func (m *Model) unmix(ctx context.Context, backend kernels.Backend, set *data.Set, visit func(lo int, rows, sources *data.Dense) error) error {
	if err := errors.Join(ctx.Err(), m.CheckColumns(set)); err != nil {
		return err
	}
	points, directions := kernels.PointsOf(set), m.Unmixing.Transposed()
	slice := func(lo, hi int) error {
		rows, err := centre(points, m.Mean, lo, hi)
		if err != nil {
			return err
		}
		defer rows.Release()
		sources, err := kernels.Product(backend, kernels.Matrix{Dense: rows}, directions)
		if err != nil {
			return err
		}
		if at := slices.IndexFunc(sources.Values, func(v float32) bool { return !(math.Abs(float64(v)) <= math.MaxFloat32) }); at >= 0 {
			return fmt.Errorf("row %s has a missing value, or values too large to unmix", set.ID(lo+at/sources.Cols))
		}
		return visit(lo, rows, sources)
	}
	for lo, step := 0, max(1<<20/max(len(m.Mean), 64), 16); lo < set.Rows(); lo += step {
		if err := cmp.Or(slice(lo, min(lo+step, set.Rows())), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// Predict gives each row's sources as its weights, and the source that is largest
// in size. A row whose sources are all 0 has none.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	if opts.TokenTopics {
		return nil, models.ErrNoTokenTopics
	}
	p := &models.Prediction{Best: []int32{}, Weights: data.NewDense(0, m.Size())}
	err := m.unmix(ctx, backend, set, func(_ int, _, sources *data.Dense) error {
		p.Weights.Rows, p.Weights.Values = p.Weights.Rows+sources.Rows, append(p.Weights.Values, sources.Values...)
		for r := range sources.Rows {
			best, largest := int32(-1), float32(0)
			for k, v := range sources.Row(r) {
				if size := max(v, -v); size > largest {
					best, largest = int32(k), size
				}
			}
			p.Best = append(p.Best, best)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Score returns the sum of the sources' negentropies, which is 0 if all are
// Gaussian, and the error left in each value when the sources are mixed again.
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	all, squares := kernels.Points{Dense: data.NewDense(0, m.Size()), Weights: set.Weights}, 0.0
	err := m.unmix(ctx, backend, set, func(lo int, rows, sources *data.Dense) error {
		all.Dense.Rows, all.Dense.Values = lo+sources.Rows, append(all.Dense.Values, sources.Values...)
		for first := 0; first < rows.Cols; first += kernels.MaxRank {
			patterns := m.Mixing
			if rows.Cols > kernels.MaxRank {
				patterns = patterns.Transposed().Slice(first, min(first+kernels.MaxRank, rows.Cols)).Transposed()
			}
			mixed, err := kernels.Product(backend, kernels.Matrix{Dense: sources}, patterns)
			if err != nil {
				return err
			}
			for r := range mixed.Rows {
				squares += all.Weight(lo+r) * kernels.SquaredDistance(mixed.Row(r), rows.Row(r)[first:])
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if set.Rows() == 0 {
		return nil, errors.New("there are no rows to score")
	}
	moments := scaling.Measure(all, kernels.HostThreads(backend))
	return []models.Score{
		{Name: "negentropy", Value: negentropy(all, moments)},
		{Name: "rmse", Value: math.Sqrt(squares / (cmp.Or(moments.Weight, 1) * float64(set.Cols()))), Minimize: true},
	}, nil
}

// negentropy sums, over the columns that vary, Hyvärinen's (1998) approximation
// from the means of log cosh y and y·exp(−y²/2) of the standardised column.
func negentropy(sources kernels.Points, moments scaling.Moments) (total float64) {
	const gaussianLogCosh, evenWeight, oddWeight = 0.37457, 79.047, 7.4129
	standard, even, odd := moments.Standard(), make([]float64, sources.Cols()), make([]float64, sources.Cols())
	for r := range sources.Rows() {
		share := sources.Weight(r) / moments.Weight
		for k, v := range sources.Dense.Row(r) {
			y := (float64(v) - standard.Shift[k]) / standard.Scale[k]
			even[k] += share * (math.Abs(y) + math.Log1p(math.Exp(-2*math.Abs(y))) - math.Ln2 - gaussianLogCosh)
			odd[k] += share * y * math.Exp(-y*y/2)
		}
	}
	for k, variance := range moments.Variance {
		if variance > 0 {
			total += evenWeight*even[k]*even[k] + oddWeight*odd[k]*odd[k]
		}
	}
	return total
}

// Tables gives the mixing and unmixing matrices, a row for each column, and the columns' means.
func (m *Model) Tables() []models.Table {
	names, header, means := make([]string, len(m.Mean)), []string{"column"}, data.NewDense(len(m.Mean), 1)
	for j, mean := range m.Mean {
		names[j], means.Values[j] = m.Schema.Column(j), float32(mean)
	}
	for k := range m.Size() {
		header = append(header, "source_"+strconv.Itoa(k))
	}
	return []models.Table{
		{Name: "mixing", Title: "Mixing: what one unit of a source adds to each column", Header: header, Names: names, Values: m.Mixing.Transposed()},
		{Name: "unmixing", Title: "Unmixing: the weight of each centred column in a source", Header: header, Names: names, Values: m.Unmixing.Transposed()},
		{Name: "means", Title: "Means of the columns", Header: []string{"column", "mean"}, Names: names, Values: means},
	}
}

const (
	mixingMember   = "mixing"
	unmixingMember = "unmixing"
	meanMember     = "mean"
)

// Encode stores both matrices and the means.
func (m *Model) Encode(f *modelfile.File) {
	modelfile.PutDense(f, mixingMember, m.Mixing)
	modelfile.PutDense(f, unmixingMember, m.Unmixing)
	modelfile.Put(f, meanMember, m.Mean)
}

func decode(fitted *models.Fitted, f *modelfile.File) (models.Model, error) {
	k, cols := fitted.Size(), fitted.Schema.Width
	mixing, mixingErr := modelfile.GetFinite(f, mixingMember, k, cols)
	unmixing, unmixingErr := modelfile.GetFinite(f, unmixingMember, k, cols)
	mean, err := modelfile.Get[float64](f, meanMember, cols)
	if err := errors.Join(mixingErr, unmixingErr, err); err != nil {
		return nil, err
	}
	return &Model{Fitted: fitted, Mixing: mixing, Unmixing: unmixing, Mean: mean}, nil
}
